"""The problems' part in a run's status, summary and export."""

from typing import Any

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.features import Feature, Unfinished
from secondguess.diagnosis.results import problems_of
from secondguess.diagnosis.stored import PROBLEMS, WANTED, row_problems


class Diagnoses(Feature):
    def unfinished(self, run: BaseRun) -> Unfinished | None:
        is_due = getattr(run.record, WANTED, False) and not run.has_stage(PROBLEMS)
        return Unfinished("the problems") if is_due else None

    def summary(self, run: BaseRun) -> dict[str, Any]:
        if not (run.has_stage(PROBLEMS) and run.stage(PROBLEMS).is_whole()):
            return {"problems": None}
        return {"problems": [problem.summary(examples=False) for problem in problems_of(run)]}

    def columns(self, run: BaseRun) -> dict[str, pd.Series]:
        return {"problem": row_problems(run)} if run.has_stage(PROBLEMS) else {}
