"""Thresholds that come with a guarantee: Learn-then-Test (Angelopoulos et al. 2021) with exact binomial tests.

The candidates share the allowed chance of a false promise, by weights that are fixed before any test row is seen.
They are tried from strict to lenient, and one that passes hands its share on to the next (the fallback procedure of
Wiens 2003). So the chance that any unsafe candidate passes is within the allowance, as with Bonferroni's
correction, and far less coverage is lost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from secondguess.errors import UserError
from secondguess.metrics.binomial import upper_bound

CANDIDATES = 100
FAVOURITE_SHARE = 0.75
"""Of the allowance, for the candidate that looks safest on dev."""


class Candidates(NamedTuple):
    thresholds: np.ndarray
    """Rising."""
    weights: np.ndarray
    """They add up to 1."""


class Bound(NamedTuple):
    """A rate that must be at most `limit`, with its `events` and `trials` under each candidate."""

    events: np.ndarray
    trials: np.ndarray
    limit: float
    floor: np.ndarray | None = None
    """Under each candidate, a rate that must be within the limit too. It can only make the test stricter."""

    def upper(self, levels: ArrayLike, at: int | slice = slice(None)) -> np.ndarray:
        found = upper_bound(self.events[at], self.trials[at], levels)
        return found if self.floor is None else np.maximum(found, self.floor[at])


def choose_candidates(uncertainty: ArrayLike, errors: ArrayLike) -> Candidates:
    """The percentiles of the dev rows' uncertainty. They do not depend on the risk that is asked for."""
    uncertainty = np.asarray(uncertainty, dtype=float)
    shares = np.arange(1, CANDIDATES + 1) / CANDIDATES
    thresholds = np.unique(np.quantile(uncertainty, shares, method="inverted_cdf"))
    accepted = counts_up_to(thresholds, uncertainty)
    wrong = counts_up_to(thresholds, uncertainty[np.asarray(errors, dtype=bool)])
    favourite = upper_bound(wrong, accepted, 0.05).argmin()
    # The rest goes mostly to the stricter ones, in case the favourite is too lenient.
    weights = 1 / np.maximum(accepted, accepted[favourite])
    weights *= (1 - FAVOURITE_SHARE) / weights.sum()
    weights[favourite] += FAVOURITE_SHARE
    return Candidates(thresholds, weights)


def counts_up_to(thresholds: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(uncertainty), thresholds, side="right")


def risk_bound(candidates: Candidates, uncertainty: np.ndarray, errors: np.ndarray, limit: float) -> Bound:
    """On the error rate among the accepted rows."""
    thresholds = candidates.thresholds
    return Bound(counts_up_to(thresholds, uncertainty[errors]), counts_up_to(thresholds, uncertainty), limit)


def last_certified(candidates: Candidates, bounds: Sequence[Bound], allowance: float) -> int | None:
    """The position of the most lenient candidate that keeps every bound.

    Several bounds need no further correction: a candidate is unsafe if it breaks one, and must pass the test of each.
    """
    found, level = None, 0.0
    for position, weight in enumerate(candidates.weights):
        level += allowance * weight
        if all(one.upper(level, position) <= one.limit for one in bounds):
            found = position
        else:
            level = 0.0
    return found


def lowest_limit(candidates: Candidates, bound: Bound, others: Sequence[Bound], allowance: float) -> float | None:
    """The lowest limit on `bound` at which some candidate passes, with the `others` as they are."""
    # The first candidate to pass has been handed nothing.
    levels = allowance * candidates.weights
    limits = bound.upper(levels)
    for other in others:
        limits[other.upper(levels) > other.limit] = 1.0
    return lowest if (lowest := float(limits.min(initial=1.0))) < 1 else None


def certified_threshold(
    dev_uncertainty: ArrayLike,
    dev_errors: ArrayLike,
    uncertainty: ArrayLike,
    errors: ArrayLike,
    *,
    risk: float,
    confidence: float = 0.95,
) -> float | None:
    """The highest threshold whose accepted rows have an error rate of at most `risk`, or None if none is certified.

    The dev rows propose, and the others, which must be independent and unused, certify.

    Parameters
    ----------
    dev_uncertainty : array
        The uncertainty of the rows that propose thresholds.
    dev_errors : array
        Whether each of those is wrong.
    uncertainty : array of shape (n,)
        Higher means less certain.
    errors : array of shape (n,)
        Whether each prediction is wrong.
    risk : float
        The highest error rate among accepted rows.
    confidence : float
        How sure the promise must be.

    Returns
    -------
    float or None

    Examples
    --------
    >>> certified_threshold([0.5], [0], [0.5] * 59, [0] * 59, risk=0.05)
    0.5
    >>> certified_threshold([0.5], [0], [0.5] * 58, [0] * 58, risk=0.05) is None
    True
    """
    if not (0 < risk < 1 and 0 < confidence < 1):
        raise UserError(f"risk and confidence must lie between 0 and 1, not {risk} and {confidence}.")
    candidates = choose_candidates(*_checked(dev_uncertainty, dev_errors))
    position = last_certified(
        candidates, [risk_bound(candidates, *_checked(uncertainty, errors), risk)], 1 - confidence
    )
    return None if position is None else float(candidates.thresholds[position])


def _checked(uncertainty: ArrayLike, errors: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    uncertainty, errors = np.asarray(uncertainty, dtype=float), np.asarray(errors)
    whole = uncertainty.ndim == 1 and uncertainty.shape == errors.shape and len(errors)
    if not whole or not np.isfinite(uncertainty).all() or not np.isin(errors, (0, 1)).all():
        raise UserError("Give equally many finite uncertainties and errors, at least one, with each error 1 or 0.")
    return uncertainty, errors.astype(bool)
