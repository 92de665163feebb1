"""The labels that a run's rows had before they were corrected in a review."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.data.cells import as_text
from secondguess.data.label_columns import ORIGINAL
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
    mapping, found = run.record.data.label_mapping, dict[str, int]()
    for label in labels.unique():
        with suppress(UserError):
            found |= match_labels([label], run.classes, mapping)
    return labels.map(found).fillna(NO_CLASS).to_numpy(dtype=np.int64)


def _by_marks(run: BaseRun, database: Database) -> Iterator[np.ndarray]:
    """For a corrected file that has lost its added columns. A mark is keyed by the text and the label it replaced."""
    with database.reading() as connection:
        marks = dict(map(tuple, connection.execute("SELECT row_key, label FROM marks WHERE verdict = 'wrong_label'")))
    names, rows = np.array([label_key(name) for name in run.classes]), run.rows
    is_suspect = run.is_test & ~rows["wrong"] & np.isin(names[rows["label"]], [*map(label_key, set(marks.values()))])
    texts, pairs = (rows.loc[is_suspect, column].tolist() for column in ("text", "text_pair"))
    spellings = {name: name for name in run.classes} | run.record.data.label_mapping if texts else {}
    for spelling, name in spellings.items():
        keys = row_keys(texts, pairs, [spelling] * len(texts), run.classes)
        earlier = np.full(len(rows), NO_CLASS)
        earlier[np.flatnonzero(is_suspect)[[key in marks for key in keys]]] = run.classes.index(name)
        yield earlier
