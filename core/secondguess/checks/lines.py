"""One thing that is compared, and the verdicts on many such at once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

from secondguess.metrics.paired import Evidence

Verdict = Literal["worse", "tolerated", "same", "better"]
Measure = Literal["accuracy", "calibration_error", "automation"]

SHARES = {"class": 12, "overall": 3, "group": 2}
"""Of the chance of a false alarm. Every other kind has one share, and a kind's lines divide its shares evenly."""
FEWEST_CHANGES = 5
"""A line with fewer could hardly fail, and would only make the others' tests stricter."""
KEYS = ("id", "kind", "name", "measure", "rows", "before", "after", "change", "p_value", "verdict")


@dataclass(frozen=True)
class Line:
    """`name` may quote the rows, and `discreet_name` does not. With no `evidence`, chance has no say."""

    kind: str
    name: str
    rows: int
    before: float
    after: float
    evidence: Evidence | None
    changed_rows: Callable[[], pd.DataFrame] = field(repr=False)
    measure: Measure = "accuracy"
    discreet_name: str | None = None
    remains: bool | None = None
    """For a problem of the old run, whether it is one of the new run too."""
    is_harmless: bool = False
    """Whether a loss is let pass whatever its size."""
    id: str = ""
    p_value: float | None = None
    """For the direction of the change, and corrected for the number of lines."""
    verdict: Verdict = "same"

    @property
    def change(self) -> float:
        return self.after - self.before

    def called(self, *, texts: bool) -> str:
        return self.name if texts else self.discreet_name or self.name

    def summary(self, *, texts: bool = True) -> dict[str, Any]:
        found = {key: getattr(self, key) for key in KEYS} | {"name": self.called(texts=texts)}
        return found | ({"remains": self.remains} if self.kind == "problem" else {})


def judged(lines: list[Line], *, tolerance: float, level: float) -> list[Line]:
    """By a weighted Bonferroni correction, the chance that any line is called worse by luck is at most `level`."""
    tests = Counter(line.kind for line in lines if line.evidence and line.evidence.changes >= FEWEST_CHANGES)
    shares, turns, found = sum(SHARES.get(kind, 1) for kind in tests), Counter[str](), []
    for line in lines:
        turns[line.kind] += 1
        line = replace(line, id=f"{line.kind}-{turns[line.kind]}")
        if line.evidence and line.evidence.changes >= FEWEST_CHANGES and line.change:
            loss = line.change if line.measure == "calibration_error" else -line.change
            chance = line.evidence.worse if loss > 0 else line.evidence.better
            chance = min(chance * tests[line.kind] * shares / SHARES.get(line.kind, 1), 1.0)
            is_tolerated = line.is_harmless or loss <= tolerance + 1e-12
            clear: Verdict = "better" if loss < 0 else "tolerated" if is_tolerated else "worse"
            line = replace(line, p_value=chance, verdict=clear if chance <= level else "same")
        found.append(line)
    return found
