"""What the sentences and documents of a check are made from."""

from secondguess.analysis.base_run import BaseRun
from secondguess.checks.lines import Line
from secondguess.checks.options import CheckOptions
from secondguess.diagnosis.problem import Problem


class Verdicts:
    new: BaseRun
    old: BaseRun
    options: CheckOptions
    lines: list[Line]
    new_problems: list[Problem]
    counts: dict[str, int]
    warnings: list[str]

    @property
    def passed(self) -> bool:
        return not self.regressions

    @property
    def regressions(self) -> list[Line]:
        return [line for line in self.lines if line.verdict == "worse"]

    @property
    def improvements(self) -> list[Line]:
        return [line for line in self.lines if line.verdict == "better"]
