"""What a chat model said where its answer named no class."""

from typing import Any

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached

COMMONEST = 5


@cached()
def stray_answers(run: BaseRun) -> pd.Series:
    """By id."""
    if not (stage := run.stage("outputs")).has_table("answers"):
        return pd.Series(dtype="str")
    return stage.table("answers")["answer"].set_axis(run.rows.index)[run.task.unanswered(run.rows["prediction"])]


def summary(run: BaseRun) -> dict[str, Any] | None:
    if not run.stage("outputs").has_table("answers"):
        return None
    answers = stray_answers(run)
    return {"rows": len(answers), "commonest": answers.value_counts().head(COMMONEST).to_dict()}
