"""A promise's limits as counts of errors on labelled rows."""

import numpy as np
import pandas as pd

from secondguess.metrics.certification import Bound, Candidates, counts_up_to, risk_bound
from secondguess.task import Task


def bounds_on(
    rows: pd.DataFrame, counted: np.ndarray, limits: dict[str, float], task: Task, watched: int, candidates: Candidates
) -> dict[str, Bound]:
    """By the limit's name, from each row's `label`, `prediction`, `wrong`, `is_test` and `gated` score.

    Only the rows at the positions `counted` are evidence. One text that is wrong and often repeated is little evidence,
    yet it would break the promise in use, so the rate on all test rows must be within the limit too.
    """

    def bound(part: pd.DataFrame, name: str) -> Bound:
        scores = part["gated"].to_numpy()
        if name == "risk":
            return risk_bound(candidates, scores, part["wrong"].to_numpy(), limits[name])
        belongs, flagged = (task.has(part[column], watched) for column in ("label", "prediction"))
        trials = belongs if name == "max_missed" else ~belongs
        events = counts_up_to(candidates.thresholds, scores[trials & (belongs != flagged)])
        return Bound(events, np.full(len(events), trials.sum()), limits[name])

    every = {name: bound(rows[rows["is_test"]], name) for name in limits}
    return {
        name: bound(rows.iloc[counted], name)._replace(floor=one.events / np.maximum(one.trials, 1))
        for name, one in every.items()
    }
