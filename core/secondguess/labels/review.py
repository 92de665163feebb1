"""The answer of `secondguess.review`."""

from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.data.formats.writers import table_output, write_table
from secondguess.files.outputs import Origin
from secondguess.files.writing import strict_json
from secondguess.labels import corrected_file, corrections
from secondguess.labels.marks import Marks
from secondguess.labels.queue import Queue
from secondguess.phrasing import count
from secondguess.store.database import Database


class Review(Marks):
    """The marks on one run's rows, and the data with those corrections. `secondguess.review` makes one.

    A row goes by its id, which is the index of `queue()` and of `marks`.

    Attributes
    ----------
    marks : DataFrame
        Each marked row's verdict, right label, note and time.

    Examples
    --------
    >>> review = secondguess.review("reviews")
    >>> review.mark(review.queue(1).index[0], "ambiguous", note="It could be either.")
    >>> review
    Review('reviews', 1 row marked)
    """

    COMMAND = "review"
    VERDICTS: ClassVar[dict[str, str]] = corrections.VERDICTS

    def __init__(self, database: Database, run: BaseRun, queue: Queue | None = None) -> None:
        super().__init__(database, run, queue)
        self.out: Path | None = None
        self.warnings: list[str] = []

    def __repr__(self) -> str:
        return f"Review({self.run.name!r}, {count(len(self.marks), 'row')} marked)"

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        found = corrections.summary(self)
        return strict_json(
            {"run": self.run.name, **found, "out": self.out and str(self.out), "warnings": self.warnings}
        )

    def to_frame(self) -> pd.DataFrame:
        """The data with its labels corrected, and with `original_label`, `review_verdict` and `review_note`."""
        return corrected_file.corrected_rows(self)[0]

    def export(self, out: str | Path, *, force: bool = False) -> Path:
        """Write `to_frame()` to a .parquet, .csv or .jsonl file.

        Without `force`, it replaces only corrected data that was written so and has not changed.
        """
        output = table_output(out, self.COMMAND, Origin.of_all([self.run.origin, self._database.origin]), force=force)
        table, warnings = corrected_file.corrected_rows(self)
        self.out, self.warnings = output.path, warnings + write_table(table, output)
        return output.path
