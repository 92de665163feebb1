"""Whether some rows have more errors than their classes would give."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats


class Verdict(NamedTuple):
    """On rows that had no part in choosing the rule."""

    rows: int
    errors: int
    expected_rate: float
    p_value: float


def verdict_on(members: np.ndarray, wrong: np.ndarray, labels: np.ndarray, *, is_class: bool) -> Verdict:
    """A whole class is compared with the other classes."""
    if not members.any():
        return Verdict(0, 0, 0.0, 1.0)
    strata = np.zeros_like(labels) if is_class else labels
    counts = int(members.sum()), int((members & wrong).sum())
    return Verdict(
        *counts, expected_rate(members, ~members, wrong, labels, is_class=is_class), p_value(members, wrong, strata)
    )


def expected_rate(
    members: np.ndarray, others: np.ndarray, wrong: np.ndarray, labels: np.ndarray, *, is_class: bool
) -> float:
    """The members' error rate, were each wrong as often as the `others` of its class, or for a class as all of them."""
    return float(class_rates(np.zeros_like(labels) if is_class else labels, wrong, others)[members].mean())


def class_rates(labels: np.ndarray, wrong: np.ndarray, among: np.ndarray, prior_rows: float = 2.0) -> np.ndarray:
    """For each row, its class's error rate `among` some rows, drawn towards the overall rate where those are few."""
    size = labels.max() + 1
    rows, errors = np.bincount(labels, among, size), np.bincount(labels, wrong & among, size)
    overall = (errors.sum() + 0.5) / (rows.sum() + 1)
    return ((errors + prior_rows * overall) / (rows + prior_rows))[labels]


def log_likelihood_ratio(rows: np.ndarray, errors: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Of each set having an error rate of its own, against having the `expected` errors. It is 0 where it has fewer."""
    ratio = special.rel_entr(errors, expected) + special.rel_entr(rows - errors, np.maximum(rows - expected, 1e-9))
    return np.where(errors > expected, ratio, 0.0)


def with_the_rest(ratio: np.ndarray, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The ratio of some rows `among` more, counting too that the rest then have fewer errors than expected."""
    return ratio / (1 - np.minimum(rows / np.maximum(among, 1), 0.5))


def p_value(members: np.ndarray, wrong: np.ndarray, strata: np.ndarray) -> float:
    """The exact chance of so many errors among the members, were each stratum's errors dealt out at random."""
    rows, errors, drawn = (np.bincount(strata, weights).astype(int) for weights in (None, wrong, members))
    chances = np.ones(1)
    for stratum in np.flatnonzero(drawn):
        possible = np.arange(min(drawn[stratum], errors[stratum]) + 1)
        found = np.exp(stats.hypergeom.logpmf(possible, rows[stratum], errors[stratum], drawn[stratum]))
        chances = np.convolve(chances, found)
    return float(min(chances[int((members & wrong).sum()) :].sum(), 1.0))
