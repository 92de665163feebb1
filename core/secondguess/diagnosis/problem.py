"""One problem, or one tested hypothesis, as users read it."""

from functools import cached_property
from typing import Any

import pandas as pd

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.strata import strata_of, stratified_rows
from secondguess.diagnosis import findings
from secondguess.diagnosis.excess import expected_rate
from secondguess.diagnosis.records import Finding
from secondguess.diagnosis.rules import compared_rows
from secondguess.diagnosis.stored import row_places, row_problems, rules_of, training_rows
from secondguess.messages import Message
from secondguess.phrasing import count, percent
from secondguess.reporting import notebook

FEW_ROWS = 10
LISTED = ["row", "text", "text_pair", "label"]


class Problem:
    """A set of rows that a rule describes, with how often the model is wrong on them, why, and what to do.

    Attributes
    ----------
    id : str
        P1 for the worst problem, or H1 for a hypothesis that was kept.
    name : str
        Its rule, in words.
    rows, errors : int
        Its rows and their errors, in all splits.
    error_rate, expected_rate : float
        Its own, and that of the rows of its classes that are in no problem. A whole class is compared with all classes.
    confirmed : bool
        Whether rows that had no part in choosing it have more errors than chance would give.
    cause : dict
        Its `kind`, an `explanation`, the figures behind that, and the `training_rows` that the action changes.
    action : str
        What to do about it.
    members : Index
        The ids of its rows.

    Examples
    --------
    >>> problem = secondguess.problems("reviews")[0]
    >>> problem.name, problem.confirmed
    ('Texts with a negation (not)', True)
    """

    def __init__(
        self,
        run: BaseRun,
        id: str,
        names: tuple[str, str],
        members: pd.Series,
        finding: Finding,
        *,
        is_class: bool,
        confirmed: bool,
    ) -> None:
        """`names` are with and without words from the texts."""
        self.run, self.id, (self.name, self.discreet_name), self.finding = run, id, names, finding
        self.members, self.confirmed = members.index[members], confirmed
        wrong, labels, belongs = (
            run.rows["wrong"].to_numpy(),
            stratified_rows(run)["label"].to_numpy(),
            members.to_numpy(),
        )
        self.rows, self.errors = int(belongs.sum()), int(wrong[belongs].sum())
        self.error_rate = self.errors / self.rows
        self.is_hypothesis = not id.startswith("P")
        others = ~belongs if self.is_hypothesis else compared_rows(row_places(run), rules_of(run), is_class=is_class)
        self.expected_rate = expected_rate(belongs, others, wrong, labels, is_class=is_class)
        self.advice = findings.action(run, finding.cause, self.errors) if confirmed else self._why_not_confirmed()
        self.action = str(self.advice)

    def __repr__(self) -> str:
        return f"Problem({self.id!r}, {self.name!r}, {percent(self.error_rate, 0)} of {count(self.rows, 'row')} wrong)"

    def _repr_html_(self) -> str:
        told = [self.sentence, self.cause["explanation"], self.advice.text]
        return notebook.card(f"{self.id}. {self.name}", told, self.typical_errors[["text", "label", "prediction"]])

    @cached_property
    def cause(self) -> dict[str, Any]:
        cause, names = self.finding.cause, strata_of(self.run).names
        classes = {key: names[at] for key in ("label", "prediction") if (at := getattr(cause, key)) is not None}
        changed = training_rows(self.run).loc[cause.training_rows, "row"].tolist() if cause.training_rows else []
        return {
            "kind": cause.kind,
            "explanation": findings.explanation(self.run, cause) if self.confirmed else self.confirmation,
            **classes,
            **({"phrase": cause.phrase} if cause.phrase else {}),
            "evidence": {
                key: int(value) if float(value).is_integer() else value for key, value in cause.evidence.items()
            },
            "training_rows": changed,
        }

    @property
    def sentence(self) -> str:
        return (
            f"The model is wrong on {self.errors:,} of these {count(self.rows, 'row')}: {percent(self.error_rate, 0)}, "
            f"where {percent(self.expected_rate, 0)} would be expected."
        )

    @property
    def confirmation(self) -> str:
        verdict = self.finding.verdict
        chance = "p<0.001" if verdict.p_value < 0.001 else f"p={verdict.p_value:.3f}"
        if self.is_hypothesis:
            rows, more = count(verdict.rows, "independent row"), "more" if self.confirmed else "no more"
            return f"On {rows}, that is {more} than chance would give ({chance})."
        return (
            f"Confirmed on {count(verdict.rows, 'row')} that had no part in choosing it: "
            f"{percent(verdict.errors / verdict.rows, 0)} wrong, against {percent(verdict.expected_rate, 0)} "
            f"({chance})."
        )

    @property
    def typical_errors(self) -> pd.DataFrame:
        """The errors that are most like its other errors."""
        return browsing.row_listing(self.run, pd.Index(self.finding.typical_errors, dtype=int))

    @property
    def similar_correct(self) -> pd.DataFrame:
        """For each of the `typical_errors`, the nearest row that the model gets right."""
        return browsing.row_listing(self.run, pd.Index(self.finding.similar_correct, dtype=int))

    @property
    def nearest_training(self) -> pd.DataFrame:
        """The training rows that are nearest to the `typical_errors`, with their labels."""
        if not (ids := self.finding.nearest_training):
            return pd.DataFrame(columns=LISTED)
        rows = training_rows(self.run).loc[ids, LISTED]
        return rows.assign(label=self.run.task.names(rows["label"]))

    def _why_not_confirmed(self) -> Message:
        if self.finding.verdict.rows < FEW_ROWS:
            return Message("There are too few distinct rows to tell. Label more like them.")
        claims = row_problems(self.run)[self.members].value_counts()
        within = f" Most are in {claims.index[0]}." if 2 * claims.max() > self.rows else ""
        return Message(f"These rows do no worse than the rest of their classes, as far as can be told.{within}")

    def summary(self, *, examples: bool = True) -> dict[str, Any]:
        """Its entry in `--json`."""
        keys = "id", "name", "rows", "errors", "error_rate", "expected_rate", "confirmed", "action", "cause"
        found = {key: getattr(self, key) for key in keys} | {"test": self.finding.verdict._asdict()}
        listings = ("typical_errors", "similar_correct", "nearest_training") if examples else ()
        return found | {name: getattr(self, name).to_dict("records") for name in listings}
