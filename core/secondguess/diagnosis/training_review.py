"""The answer of `secondguess.audit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.strata import strata_of
from secondguess.analysis.text_stages import TRAINING_ROWS
from secondguess.caching import cached
from secondguess.data.formats.writers import table_output, write_table
from secondguess.diagnosis import stored
from secondguess.diagnosis.causes import DOUBTED
from secondguess.diagnosis.hypotheses import kept_hypotheses
from secondguess.diagnosis.results import problems_of
from secondguess.errors import UserError
from secondguess.estimators.label_doubt import Doubt
from secondguess.labels.labelled_file import LabelledFile
from secondguess.labels.queue import Queue
from secondguess.labels.review import Review
from secondguess.phrasing import count, listing
from secondguess.store.database import Database
from secondguess.store.manifest import ColumnNames

SHOWN = 10


def require_training_rows(run: BaseRun) -> None:
    run.require("labels", "An audit")
    if not run.has_stage(TRAINING_ROWS):
        raise UserError(
            f"An audit needs the model's training file, and the run '{run.name}' has not kept one.",
            "Repeat the analysis with that file as {reference}.",
        )


class TrainingQueue(Queue):
    @property
    @cached()
    def file(self) -> LabelledFile:
        stage, rows = self.run.stage(TRAINING_ROWS), stored.training_rows(self.run)
        other = stage.table("other") if stage.has_table("other") else pd.DataFrame(index=rows.index)
        columns, reading = ColumnNames(**stage.info["columns"]), self.run.record.data.reading
        return LabelledFile(rows.assign(wrong=False), other, self.run.task, columns, reading, stage.info["source"])

    @property
    @cached()
    def doubt(self) -> Doubt:
        doubt, suggested = stored.training_doubt(self.run)
        suggested = strata_of(self.run).outcomes(suggested, self.file.rows["label"].to_numpy())
        return Doubt(-np.log1p(-doubt.clip(max=1 - 1e-12)), suggested, uses_probe=True)

    @property
    def sample(self) -> pd.Index:
        """No figure is measured on the training rows, so none are mixed in."""
        return self.file.rows.index[:0]

    def listing(self, ids: pd.Index) -> pd.DataFrame:
        rows = self.file.rows.loc[ids, ["row", "text", "text_pair", "label"]]
        return rows.assign(label=self.run.task.names(rows["label"]))

    def row_title(self, row_id: int) -> str:
        return f"Training row {self.file.rows.at[row_id, 'row']}"

    def nearest_analysed(self, row_id: int, most: int) -> pd.Index:
        """The ids of the analysed rows that are most like a training row, among those that are no test rows."""
        diagnosis = stored.diagnosis_of(self.run)
        assert diagnosis.training
        point = diagnosis.training.whole.take(self.file.rows.index.get_indexer([row_id])).points
        cosines = pd.Series(diagnosis.analysed.points @ point[0], diagnosis.analysed.rows.index)
        return cosines[diagnosis.analysed.rows["split"] != "test"].nlargest(most).index


class Audit(Review):
    """The training rows, likeliest wrong label first, with the marks on them. `secondguess.audit` makes one.

    It is a `Review` of the training file, so `export` writes that file with its labels corrected.

    Examples
    --------
    >>> audit = secondguess.audit("reviews")
    >>> list(audit.ranking())
    ['row', 'text', 'label', 'suggested', 'doubt']
    >>> audit.mark(audit.queue(1).index[0], "ambiguous")
    >>> audit.export("training-fixed.csv").name
    'training-fixed.csv'
    """

    COMMAND = "audit corrected"
    VERDICTS: ClassVar[dict[str, str]] = {
        "wrong_label": "Wrong label",
        "ambiguous": "Ambiguous",
        "correct": "Right label",
    }
    plan: TrainingQueue

    def __init__(self, database: Database, run: BaseRun, queue: Queue | None = None) -> None:
        super().__init__(database, run, queue or TrainingQueue(run))
        self.ranking_file: Path | None = None

    def __repr__(self) -> str:
        return f"Audit({self.run.name!r}, {count(len(self.rows), 'training row')}, {len(self.marks):,} marked)"

    @property
    def doubted(self) -> int:
        """How many labels are more likely wrong than right."""
        return int((stored.training_doubt(self.run).doubt > DOUBTED).sum())

    def ranking(self, rows: int | None = None) -> pd.DataFrame:
        """Each `row` of the training file, from 0, with the class `suggested` instead and the `doubt` of its label."""
        doubt, suggested = stored.training_doubt(self.run).doubt, self.plan.doubt.alternative
        order = np.argsort(-doubt, kind="stable")[:rows]
        table = self.plan.listing(self.rows.index[order]).drop(columns=[] if self.run.has_pairs else "text_pair")
        return table.assign(suggested=self.run.task.names(suggested[order]), doubt=doubt[order])

    def write_ranking(self, out: str | Path, *, force: bool = False) -> Path:
        """To a .parquet, .csv or .jsonl file."""
        output = table_output(out, "audit", self.run.origin, force=force)
        self.warnings += write_table(self.ranking().reset_index(drop=True), output)
        self.ranking_file = output.path
        return output.path

    def rows_of(self, problem: str) -> pd.Index:
        """The ids of the training rows that a problem's action relabels."""
        known = *problems_of(self.run), *kept_hypotheses(self._database, self.run)
        causes = {one.id: one.finding.cause for one in known}
        offered = [key for key, cause in causes.items() if cause.kind == "training_labels"]
        if (problem := problem.upper()) not in offered:
            raise UserError(
                f"{listing([problem])} is no problem with wrong training labels. "
                f"The run '{self.run.name}' has {listing(offered) or 'none'}."
            )
        return pd.Index(causes[problem].training_rows)

    def accept(self, problem: str) -> int:
        """Give those of a problem's training rows that have no mark the suggested label. It gives their number."""
        return self.accept_rows(self.rows_of(problem))

    def accept_rows(self, ids: Iterable[int]) -> int:
        """The same for the rows with these ids."""
        new = self.plan.keys[list(ids)].index.difference(self.reread().marks.index)
        labels: dict[str, str | None] = {self.plan.keys[row]: self.plan.alternative(row) for row in new}
        self._store(labels, "wrong_label", "Suggested by the audit, and accepted with others.")
        return len(new)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "run": self.run.name,
            "rows": len(self.rows),
            "doubted": self.doubted,
            "can_judge": stored.can_judge_labels(self.run),
            "first": self.ranking(SHOWN).to_dict("records"),
            "marks": {verdict: int((self.marks["verdict"] == verdict).sum()) for verdict in self.VERDICTS},
            "out": self.ranking_file and str(self.ranking_file),
            "corrected": self.out and str(self.out),
            "warnings": self.warnings,
        }

    def finding(self) -> str:
        labels, verb = count(len(self.rows), "training label"), "is" if 1 in (self.doubted, len(self.rows)) else "are"
        sentence = f"{self.doubted:,} of the {labels} {verb} more likely wrong than right."
        if not stored.can_judge_labels(self.run):
            sentence = f"Words and topics say little about the {labels}, so this ranking is weak."
        if self.marks.empty:
            return sentence
        changed = int((self.marks["verdict"] == "wrong_label").sum())
        return f"{sentence} {count(len(self.marks), 'row is', 'rows are')} marked, {changed:,} with a new label."
