"""The stages that hold a model's outputs, whether those are computed here or were imported."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from secondguess.data.dataset import Dataset, hash_frame
from secondguess.data.formats.embeddings import pieces_of
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.models.imported import ImportedOutputs
from secondguess.models.info import ModelInfo
from secondguess.models.predictor import Predictor
from secondguess.models.sentences import Sentences
from secondguess.models.tasks import task_of
from secondguess.options import Settings, Truncation
from secondguess.store.stages import Stage, StageResult, StageSpec, Streamed

Model = Predictor | ImportedOutputs
CHOOSE_A_RATE = "To sample at a rate of your choice, pass {mc_dropout:0.1}"


def outputs_spec(name: str, model: Model, settings: Settings, dataset: Dataset, lender: Sentences | None) -> StageSpec:
    if isinstance(model, ImportedOutputs):
        given = {"arrays": model.info.revision, "rows": hash_frame(dataset.rows[["row"]])}
        return StageSpec(name, 1, given | settings.task_options())
    inputs = {
        "model": model.info.revision,
        "remote_code": settings.trust_remote_code,
        "texts": hash_frame(dataset.rows[["text", "text_pair"]]),
        "reading": asdict(model.info.reading(settings.reading())),
        "precision": settings.precision,
    }
    if sample := model.sample_key(dataset.texts, dataset.pairs):
        inputs["sample"] = sample
    if lender:
        inputs["borrowed"] = [lender.name, np.round(lender.record().probe[:8], 1).tolist()]
    return StageSpec(name, 2, inputs | settings.task_options())


def head_spec(info: ModelInfo, settings: Settings, outputs: StageSpec) -> StageSpec:
    inputs = {"passes": settings.head_passes, "rate": settings.mc_dropout, "temperatures": info.head_temperatures}
    return StageSpec("head", 1, inputs, (outputs,))


def head_outputs(runner: Runner, outputs: Stage) -> StageResult:
    """The mean probabilities under head dropout, by variant, or in `info["left_out"]` why there are none."""
    model = runner.model
    if not (temperatures := runner.head_temperatures):
        reason = model.why_not("head_dropout")
        left_out = reason if model.why_not("head") else Message(f"{reason}.", CHOOSE_A_RATE)
        return StageResult({"variants": [], "left_out": left_out})
    info = {"variants": list(temperatures), "temperature": list(temperatures.values())[-1]}
    return StageResult(info, arrays=runner.head(outputs.array("embeddings"), temperatures), device=str(model.device))


def imported_outputs(model: ImportedOutputs, settings: Settings, dataset: Dataset) -> StageResult:
    """Those of the rows that the data set kept."""
    given = model.arrays
    kept = np.isin(np.arange(len(given.logits)), dataset.rows["row"])
    logits = Streamed.in_order(
        (int(kept.sum()), len(given.classes)), given.logits.dtype.type, only_rows(kept, pieces_of(given.logits))
    )
    arrays: dict[str, Any] = {"logits": logits, "truncated": np.zeros(kept.sum(), dtype=bool)}
    if given.embeddings is not None:
        shape = len(dataset.rows), given.embeddings.shape[1]
        arrays["embeddings"] = Streamed.in_order(shape, np.float32, only_rows(kept, pieces_of(given.embeddings)))
    info = {
        "classes": given.classes,
        "rule": task_of(given.classes, settings).rule,
        "precision": "as imported",
        **asdict(Truncation()),
        "has_dropout": False,
        "why_no_attention": "its outputs were imported",
    }
    return StageResult(info, arrays=arrays)


def only_rows(kept: np.ndarray, pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    start = 0
    for piece in pieces:
        yield piece[kept[start : start + len(piece)]]
        start += len(piece)
