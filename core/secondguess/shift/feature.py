"""The shifted sets' part in a run's status and summary."""

from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.features import Feature, Unfinished
from secondguess.shift.results import measured_sets


class Shift(Feature):
    def unfinished(self, run: BaseRun) -> Unfinished | None:
        return Unfinished("the shifted sets") if set(run.stages_of("texts")) - set(measured_sets(run)) else None

    def summary(self, run: BaseRun) -> dict[str, Any]:
        return {"shifts": measured_sets(run)}
