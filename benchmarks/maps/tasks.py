"""The tasks that the maps are measured on, each with its model and a head that other rows taught."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import secondguess
from secondguess.data.dataset import pairs_of
from secondguess.data.demo_data import DEMO_MODEL
from secondguess.models.batch import Batch
from secondguess.models.predictor import Predictor
from secondguess.models.resolve import find_predictor
from secondguess.models.word_head import WordHead
from secondguess.options import Settings
from secondguess.saliency.teaching import MOST_TEXTS, affordable, teach

BASE = "sentence-transformers/paraphrase-MiniLM-L3-v2"


class Recipe(NamedTuple):
    analysed: str
    training: str | None
    """Without one, the model is the demo's DistilBERT. If it is the analysed file, the two take different rows."""
    trained: int = 0
    measured: int = 150
    epochs: int = 2
    learning_rate: float | None = None


TASKS = {
    "sst2": Recipe("dev", None, measured=100),
    "hatexplain": Recipe("test", "dev", 1900, epochs=3),
    "financial_phrasebank": Recipe("all", "all", 2000),
    "clinc150": Recipe("test", "train", 6000, learning_rate=5e-4),
    "qqp": Recipe("all", "all", 3000),
    "medical_abstracts": Recipe("test", "test", 800, measured=40),
}


class Task(NamedTuple):
    model: Predictor
    head: WordHead
    measured: pd.DataFrame
    teachers: pd.DataFrame

    def encode(self, rows: pd.DataFrame, *, words: bool = True) -> Batch:
        return self.model.encode(rows["text"].tolist(), pairs_of(rows), words=words)


def prepare(data: Path, work: Path, name: str) -> Task:
    recipe = TASKS[name]
    rows, folder = _shuffled(data / name / f"{recipe.analysed}.csv"), work / name
    if recipe.training and not (folder / "model.safetensors").exists():
        training = _shuffled(data / name / f"{recipe.training}.csv").tail(recipe.trained)
        options = {"epochs": recipe.epochs, "learning_rate": recipe.learning_rate, "max_length": 256}
        columns = training.columns.intersection(["text", "text_pair", "label"])
        secondguess.train(BASE, training[columns], out=folder, method="plain", progress=False, **options)
    model = find_predictor(folder if recipe.training else DEMO_MODEL, Settings(), None)
    others = rows[recipe.measured :]
    texts = list(others[others.columns.intersection(["text", "text_pair"])].itertuples(index=False, name=None))
    teachers = others.head(affordable(texts, MOST_TEXTS, model.reading))
    if not (saved := work / f"{name}.npz").exists():
        batch = model.encode(teachers["text"].tolist(), pairs_of(teachers), words=True)
        work.mkdir(parents=True, exist_ok=True)
        np.savez(saved, **teach(batch, predictions(batch), 0, lambda share: None)._asdict())
    return Task(model, WordHead(**np.load(saved)), rows.head(recipe.measured), teachers)


def predictions(batch: Batch) -> np.ndarray:
    return batch.predict().logits[batch.first_rows].argmax(axis=1)


def _shuffled(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file, dtype=str, keep_default_na=False).drop_duplicates("text")
    return rows.sample(frac=1, random_state=0).reset_index(drop=True)
