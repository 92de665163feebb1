"""An analysis of outputs that were computed elsewhere."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.arrays_file import Imported
from secondguess.data.columns import NO_LABEL, NO_PAIR
from secondguess.data.copies import certain_copies
from secondguess.data.dataset import Dataset, hash_frame, read_dataset
from secondguess.data.embeddings import pieces_of
from secondguess.data.labels import NO_CLASS, match_labels
from secondguess.data.options import ReadOptions
from secondguess.errors import UserError
from secondguess.model.source import ModelSource
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.scoring import ON_CPU, Backend
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.stages import Stage, StageResult, StageSpec, StageStore, Streamed

NO_MODEL = "the outputs were imported, so there is no model to sample"


class ImportedWork(ModelWork):
    """It stands in for the model, and hands over the rows that the data set kept."""

    def __init__(self, arrays: Imported, settings: Settings, progress: Progress) -> None:
        super().__init__(ModelSource("Imported outputs", arrays.digest, arrays.classes), settings, progress)
        self._arrays = arrays

    @cached_property
    def classifier(self) -> Any:
        raise UserError("The outputs were imported, so there is no model.")

    @cached_property
    def numeric_backend(self) -> Backend:
        return ON_CPU

    @property
    def classes(self) -> list[str]:
        return self._arrays.classes

    @property
    def lacks(self) -> dict[str, str]:
        lacking = dict.fromkeys(("dropout_logits", "head_probabilities"), NO_MODEL)
        return lacking | ({"embeddings": "no embeddings were imported"} if self._arrays.embeddings is None else {})

    def outputs_spec(self, name: str, dataset: Dataset) -> StageSpec:
        inputs = {"arrays": self._arrays.digest, "rows": hash_frame(dataset.rows[["row"]])}
        return StageSpec(name, 1, inputs | self.settings.output_options())

    def first_pass(self, store: StageStore, spec: StageSpec, dataset: Dataset, *, attention: bool) -> Stage:
        return store.compute(spec, lambda: self._outputs(dataset))

    def _outputs(self, dataset: Dataset) -> StageResult:
        kept = np.isin(np.arange(len(self._arrays.logits)), dataset.rows["row"])
        arrays: dict[str, Any] = {"logits": self._arrays.logits[kept], "truncated": np.zeros(kept.sum(), dtype=bool)}
        if (embeddings := self._arrays.embeddings) is not None:
            shape = len(dataset.rows), embeddings.shape[1]
            arrays["embeddings"] = Streamed.in_order(shape, np.float32, _only(kept, pieces_of(embeddings)))
        info: dict[str, Any] = {
            "classes": self._arrays.classes,
            "precision": "as imported",
            "max_length": None,
            "has_dropout": False,
        }
        info |= {"why_no_attention": "its outputs were imported", "rule": self.settings.rule(self._arrays.classes)}
        return StageResult(info, arrays=arrays)

    def head(self, embeddings: Any) -> StageResult:
        return StageResult({"variants": []})


def imported_dataset(arrays: Imported, name: str, ignore_label: tuple[str, ...] = ()) -> Dataset:
    """A row with no text goes by its number."""
    frame, columns = arrays.columns, arrays.columns.columns
    if "text" not in columns:
        frame = frame.assign(text=[f"Row {row}" for row in range(len(frame))])
    pair, label = "text_pair" if "text_pair" in columns else NO_PAIR, "label" if "label" in columns else NO_LABEL
    options = ReadOptions("text", pair, label, "group" if "group" in columns else None, ignore_label=ignore_label)
    dataset = read_dataset(frame, options, needs_labels=False, name=name)
    copy_of = None if "text" in columns else _first_copies(arrays, dataset.rows)
    return replace(dataset, warnings=arrays.warnings + dataset.warnings, copy_of=copy_of)


def _first_copies(arrays: Imported, rows: pd.DataFrame) -> np.ndarray:
    labels = np.full(len(arrays.logits), NO_CLASS)
    with suppress(UserError):  # Labels that match no class are the plan's to report.
        labels[rows["row"]] = rows["file_label"].map(match_labels(rows["file_label"].unique(), arrays.classes, {}))
    sets = certain_copies(arrays.logits, arrays.embeddings, labels)[rows["row"]]
    _, first, number = np.unique(sets, return_index=True, return_inverse=True)
    return first[number]


def _only(kept: np.ndarray, pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    start = 0
    for piece in pieces:
        yield piece[kept[start : start + len(piece)]]
        start += len(piece)
