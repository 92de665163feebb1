"""Tests of two models on the same rows. If the two are equally good, swapping their answers changes nothing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

BLOCKS, SWAPS = 1000, 4000


class Evidence(NamedTuple):
    """One-sided p-values for the second model being `worse` and `better`, from so many independent `changes`."""

    worse: float
    better: float
    changes: float


def sign_tests(members: sparse.csc_array, losses: np.ndarray, groups: np.ndarray) -> list[Evidence]:
    """McNemar's mid-p test for each set of rows. `losses` are 1 where a row broke, and -1 where it was fixed.

    A group's rows move together, so each group counts once, weighted by its net loss. `members` is (rows, sets).

    >>> sign_tests(sparse.csc_array(np.ones((4, 1))), np.ones(4), np.arange(4))[0].worse
    0.03125
    """
    net = _by_group(groups, losses) @ members
    moved, squares = abs(net).sum(axis=0), net.power(2).sum(axis=0)
    changes = moved**2 / squares.clip(1)
    lost = changes * (1 + net.sum(axis=0) / moved.clip(1)) / 2
    worse = (_at_least(lost, changes) + _at_least(lost + 1, changes)) / 2
    better = (_at_least(changes - lost, changes) + _at_least(changes - lost + 1, changes)) / 2
    return list(map(Evidence, worse.tolist(), better.tolist(), changes.tolist()))


def swap_test(
    first: sparse.csr_array, second: sparse.csr_array, groups: np.ndarray, loss: Callable[[np.ndarray], np.ndarray]
) -> Evidence:
    """A seeded permutation test of any `loss` of the column sums, which it is given along its last axis.

    Groups are swapped in at most `BLOCKS` random blocks, which bounds the work and keeps the test exact.
    """
    generator, groups = np.random.default_rng(0), np.unique(groups, return_inverse=True)[1]
    blocks = _by_group(generator.permutation(groups.max() + 1)[groups] % BLOCKS, np.ones(len(groups)))
    gaps, middle = (blocks @ (second - first)).toarray() / 2, (first + second).sum(axis=0) / 2
    moves = np.vstack([np.ones(len(gaps)), generator.choice([-1.0, 1.0], (SWAPS, len(gaps)))]) @ gaps
    losses = (loss(middle + moves) - loss(middle - moves)).round(9)
    return Evidence(float((losses >= losses[0]).mean()), float((losses <= losses[0]).mean()), gaps.any(axis=1).sum())


def tallies(columns: np.ndarray, values: np.ndarray, width: int) -> sparse.csr_array:
    """A line for each row, which has its value in its column."""
    return sparse.csr_array((values.astype(float), (np.arange(len(columns)), columns)), shape=(len(columns), width))


def _by_group(groups: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    distinct, places = np.unique(groups, return_inverse=True)
    return tallies(places, values, len(distinct)).T.tocsr()


def _at_least(heads: np.ndarray, tosses: np.ndarray) -> np.ndarray:
    """For a fair coin. The counts may be fractions."""
    return special.betainc(heads.clip(0), (tosses - heads + 1).clip(0), 0.5)
