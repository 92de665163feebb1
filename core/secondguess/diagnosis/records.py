"""What a run stores of each problem."""

from typing import Literal

from secondguess.diagnosis.excess import Verdict
from secondguess.diagnosis.rules import Rule
from secondguess.files.records import Record

CauseKind = Literal["scarce", "training_labels", "shortcut", "test_labels", "truncated", "unknown"]


class Cause(Record):
    """Classes are positions, and training rows are ids."""

    kind: CauseKind
    label: int | None = None
    prediction: int | None = None
    """Those that the cause is about, where it is about one of each."""
    phrase: str = ""
    evidence: dict[str, float] = {}  # noqa: RUF012 - pydantic copies it
    training_rows: list[int] = []  # noqa: RUF012
    """Those that the action changes."""

    @property
    def relabelled(self) -> list[int]:
        return self.training_rows if self.kind == "training_labels" else []


class Finding(Record):
    """What is known of a set of rows, beyond which they are."""

    verdict: Verdict
    cause: Cause
    typical_errors: list[int]
    similar_correct: list[int]
    nearest_training: list[int]


class StoredProblem(Finding):
    rule: Rule
