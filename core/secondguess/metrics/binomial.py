"""Exact statements about counts of errors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def upper_bound(events: ArrayLike, trials: ArrayLike, level: ArrayLike) -> np.ndarray:
    """The rate that an exact binomial test just rejects at `level` (Clopper and Pearson). 1 where there are no trials.

    >>> upper_bound(0, [58, 59], 0.05).round(4)
    array([0.0503, 0.0495])
    """
    events, trials = np.asarray(events, dtype=float), np.asarray(trials, dtype=float)
    others = np.where(events < trials, trials - events, 1.0)
    return np.where(events < trials, special.betainccinv(events + 1, others, level), 1.0)


def rate_interval(events: ArrayLike, trials: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The exact 95% interval. The counts may be fractions, as when rows are scaled down to their groups."""
    return 1 - upper_bound(np.subtract(trials, events), trials, 0.025), upper_bound(events, trials, 0.025)


def holm(p_values: ArrayLike) -> np.ndarray:
    """P-values corrected for how many there are, however they depend on each other (Holm 1979).

    >>> holm([0.04, 0.01, 0.03])
    array([0.06, 0.03, 0.06])
    """
    p_values = np.asarray(p_values, dtype=float)
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)
