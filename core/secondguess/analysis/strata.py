"""A run's rows with one class each, for whatever compares rows of like labels.

With several labels to a row, each common set is a class, and the rare sets share one.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached

MIN_ROWS, MOST_SETS = 10, 200
OTHERS = "rare sets of labels"


class Strata(NamedTuple):
    names: list[str]
    sets: pd.Index | None = None
    """The outcome that each class but the last stands for, if they are not the run's own classes."""

    def of(self, outcomes: Any) -> np.ndarray:
        if self.sets is None:
            return np.asarray(outcomes)
        places = self.sets.get_indexer(outcomes)
        return np.where(places < 0, len(self.sets), places)

    def applied_to(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: self.of(rows[name]) for name in ("label", "prediction") if name in rows})

    def is_pooled(self, classes: np.ndarray) -> np.ndarray:
        return classes == (-1 if self.sets is None else len(self.sets))

    def outcomes(self, classes: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """The inverse of `of`, with `otherwise` for the pooled class."""
        if self.sets is None:
            return classes
        return np.where(self.is_pooled(classes), otherwise, np.array([*self.sets, None], dtype=object)[classes])


def common_sets(labels: np.ndarray) -> pd.DataFrame:
    """What a run stores of its strata."""
    sizes = pd.Series(labels).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return pd.DataFrame({"set": sizes.index[: np.clip((sizes >= MIN_ROWS).sum(), 1, MOST_SETS)]})


@cached()
def strata_of(run: BaseRun) -> Strata:
    if not run.stage("evaluation").has_table("strata"):
        return Strata(run.classes)
    sets = pd.Index(run.stage("evaluation").table("strata")["set"])
    return Strata([*run.task.names(sets), OTHERS], sets)


@cached()
def stratified_rows(run: BaseRun) -> pd.DataFrame:
    """The run's `rows`, with each `label` and `prediction` as a position among the strata's names."""
    return strata_of(run).applied_to(run.rows)
