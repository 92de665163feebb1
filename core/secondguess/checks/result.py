"""The answer of `secondguess.check`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.checks import documents, findings, measures, subsets
from secondguess.checks.lines import KEYS, Line, judged
from secondguess.checks.options import KINDS, CheckOptions, kinds_in
from secondguess.checks.pairing import Pairs
from secondguess.checks.suite import COLUMNS, Suite, positions_in
from secondguess.checks.verdicts import Verdicts
from secondguess.comparison.changes import side_by_side
from secondguess.data.label_sets import known_labels, sets_in
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.errors import UserError
from secondguess.files.writing import strict_json
from secondguess.messages import Message
from secondguess.phrasing import count, exact_percent, listing
from secondguess.reporting import notebook
from secondguess.store.database import Database


class Check(Verdicts):
    """What got better and what got worse from an old run to a new one. `secondguess.check` makes one.

    Attributes
    ----------
    passed : bool
        Whether nothing is worse beyond both chance and the tolerance, and the suite is right.
    lines, regressions, improvements : list
        All that was compared, and the parts of it that got worse and better. Each has the fields of `to_frame()`.
    new_problems : list of Problem
        Those that the new run has and the old run did not.

    Examples
    --------
    >>> found = secondguess.check("reviews", against="reviews")
    >>> found.passed, found.to_frame()["kind"].iloc[0]
    (True, 'overall')
    """

    def __init__(
        self, new: BaseRun, old: BaseRun, options: CheckOptions, database: Database, suite: pd.DataFrame | None = None
    ) -> None:
        """`suite` has rows from a file, which must stay right as well as those in the `database`."""
        self._pairs, self._database, self._given = Pairs(old, new), database, suite
        self.new, self.old, self.options, self.counts = new, old, options, self._pairs.counts
        self.warnings = list(self._unlike_runs())
        self._kinds = set(KINDS) - kinds_in(options.skip)
        arisen = subsets.new_problems(self._pairs) if "new_problem" in self._kinds else []
        self.new_problems = [problem for problem, _ in arisen]
        lines = sorted(self._lines([rows for _, rows in arisen]), key=lambda line: KINDS.index(line.kind))
        self.lines = judged(lines, tolerance=options.tolerance, level=1 - options.confidence)

    def __repr__(self) -> str:
        return f"Check({findings.verdict(self)})"

    def _repr_html_(self) -> str:
        return notebook.card(findings.verdict(self), [*findings.details(self), *self.warnings], findings.table(self))

    def summary(self, *, texts: bool = True) -> dict[str, Any]:
        """What `--json` prints. Without `texts`, it has no word that is drawn from the rows."""
        lists = {
            name: [line.summary(texts=texts) for line in getattr(self, name)]
            for name in ("regressions", "improvements", "lines")
        }
        return strict_json(
            {
                "passed": self.passed,
                "new": self.new.name,
                "old": self.old.name,
                "finding": findings.verdict(self, texts=texts),
                **lists,
                "new_problems": [_described(problem, texts) for problem in self.new_problems],
                "rows": self.counts,
                **asdict(self.options),
                "warnings": self.warnings,
            }
        )

    def to_frame(self) -> pd.DataFrame:
        """A line for each thing that was compared."""
        return pd.DataFrame([line.summary() for line in self.lines], columns=KEYS)

    def rows(self, line: str = "overall-1") -> pd.DataFrame:
        """The rows that were `fixed` or `broken` under the line with this id, with both predictions."""
        if line not in (lines := {one.id: one for one in self.lines}):
            raise UserError(f"This check has no line {listing([line])}. It has {listing(lines)}.")
        return lines[line].changed_rows()

    def to_markdown(self, *, texts: bool = True) -> str:
        """For a pull request. Without `texts`, it has no word that is drawn from the rows."""
        return documents.markdown(self, texts=texts)

    def to_junit(self, *, texts: bool = True) -> str:
        """JUnit XML, with a test case for each line."""
        return documents.junit(self, texts=texts)

    def _lines(self, arisen: list[subsets.Subset]) -> Iterator[Line]:
        pairs = self._pairs
        sets = [*subsets.whole_and_classes(pairs), *subsets.old_problems(pairs), *arisen]
        sets += [*subsets.saved_slices(pairs, self._database), *subsets.metadata_groups(pairs)]
        yield from pairs.accuracy_lines([one for one in sets if one.kind in self._kinds])
        if "calibration" in self._kinds:
            yield measures.calibration(pairs)
        if "automation" in self._kinds:
            if line := measures.automation(pairs, self.options.risk):
                yield line
            else:
                risk = exact_percent(self.options.risk)
                text = f"Automation is not compared: neither run certifies a gate at {risk} errors."
                self.warnings.append(Message(text, "Pass a higher {risk}."))
        if "shift" in self._kinds:
            yield from (lines := list(measures.shifts(self.old, self.new)))
            if left := set(measures.comparable_shifts(self.old).values()) - {line.name for line in lines}:
                text = f"{self.new.name} was not given the shifted texts {listing(sorted(left))} of {self.old.name}."
                self.warnings.append(Message(text, "Repeat the attack or the analysis for it with the same options."))
        if "suite" in self._kinds:
            yield from self._suite()

    def _suite(self) -> Iterator[Line]:
        """A row that the new run lacks is not known to be right, so it fails too, unless the old run also lacks it."""
        kept = [Suite(self._database, run).stored() for run in (self.old, self.new) if run.has("texts")]
        marked = pd.concat([pd.DataFrame(columns=COLUMNS), *kept]).drop_duplicates()
        is_here = (positions_in(self.old, marked) >= 0) | (positions_in(self.new, marked) >= 0)
        if not is_here.all():
            self.warnings.append(
                f"Neither run has {count(int((~is_here).sum()), 'row')} of the suite for these classes."
            )
        wanted = pd.concat([marked[is_here], self._given]).drop_duplicates(["text", "text_pair"], ignore_index=True)
        if wanted.empty:
            return
        ours, theirs = (_answers(run, wanted) for run in (self.old, self.new))
        is_right = theirs["right"].to_numpy()
        if absent := int((theirs.index < 0).sum()):
            self.warnings.append(
                f"{self.new.name} lacks {count(absent, 'row')} of the suite. Analyse a file with them."
            )
        if disputed := int(theirs["disputed"].sum()):
            self.warnings.append(
                f"For {count(disputed, 'row')}, the suite has another label than {self.new.name}. Correct the one that "
                "is wrong, and add the row again."
            )
        change = np.where(is_right, np.where(ours["right"], "", "fixed"), "broken")
        before, after = float(ours["right"].mean()), float(is_right.mean())
        line = Line(
            "suite",
            "Rows that must stay right",
            len(wanted),
            before,
            after,
            None,
            partial(side_by_side, ours, theirs, change),
        )
        yield replace(line, verdict="worse" if after < 1 else "better" if before < 1 else "same")

    def _unlike_runs(self) -> Iterator[str]:
        old, new = self.old, self.new
        lost = [
            name
            for run, paired in ((old, self._pairs.in_old), (new, self._pairs.in_new))
            for name, rows, shared in zip(
                run.classes,
                *map(run.task.tally, (run.rows["label"][~run.is_spare], run.rows["label"].iloc[paired])),
                strict=True,
            )
            if rows and not shared
        ]
        if lost := list(dict.fromkeys(lost)):
            yield f"No row of {listing(lost, 5)} is in both runs, so nothing is known of how the models compare there."
        if (before := len(old.task.label_classes)) != (after := len(new.task.label_classes)):
            yield f"{old.name} has {before:,} classes, and {new.name} has {after:,}."
        for run in (old, new):
            if run.has("texts") and not run.has_stage(PROBLEMS):
                text = f"The problems of {run.name} have not been looked for."
                yield Message(text, "To compare them, run: {shell:{}}", run.command("problems"))


def _described(problem: Problem, texts: bool) -> dict[str, Any]:
    found = problem.summary(examples=False)
    return found if texts else found | {"name": problem.discreet_name, "action": None, "cause": None}


def _set_named(run: BaseRun, cell: str, classes: dict[str, str]) -> str:
    labels = [classes.get(label.casefold(), "") for label in json.loads(cell or '[""]')]
    return run.task.name(run.task.outcome_of(labels)) if all(labels) else ""


def _answers(run: BaseRun, wanted: pd.DataFrame) -> pd.DataFrame:
    """The run's `prediction` for each of these texts and whether it is `right`, by the row's id or -1."""
    places = positions_in(run, wanted)
    rows, is_there = run.named_rows(run.rows.index[places]), places >= 0
    # A number can stand for another class in each run, so only words can disagree.
    words = {name: name for name in run.classes} | run.record.data.label_mapping
    classes = {word.casefold(): name for word, name in words.items() if not word.isdigit()}
    asked = np.array([classes.get(label.casefold(), "") for label in wanted["label"]], dtype=object)
    if known := known_labels(run.task, words):
        sets = sets_in(wanted["label"], known, "the suite")[0]
        asked = np.array([_set_named(run, cell, classes) for cell in sets], dtype=object)
    is_disputed = is_there & (asked != "") & (asked != rows["label"].to_numpy(object))
    found = {
        "disputed": is_disputed,
        "label": np.where(is_there, rows["label"], wanted["label"]),
        "prediction": np.where(is_there, rows["prediction"], ""),
        "confidence": np.where(is_there, rows["confidence"], np.nan),
        "right": is_there & ~is_disputed & ~rows["wrong"].to_numpy(),
    }
    return wanted.assign(**found).set_axis(np.where(is_there, rows.index, -1))
