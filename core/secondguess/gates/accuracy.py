"""Estimating accuracy without labels, from each row's chance of being wrong."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import optimize, special

from secondguess.estimators.combined import regress_errors
from secondguess.files.records import Record
from secondguess.metrics.binomial import rate_interval

RANKS = (np.arange(200) + 0.5) / 200
MOST_NOVELTY = 4.0
WORSE_BY_DRIFT, BETTER_BY_DRIFT = 0.5, 0.15
"""How far the truth may lie from the estimate, for each unit of drift."""


class Estimate(NamedTuple):
    accuracy: float
    low: float
    high: float


class ErrorModel(Record):
    """A logistic regression of errors on the rank of the `score`, on the `confidence` and on the `novelty`."""

    quantiles: list[float]
    weights: list[float]
    offsets: tuple[float, float]
    """For the deferred rows and for the accepted, so that it is right on average within each."""
    rows: tuple[float, float]
    """How many independent rows vouch for each offset."""

    @classmethod
    def fit(cls, rows: pd.DataFrame, independent: float) -> Self:
        """From those three columns, `accepted` and `wrong`. The share `independent` of the rows are no copies."""
        draft = cls(quantiles=np.quantile(rows["score"], RANKS).tolist(), weights=[], offsets=(0, 0), rows=(0, 0))
        inputs = draft._inputs(rows)
        spreads = inputs.std(axis=0).clip(1e-6)
        weights = regress_errors((inputs - inputs.mean(axis=0)) / spreads, rows["wrong"].to_numpy())[1] / spreads
        return draft.model_copy(update={"weights": weights.tolist()}).anchored(rows, independent)

    def anchored(self, rows: pd.DataFrame, independent: float) -> Self:
        """With the offsets that these labelled rows call for."""
        log_odds, wrong, accepted = self._inputs(rows) @ self.weights, rows["wrong"].to_numpy(), rows["accepted"]
        sides = [side if side.any() else ~side for side in (~accepted.to_numpy(), accepted.to_numpy())]
        offsets = tuple(_offset(log_odds[side], wrong[side]) for side in sides)
        return self.model_copy(
            update={"offsets": offsets, "rows": tuple(independent * int(one.sum()) for one in sides)}
        )

    def chances(self, rows: pd.DataFrame) -> np.ndarray:
        """Of each being wrong."""
        return special.expit(self._inputs(rows) @ self.weights + np.take(self.offsets, rows["accepted"].astype(int)))

    def _inputs(self, rows: pd.DataFrame) -> np.ndarray:
        distinct, places = np.unique(self.quantiles, return_inverse=True)
        ranks = np.interp(rows["score"], distinct, np.bincount(places, RANKS) / np.bincount(places))
        doubt = special.logit((1 - rows["confidence"]).clip(1e-6, 1 - 1e-6))
        return np.column_stack([special.logit(ranks), doubt, rows["novelty"].clip(upper=MOST_NOVELTY)])


def estimate(expected_errors: float, rows: int, reference_rows: float, drift: float) -> Estimate | None:
    """The 95% interval allows for the noise of both samples, and widens with the `drift`, from 0 to 1."""
    if not rows:
        return None
    error, trials = float(expected_errors) / rows, 1 / (1 / rows + 1 / max(reference_rows, 1))
    least, most = map(float, rate_interval(error * trials, trials))
    worse, better = np.hypot(most - error, WORSE_BY_DRIFT * drift), np.hypot(error - least, BETTER_BY_DRIFT * drift)
    return Estimate(1 - error, max(1 - error - float(worse), 0.0), min(1 - error + float(better), 1.0))


def _offset(log_odds: np.ndarray, wrong: np.ndarray) -> float:
    rate = (wrong.sum() + 0.5) / (len(wrong) + 1)
    reach = np.abs(log_odds).max() + 30
    return float(optimize.brentq(lambda offset: special.expit(log_odds + offset).mean() - rate, -reach, reach))
