"""One model of the benchmark: trained, and measured on clean, attacked and shared texts."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import secondguess
from benchmarks.trust.synonyms import read_synonyms, sample
from benchmarks.trust.tasks import load_task
from secondguess import metrics
from secondguess.data.dataset import pairs_of
from secondguess.files.writing import replacing
from secondguess.inference.runner import HEAD_SEED, Runner
from secondguess.models.card import read_card
from secondguess.models.predictor import Predictor
from secondguess.models.resolve import find_predictor
from secondguess.options import Settings
from secondguess.saliency.faithfulness import comprehensiveness
from secondguess.saliency.methods import METHODS
from secondguess.shift.adversary import search_rows
from secondguess.shift.options import AttackOptions
from secondguess.shift.synonyms.similarity import Similarity

MODELS = {
    "plain": {"method": "plain"},
    "tatu": {},
    "printed": {"as_printed": True},
    "no_gamma": {"gamma": 0.0},
    "sparse": {"lambda2": 0.0},
}
ATTACKED = ("plain", "tatu", "printed")
ABLATIONS = {"sparse": ("fiqa", "financial_phrasebank", "openi"), "no_gamma": ("fiqa",)}
"""The tasks on which each of the other models is trained."""


class Setup(NamedTuple):
    data: Path
    work: Path
    base: str
    similarity: str


class Cell(NamedTuple):
    task: str
    model: str
    seed: int

    def path(self, work: Path, suffix: str) -> Path:
        return work / "results" / f"{self.task}.{self.model}.{self.seed}.{suffix}"

    def folder(self, work: Path) -> Path:
        return work / "models" / f"{self.task}.{self.model}.{self.seed}"


def complete(setup: Setup, cell: Cell) -> None:
    """Whichever of a seed's attacked models is done last measures them all on the shared set."""
    train_and_measure(setup, cell)
    siblings = [cell._replace(model=model) for model in ATTACKED]
    if cell in siblings and all(sibling.path(setup.work, "npz").exists() for sibling in siblings):
        for sibling in siblings:
            measure_shared(setup, sibling)


def train_and_measure(setup: Setup, cell: Cell) -> None:
    """With the product's defaults throughout. What is already on disk is kept."""
    if cell.path(setup.work, "npz").exists():
        return
    task, folder = load_task(setup.data, cell.task), cell.folder(setup.work)
    if read_card(folder) is None:
        options = {"dev": task.dev, "group": "group", "seed": cell.seed, "progress": False} | MODELS[cell.model]
        secondguess.train(setup.base, task.train, out=folder, **options)
    cell.path(setup.work, "json").write_text(json.dumps(read_card(folder).record.to_json()))
    model, rows = _model(folder), sample(cell.task, task)
    arrays = _outputs(model, task.test, "clean") | _faithfulness(model, rows)
    if cell.model in ATTACKED:
        synonyms, options = read_synonyms(setup.work / f"{cell.task}.synonyms.json"), AttackOptions()
        attacked = search_rows(
            Runner(model, Settings()),
            rows.assign(label=rows["label"].map(model.classes.index)),
            lambda passages, _: [synonyms[passage] for passage in passages],
            Similarity(setup.similarity),
            lambda share: None,
            budget=options.budget,
            min_similarity=options.min_similarity,
        )
        attacked["label"] = rows["label"].to_numpy()
        attacked.to_parquet(cell.path(setup.work, "parquet"), compression="zstd")
        arrays |= _outputs(model, attacked, "own")
    _save(cell.path(setup.work, "npz"), arrays)


def measure_shared(setup: Setup, cell: Cell) -> None:
    """The rows are dealt out among the attacks on this seed's models, as `attack --with` does."""
    if not cell.path(setup.work, "shared.npz").exists():
        attacks = [pd.read_parquet(cell._replace(model=model).path(setup.work, "parquet")) for model in ATTACKED]
        rows = pd.concat([attack.iloc[turn :: len(attacks)] for turn, attack in enumerate(attacks)])
        _save(cell.path(setup.work, "shared.npz"), _outputs(_model(cell.folder(setup.work)), rows, "shared"))


def _model(folder: Path) -> Predictor:
    return find_predictor(folder, Settings(), None)


def _outputs(model: Predictor, rows: pd.DataFrame, side: str) -> dict[str, np.ndarray]:
    """Log probabilities by variant. Plain and TATU both take their temperature from the same held-out rows."""
    found = model.predict(rows["text"].tolist(), pairs_of(rows))
    temperature, options = model.info.card.record.temperature, {"passes": Settings().head_passes, "seed": HEAD_SEED}
    dropout, triplet = np.log(model.head_probabilities(found.embeddings, [1.0, temperature], **options))
    variants = {"raw": found.logits, "scaled": found.logits / temperature, "head_dropout": dropout, "triplet": triplet}
    variants["labels"] = rows["label"].map(model.classes.index).to_numpy(dtype=np.int64)
    return {f"{side}_{name}": values for name, values in variants.items()}


def _faithfulness(model: Predictor, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    rows = rows.drop_duplicates(["text", "text_pair"])
    batch = model.encode(rows["text"].tolist(), pairs_of(rows), words=True)
    targets = batch.predict().logits[batch.first_rows].argmax(axis=1)
    maps = {
        key: [found.scores for found in METHODS[key]().attribute_all(batch, targets, lambda share: None)]
        for key in ("attention", "occlusion", "random")
    }
    measure = partial(comprehensiveness, batch, targets=targets)
    found = {key: measure(scores) for key, scores in maps.items()}
    return found | {"entropy": np.array([metrics.map_entropy(scores) for scores in maps["attention"]])}


def _save(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)
