"""A mean of ratings whose raters and texts are both samples."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from secondguess.errors import UserError

MIN_RATERS = 3
MIN_TEXTS = 5
NO_SPREAD = "the values do not vary at all"


class Estimate(NamedTuple):
    """A mean with its 95% interval, whose ends are NaN where there is a reason `why_no_interval`."""

    mean: float
    low: float
    high: float
    raters: int
    texts: int
    why_no_interval: str | None = None


def crossed_mean(values: ArrayLike) -> Estimate:
    """The mean of the raters' means, from values shaped (raters, texts) with NaN where one is missing.

    The interval allows for other raters and other texts. Each of the two parts of the variance gets its own quantile
    of Student's t, since pooling their degrees of freedom covers too seldom with three raters. Every rater
    with a value counts.

    Parameters
    ----------
    values : array of shape (raters, texts)
        NaN stands where one is missing.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> crossed_mean([[1, 2, 3], [3, 4, 5]]).why_no_interval
    'it takes 3 raters with 5 texts each'
    """
    values = np.asarray(values, dtype=np.float64)
    if values.ndim != 2:
        raise UserError(f"Expected values shaped (raters, texts), not {values.shape}.")
    answered = np.isfinite(values).sum(axis=1)
    enough = (answered >= MIN_TEXTS).sum() >= MIN_RATERS
    values = values[answered > 0]
    values = values[:, np.isfinite(values).any(axis=0)]
    raters, texts = values.shape
    means = np.nanmean(values, axis=1) if raters else np.array([np.nan])
    mean = float(means.mean())
    if not enough or np.nanmin(values) == np.nanmax(values):
        reason = NO_SPREAD if enough else f"it takes {MIN_RATERS} raters with {MIN_TEXTS} texts each"
        return Estimate(mean, np.nan, np.nan, raters, texts, reason)

    seen = np.isfinite(values)
    weights = seen / seen.sum(axis=1, keepdims=True) / raters
    of_text = max(_covariance_between_raters(values), 0.0)
    # Raters' means may be equal by chance, but are no surer than their own answers make them.
    noise = max(np.nanvar(values[seen.sum(axis=1) > 1], axis=1, ddof=1).mean() - of_text, 0.0) * (weights**2).sum()
    raters_part = max(_quantile(raters) ** 2 * means.var(ddof=1) / raters, _quantile(texts) ** 2 * noise)
    reach = float(np.sqrt(raters_part + _quantile(texts) ** 2 * of_text * (weights.sum(axis=0) ** 2).sum()))
    return Estimate(mean, mean - reach, mean + reach, raters, texts)


def raters_mean(values: ArrayLike, *, comparisons: int = 1) -> Estimate:
    """One rater's mean, with Student's interval over texts, widened by Bonferroni's rule for so many `comparisons`."""
    values = np.asarray(values, dtype=np.float64)
    values = values[np.isfinite(values)]
    mean, texts = float(values.mean()) if len(values) else np.nan, len(values)
    if texts < MIN_TEXTS or np.ptp(values) == 0:
        return Estimate(
            mean, np.nan, np.nan, 1, texts, f"it takes {MIN_TEXTS} texts" if texts < MIN_TEXTS else NO_SPREAD
        )
    reach = _quantile(texts, comparisons) * float(values.std(ddof=1) / np.sqrt(texts))
    return Estimate(mean, mean - reach, mean + reach, 1, texts)


def _covariance_between_raters(values: np.ndarray) -> float:
    """It is the variance that comes from the texts, since nothing else links two raters' answers."""
    seen, filled = np.isfinite(values).astype(np.float64), np.nan_to_num(values)
    shared, sums = seen @ seen.T, filled @ seen.T
    pairs = tuple(np.array(list(combinations(range(len(values)), 2))).T)
    products = (filled @ filled.T - sums * sums.T / np.maximum(shared, 1))[pairs]
    freedom = np.maximum(shared - 1, 0)[pairs].sum()
    return float(products.sum() / freedom) if freedom else 0.0


def _quantile(sample: int, comparisons: int = 1) -> float:
    return float(stdtrit(sample - 1, 1 - 0.025 / comparisons))
