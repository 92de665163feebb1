"""A run on one page, in plain words."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from secondguess.analysis import findings
from secondguess.analysis.base_run import BaseRun
from secondguess.checks import findings as check_findings
from secondguess.checks.result import Check
from secondguess.diagnosis import findings as causes
from secondguess.diagnosis.results import problems_of
from secondguess.diagnosis.rules import quoted
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.gates.certification import Certification
from secondguess.gates.options import Promise
from secondguess.messages import FLATTERING
from secondguess.models.info import FUNCTION, short_name
from secondguess.phrasing import count, exact_percent, percent, shorten
from secondguess.reporting.templating import macros_of

RISKS = (0.01, 0.05, 0.1)
TOP_PROBLEMS = 3
LISTED = ("training_labels", "test_labels")
"""The causes whose action points at a list of rows, which this page does not have."""
_MARKUP = macros_of("secondguess.briefing", "summary.html")


class Offer(NamedTuple):
    """What a gate at this `risk` automates. `share` is None where none can be certified."""

    risk: float
    share: float | None

    @property
    def limit(self) -> str:
        return exact_percent(self.risk)


class Told(NamedTuple):
    name: str
    size: str
    example: str
    cause: str
    action: str


class Summary:
    """Without `texts`, it has no word that is drawn from the rows. `check` is against the model before."""

    def __init__(
        self, run: BaseRun, *, risk: float = Promise.risk, texts: bool = True, check: Check | None = None
    ) -> None:
        self.run, self.risk, self.texts, self.check = run, risk, texts, check

    def html(self) -> str:
        return _MARKUP.page(self, percent)

    @property
    def subject(self) -> str:
        """It names no folder."""
        model, data = self.run.record.model.name, self.run.record.data.name
        model = short_name(model) if Path(model.removeprefix(FUNCTION)).is_absolute() else model
        if self.run.record.data.source == self.run.record.data.hash:  # The rows were in memory.
            data = count(len(self.run.rows), "text")
        return f"{model} on {data}" if self.run.has("model") else f"Imported outputs: {data}"

    @property
    def tiles(self) -> list[tuple[str, str]]:
        if not self.run.has("labels"):
            return []
        found = [(percent(self.run.evaluation["accuracy"], 0), "of its answers are right")]
        if best := self.best_offer:
            found.append((percent(best.share or 0, 0), f"can be automated, with at most {best.limit} errors"))
        if self.run.has_stage(PROBLEMS) and (problems := len(problems_of(self.run))):
            found.append((f"{problems:,}", f"kind{'' if problems == 1 else 's'} of text that it fails on"))
        if self.check:
            verdict = "Worse" if not self.check.passed else "Better" if self.check.improvements else "Level"
            where = {"Worse": "in places than", "Better": "than", "Level": "with"}[verdict]
            found.append((verdict, f"{where} the last model"))
        return found

    @property
    def caveats(self) -> list[str]:
        if any(warning.code == FLATTERING for warning in self.run.record.warnings):
            return ["These texts are no fair test of the model, so it will do worse in use than this page says."]
        return []

    @property
    def quality(self) -> list[str]:
        run, found = self.run, self.run.evaluation
        if not run.has("labels"):
            return findings.predictions(run)
        low, high = found["accuracy_interval"]
        right = "gets every label right" if run.task.multi_label else "is right"
        told = [
            f"It {right} on {percent(found['accuracy'])} of {count(run.split_sizes['test'], 'test text')}. On more "
            f"texts like them, expect {percent(low, 0)} to {percent(high, 0)}. Always answering "
            f"{quoted(found['majority_class'])} would be right on {percent(found['majority_accuracy'], 0)}."
        ]
        told += findings.labelling(run)
        if (weakest := findings.weakest_of(run)) is not None:
            told.append(
                f"It is weakest on {quoted(weakest['class'])}, and finds {percent(weakest['recall'], 0)} of those."
            )
        errors = run.rows["confidence"][run.rows["wrong"] & run.is_test]
        if (sure := (errors >= 0.9).mean()) >= 0.2:
            told.append(f"In {percent(sure, 0)} of its mistakes it claims to be at least 90% sure.")
        return told

    @cached_property
    def offers(self) -> list[Offer]:
        if not self.run.has("labels"):
            return []
        gates = {risk: Certification(self.run, Promise(risk=risk)) for risk in sorted({*RISKS, self.risk})}
        if not any(gate.certified for gate in gates.values()) and (lowest := gates[self.risk].lowest("risk")):
            gates = {self.risk: gates[self.risk], lowest: Certification(self.run, Promise(risk=lowest))}
        return [Offer(risk, gate.coverage if gate.certified else None) for risk, gate in gates.items()]

    @property
    def best_offer(self) -> Offer | None:
        """The one that was asked for, or else the strictest after it that can be kept."""
        return next((offer for offer in self.offers if offer.risk >= self.risk and offer.share is not None), None)

    @property
    def automation(self) -> str:
        if (best := self.best_offer) is None:
            return "These texts support no promise about its errors, so a person should check every answer."
        share, asked = best.share or 0, exact_percent(self.risk)
        opening = "" if best.risk == self.risk else f"An error rate of {asked} cannot be promised. "
        rest = f" The other {percent(1 - share, 0)} go to a person." if share < 1 else ""
        return (
            f"{opening}The model can decide {percent(share, 0)} of the texts alone, and be wrong on at most "
            f"{best.limit} of those.{rest} That holds with 95% confidence, for texts like the test texts."
        )

    @property
    def problems_lead(self) -> str | None:
        if not self.run.has_stage(PROBLEMS):
            return None
        if not self.run.rows["wrong"].any():
            return "It makes no mistake on these texts."
        if not (problems := problems_of(self.run)):
            return "Its mistakes show no clear pattern: no kind of text fails more often than chance would explain."
        share = sum(one.errors for one in problems) / self.run.rows["wrong"].sum()
        worst = f" These are the worst {TOP_PROBLEMS}." if len(problems) > TOP_PROBLEMS else ""
        kinds = count(len(problems), "kind of text accounts", "kinds of text account")
        return f"{kinds} for {percent(share, 0)} of its mistakes.{worst}"

    @property
    def problems(self) -> list[Told]:
        found = []
        for one in problems_of(self.run)[:TOP_PROBLEMS]:
            cause, example = one.finding.cause, ""
            for row in one.typical_errors.head(1 if self.texts else 0).itertuples():
                text = " ‖ ".join(filter(None, (row.text, row.text_pair)))
                example = f"“{shorten(text, 130)}” is labelled {quoted(row.label)}, "
                example += f"and the model says {quoted(row.prediction)}."
            size = f"Wrong on {percent(one.error_rate, 0)} of {count(one.rows, 'text')}, "
            size += f"against {percent(one.expected_rate, 0)} elsewhere."
            why = "Not found" if cause.kind == "unknown" else causes.CAUSES[cause.kind]
            action = causes.action(self.run, cause, one.errors, texts=self.texts).text
            found.append(
                Told(
                    one.name if self.texts else one.discreet_name,
                    size,
                    example,
                    why,
                    action.replace("these ", "", 1) if cause.kind in LISTED else action,
                )
            )
        return found

    @property
    def changes(self) -> list[str]:
        if not (found := self.check):
            return []
        reason = check_findings.reason(found, texts=self.texts)
        return [f"The run {reason}", *check_findings.changes(found, texts=self.texts)]
