"""The rows that a user has said must stay right."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.data.cells import as_text
from secondguess.data.columns import NO_PAIR
from secondguess.data.formats.writers import table_output, unescaped, write_table
from secondguess.data.reading import read_with_columns
from secondguess.data.sources import Source
from secondguess.data.splits import plain_forms
from secondguess.errors import UserError
from secondguess.files.outputs import Origin
from secondguess.options import ReadOptions
from secondguess.phrasing import count, listing
from secondguess.reporting import notebook
from secondguess.store.database import Database, insert, now

TEXT = ["text", "text_pair"]
COLUMNS = [*TEXT, "label"]
MAX_ROWS = 100_000
STRAIGHT = str.maketrans("\u2018\u2019“”", "''\"\"")


class Suite:
    """The rows that must stay right, for every model of one run's classes. `secondguess.suite` makes one.

    Attributes
    ----------
    run : Run
        The run that it is seen from.

    Examples
    --------
    >>> secondguess.suite("reviews", add=[3, 7]).to_frame()["row"].tolist()
    [3, 7]
    """

    def __init__(self, database: Database, run: BaseRun) -> None:
        run.require("labels", "A suite")
        run.require("texts", "A suite")
        self.run, self._database = run, database
        self._classes = json.dumps(sorted(name.casefold() for name in run.task.label_classes))
        self.out: Path | None = None

    def __repr__(self) -> str:
        return f"Suite({count(len(self.stored()), 'row')})"

    def _repr_html_(self) -> str:
        return notebook.card("Rows that must stay right", [self.finding()], self.to_frame())

    def stored(self) -> pd.DataFrame:
        """Each row's texts and `label`, by its key. Classes may be renamed, so a row that the run has always counts."""
        with self._database.reading() as connection:
            found = connection.execute("SELECT id, text, text_pair, label, classes FROM suite ORDER BY id").fetchall()
        table = pd.DataFrame(map(tuple, found), columns=["id", *COLUMNS, "classes"], dtype=object).set_index("id")
        words = set(json.loads(self._classes)) | {label.casefold() for label in self.run.record.data.label_mapping}
        is_known = (positions_in(self.run, table) >= 0) & table["label"].str.casefold().isin(words)
        return table.loc[(table["classes"] == self._classes) | is_known, COLUMNS]

    def holds(self, row_id: int) -> bool:
        return self.run.rows.index.get_loc(row_id) in positions_in(self.run, self.stored())

    def add(self, ids: Iterable[int]) -> None:
        rows = self.run.rows.loc[list(ids), [*TEXT, "file_label"]].drop_duplicates(TEXT)
        with self._database.for_readers(self.run.origin.readers).writing() as connection:
            for text, pair, label in rows.itertuples(index=False):
                connection.execute(
                    "DELETE FROM suite WHERE text = ? AND text_pair = ? AND classes = ?", (text, pair, self._classes)
                )
                insert(connection, "suite", text=text, text_pair=pair, label=label, classes=self._classes, time=now())
            if connection.execute("SELECT count(*) FROM suite").fetchone()[0] > MAX_ROWS:
                raise UserError(f"A workspace's suites can have {MAX_ROWS:,} rows in all. Nothing was added.")

    def remove(self, ids: Iterable[int], *, absent: bool = False) -> None:
        """With `absent`, the rows that the run does not have go too."""
        stored = self.stored()
        is_named = pd.MultiIndex.from_frame(stored[TEXT]).isin(
            pd.MultiIndex.from_frame(self.run.rows.loc[[*ids], TEXT])
        )
        keys = stored.index[is_named | (absent & (positions_in(self.run, stored) < 0))]
        with self._database.writing() as connection:
            connection.executemany("DELETE FROM suite WHERE id = ?", zip(keys))

    def ids_of(self, numbers: Iterable[int]) -> list[int]:
        """From the numbers that the dashboard shows. With a file for each split, a test row comes first."""
        rows = self.run.rows.sort_values("split", key=lambda split: split != "test", kind="stable")
        ids, numbers = pd.Series(rows.index, rows["row"])[lambda ids: ~ids.index.duplicated()], list(numbers)
        if unknown := [number for number in numbers if number not in ids.index]:
            raise UserError(f"The run '{self.run.name}' has no row {listing(unknown)}.")
        return ids[numbers].tolist()

    def to_frame(self) -> pd.DataFrame:
        """With the run's `row` and `prediction`, and whether that is `right`, unless it lacks the row."""
        places = positions_in(self.run, stored := self.stored())
        rows = self.run.named_rows(self.run.rows.index[places[places >= 0]]).set_axis(stored.index[places >= 0])
        found = {"row": rows["row"].astype("Int64"), "prediction": rows["prediction"], "right": ~rows["wrong"]}
        return stored.join(pd.DataFrame(found))[["row", *COLUMNS, "prediction", "right"]].reset_index(drop=True)

    def finding(self) -> str:
        if (right := self.to_frame()["right"]).empty:
            return "No row has been marked as one that must stay right."
        absent = f", and does not have {right.isna().sum():,}" if right.isna().any() else ""
        return (
            f"Of the {count(len(right), 'row')} that must stay right, {self.run.name} is wrong on "
            f"{right.eq(False).sum():,}{absent}."
        )

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        rows = json.loads(self.to_frame().to_json(orient="records"))
        return {"run": self.run.name, "finding": self.finding(), "rows": rows, "out": self.out and str(self.out)}

    def export(self, out: str | Path, *, force: bool = False) -> Path:
        """Write the texts and labels to a .parquet, .csv or .jsonl file, which `check` takes as its `suite`."""
        output = table_output(out, "suite", Origin.of_all([self.run.origin, self._database.origin]), force=force)
        write_table(self.stored()[COLUMNS if self.run.has_pairs else ["text", "label"]].astype("str"), output)
        self.out = output.path
        return output.path


def positions_in(run: BaseRun, wanted: pd.DataFrame) -> np.ndarray:
    """Of each text in the run, or -1. Where a text is there with several labels, the one with the wanted `label`."""
    if wanted.empty:  # Failures asks at every click, and most workspaces have no suite.
        return np.empty(0, dtype=np.int64)
    rows = run.rows[[*TEXT, "file_label"]].assign(place=np.arange(len(run.rows)))
    rows = rows[rows["text"].isin(wanted["text"])].astype(dict.fromkeys(TEXT, object))
    found = wanted[COLUMNS].astype(object).assign(turn=np.arange(len(wanted))).merge(rows, on=TEXT)
    found = found.iloc[np.argsort((found["label"] != found["file_label"]).to_numpy(bool), kind="stable")]
    places = found.drop_duplicates("turn").set_index("turn")["place"]
    return places.reindex(range(len(wanted)), fill_value=-1).to_numpy(np.int64)


def read_suite(source: Source, run: BaseRun) -> pd.DataFrame:
    """A file's texts, and its labels if it has any."""
    run.require("texts", "A suite")
    table, columns, _ = read_with_columns(source, ReadOptions(pair=None if run.has_pairs else NO_PAIR), False)
    names = columns.text, columns.pair, columns.label
    rows = pd.DataFrame(
        {key: table.cells[name].map(as_text) if name else "" for key, name in zip(COLUMNS, names, strict=True)}
    )
    if (is_missing := positions_in(run, rows) < 0).any():
        rows.loc[is_missing, TEXT] = _as_in(run, rows.loc[is_missing, TEXT].map(unescaped))
    return rows


def _as_in(run: BaseRun, typed: pd.DataFrame) -> pd.DataFrame:
    """The run's spelling of each text that differs from one of its own only in case, spacing or curly quotes."""
    theirs, ours = (
        pd.Index(plain_forms(rows["text"], rows["text_pair"])).str.translate(STRAIGHT) for rows in (typed, run.rows)
    )
    known = run.rows[TEXT].set_axis(ours)[~ours.duplicated()]
    return known.reindex(theirs).set_axis(typed.index).fillna(typed)
