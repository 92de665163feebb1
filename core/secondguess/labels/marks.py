"""What people decide about a run's labels. A mark belongs to the row, so every run that has the row shows it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.labels.queue import Queue
from secondguess.phrasing import listing
from secondguess.store.database import Database, insert, now

Verdict = Literal["model_error", "correct", "wrong_label", "ambiguous"]

STORED = {
    "model_error": "right_label",
    "correct": "right_label",
    "wrong_label": "wrong_label",
    "ambiguous": "ambiguous",
}
"""Whether a right label means a model's error depends on the run."""
MAX_NOTE_CHARACTERS = 2000
MARK_COLUMNS = ["row_key", "verdict", "label", "note", "time"]


class Marks:
    """The marks on one run's rows. A row goes by its id: the index of `queue()` and of `marks`."""

    def __init__(self, database: Database, run: BaseRun, queue: Queue | None = None) -> None:
        run.require("labels", "A review")
        run.require("texts", "A review")
        self.run, self._database, self.plan = run, database, queue or Queue(run)
        self.rows = self.plan.file.rows

    @cached_property
    def marks(self) -> pd.DataFrame:
        """Each marked row's `verdict`, right `label`, `note` and `time`, by id."""
        with self._database.reading() as connection:
            found = connection.execute(f"SELECT {', '.join(MARK_COLUMNS)} FROM marks").fetchall()
        stored = pd.DataFrame(map(tuple, found), columns=MARK_COLUMNS, dtype=object).set_index("row_key")
        keys = self.plan.keys[self.plan.keys.isin(stored.index)] if found else self.rows["text"].iloc[:0]
        marks, rows = stored.loc[keys].set_axis(keys.index), self.rows.loc[keys.index]
        task = self.run.task
        right, given = (
            [label and task.name(task.outcome_of(label)) for label in marks["label"]],
            task.names(rows["label"]),
        )
        marks["label"] = np.where(marks["verdict"] == "wrong_label", np.array(right, dtype=object), given)
        confirmed = np.where(rows["wrong"], "model_error", "correct")
        return marks.assign(verdict=np.where(marks["verdict"] == "right_label", confirmed, marks["verdict"]))

    def queue(self, rows: int | None = 100, *, marked: bool = False) -> pd.DataFrame:
        """The first rows still to review, or with `marked` all of them, likeliest wrong label first.

        `doubt` is 1 minus the probability of the row's label, and `alternative` the likeliest other class. Rows of
        the random `sample` are mixed in.
        """
        order = self.plan.order
        return self.listing((order if marked else order[~order.isin(self.marks.index)])[:rows])

    def listing(self, ids: pd.Index) -> pd.DataFrame:
        found, positions = self.plan.doubt, self.rows.index.get_indexer(ids)
        return self.plan.listing(ids).assign(
            doubt=-np.expm1(-found.doubt[positions]),
            alternative=self.run.task.names(found.alternative[positions]),
            sample=ids.isin(self.plan.sample),
        )

    def mark(self, row: int, verdict: Verdict, *, label: str | Sequence[str] | None = None, note: str = "") -> None:
        """It replaces any earlier mark. `model_error` and `correct` both say that the label is right.

        `wrong_label` needs the right `label`, unless there are only two classes. For a multi-label model it is a list.
        """
        key, task, classes = self._key(row), self.run.task, self.run.task.label_classes
        if verdict not in STORED:
            raise UserError(f"The verdict must be one of {listing(STORED)}, not {verdict!r}.")
        if not isinstance(note, str) or len(note) > MAX_NOTE_CHARACTERS:
            raise UserError(f"A note is a text of at most {MAX_NOTE_CHARACTERS:,} characters.")
        given, name = self.rows.at[row, "label"], None
        if verdict != "wrong_label" and label is not None:
            raise UserError("Only a wrong_label takes a label.")
        if verdict == "wrong_label":
            if label is None and (len(classes) > 2 or task.multi_label):
                which = "labels are right: any" if task.multi_label else "label is right: one"
                raise UserError(f"Say which {which} of {listing(classes, 30)}.")
            name = task.name(right := 1 - given if label is None else task.outcome_of(label))
            if right == given:
                raise UserError(f"'{name}' is the label that the row already has.")
        self._store({key: name}, verdict, note)

    def reread(self) -> Self:
        """With the marks as they now are, whoever made them."""
        return type(self)(self._database, self.run, self.plan)

    def unmark(self, row: int) -> None:
        """Remove the row's mark, if it has one."""
        key = self._key(row)
        with self._database.writing() as connection:
            connection.execute("DELETE FROM marks WHERE row_key = ?", (key,))
        vars(self).pop("marks", None)

    def _store(self, labels: dict[str, str | None], verdict: Verdict, note: str) -> None:
        """For each key of `labels`, all at once."""
        with self._database.for_readers(self.run.origin.readers).writing() as connection:
            for key, label in labels.items():
                connection.execute("DELETE FROM marks WHERE row_key = ?", (key,))
                insert(connection, "marks", row_key=key, verdict=STORED[verdict], label=label, note=note, time=now())
        vars(self).pop("marks", None)

    def _key(self, row: int) -> str:
        if row not in self.rows.index:
            raise UserError(f"The run '{self.run.name}' has no row {row!r}.")
        return self.plan.keys[row]
