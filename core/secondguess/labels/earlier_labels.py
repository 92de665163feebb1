"""The labels that a run's rows had before they were corrected in a review."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.data.cells import as_text
from secondguess.data.label_columns import ORIGINAL
from secondguess.data.label_sets import known_labels, outcomes_of, sets_in, single_labels
from secondguess.data.labels import label_key, match_labels
from secondguess.errors import UserError
from secondguess.store.commands import RUNS_FOLDER
from secondguess.store.database import Database
from secondguess.store.row_keys import row_keys
from secondguess.task import NO_CLASS


def earlier_labels(run: BaseRun) -> Iterator[np.ndarray]:
    """For each round of corrections that can be traced, every row's class before it, or NO_CLASS."""
    for name in run.other_columns:
        # Each further round puts `file_` in front of the columns of the round before.
        if re.fullmatch(f"(file_)*{ORIGINAL}", name):
            yield _classes_of(run, run.other_columns[name].map(as_text).str.strip())
    if run.has("texts") and run.folder.resolve().parent.name == RUNS_FOLDER:
        yield from _by_marks(run, Database(run.folder.resolve().parents[1], read_only=True))


def was_all_reviewed(run: BaseRun) -> bool:
    """Then the model had no say in which test rows were corrected."""
    verdicts = run.other_columns.get("review_verdict")
    return verdicts is not None and bool((verdicts[run.is_test].map(as_text) != "").all())


def _classes_of(run: BaseRun, labels: pd.Series) -> np.ndarray:
    mapping, task, found = run.record.data.label_mapping, run.task, {}
    if known := known_labels(task, mapping):
        labels = sets_in(labels, known, ORIGINAL)[0]
    for label in set(labels) - {""}:
        with suppress(UserError):
            cell = pd.Series([label])
            matched = match_labels(single_labels(cell) if known else cell, task.label_classes, mapping)
            found[label] = outcomes_of(cell, matched, task)[0]
    return np.array([found.get(label, NO_CLASS) for label in labels], dtype=run.rows["label"].to_numpy().dtype)


def _by_marks(run: BaseRun, database: Database) -> Iterator[np.ndarray]:
    """For a corrected file that has lost its added columns. A mark is keyed by the text and the label it replaced."""
    with database.reading() as connection:
        marks = dict(map(tuple, connection.execute("SELECT row_key, label FROM marks WHERE verdict = 'wrong_label'")))
    rows, task = run.rows, run.task
    names = pd.Series(task.names(rows["label"]), rows.index)
    marked = names.unique()[np.isin([*map(label_key, names.unique())], [*map(label_key, set(marks.values()))])]
    is_suspect = run.is_test & ~rows["wrong"] & names.isin(marked)
    texts, pairs = (rows.loc[is_suspect, column].tolist() for column in ("text", "text_pair"))
    for spelling, outcome in _possible_labels(run).items() if texts else ():
        keys = row_keys(texts, pairs, [spelling] * len(texts), task.label_classes)
        if (positions := np.flatnonzero(is_suspect)[[key in marks for key in keys]]).size:
            earlier = np.full(len(rows), NO_CLASS, dtype=rows["label"].to_numpy().dtype)
            earlier[positions] = outcome
            yield earlier


def _possible_labels(run: BaseRun) -> dict[str, Any]:
    """By their spelling. Of sets, only those that some row still has can be tried."""
    if run.task.multi_label:
        return dict(zip(run.rows["file_label"], run.rows["label"], strict=True))
    names = {name: name for name in run.task.label_classes} | run.record.data.label_mapping
    return {spelling: run.classes.index(name) for spelling, name in names.items()}
