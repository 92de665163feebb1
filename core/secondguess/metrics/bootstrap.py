"""Resampling rows, or whole groups of them."""

from collections.abc import Iterator

import numpy as np

RESAMPLES = 1000
CELLS_PER_CHUNK = 1_000_000

Interval = tuple[float, float]


def resample_counts(groups: np.ndarray, *, resamples: int = RESAMPLES, seed: int = 0) -> Iterator[np.ndarray]:
    """How often each row is drawn in each resample, in chunks shaped (some resamples, rows).

    Equal groups and seeds give equal resamples, so a difference between two statistics is paired.
    """
    distinct, group_of_row = np.unique(groups, return_inverse=True)
    per_chunk = max(CELLS_PER_CHUNK // len(groups), 1)
    for counts in resample_groups(len(distinct), resamples=resamples, seed=seed, per_chunk=per_chunk):
        yield counts[:, group_of_row].astype(np.float64)


def resample_groups(size: int, *, resamples: int, seed: int, per_chunk: int) -> Iterator[np.ndarray]:
    """The same for each of `size` groups. A byte holds a count, whose mean is 1, and keeps a line in the cache."""
    generator = np.random.default_rng(seed)
    for start in range(0, resamples, per_chunk):
        draws = (generator.integers(size, size=size) for _ in range(min(per_chunk, resamples - start)))
        yield np.stack([np.bincount(draw, minlength=size).astype(np.uint8) for draw in draws])


def mean_intervals(values: np.ndarray, groups: np.ndarray, *, seed: int = 0) -> np.ndarray:
    """For each column, a line of its mean and the ends of its interval. NaN counts as missing."""
    defined = np.isfinite(values)
    counts = np.concatenate([np.ones((1, len(values))), *resample_counts(groups, seed=seed)])
    with np.errstate(invalid="ignore"):
        means = counts @ np.where(defined, values, 0.0) / (counts @ defined)
    return np.array([(column[0], *percentile_interval(column[1:])) for column in means.T])


def percentile_interval(samples: np.ndarray) -> Interval:
    """The middle 95% of the resamples in which the statistic is defined; NaN where it never is."""
    defined = samples[np.isfinite(samples)]
    if len(defined) == 0:
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(low), float(high)
