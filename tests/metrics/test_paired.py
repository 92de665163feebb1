import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from secondguess.checks.lines import Line, judged
from secondguess.metrics.paired import sign_tests, swap_test, tallies


def one_set(losses, groups=None):
    groups = np.arange(len(losses)) if groups is None else groups
    return sign_tests(sparse.csc_array(np.ones((len(losses), 1))), np.array(losses, float), groups)[0]


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 4))
def test_it_is_the_binomial_mid_p_however_often_each_row_is_repeated(broken, fixed, copies):
    losses, changes = [1] * broken + [-1] * fixed + [0] * 3, broken + fixed
    found = one_set(np.repeat(losses, copies), np.repeat(np.arange(len(losses)), copies))
    expected = stats.binom.sf(broken, changes, 0.5) + stats.binom.pmf(broken, changes, 0.5) / 2
    assert found == pytest.approx((expected, 1 - expected, changes))


def test_the_swap_test_agrees_with_scipy():
    generator = np.random.default_rng(0)
    first = generator.normal(size=14)
    second = first + generator.normal(0.4, 1, 14)
    tables = (tallies(np.zeros(14, int), values, 1) for values in (first, second))
    exact = stats.permutation_test(
        (first, second),
        lambda a, b: b.sum() - a.sum(),
        permutation_type="samples",
        alternative="greater",
        n_resamples=np.inf,
    )
    assert swap_test(*tables, np.arange(14), lambda sums: sums[..., 0]).worse == pytest.approx(exact.pvalue, abs=0.015)


def test_twenty_classes_of_equal_models_seldom_fail():
    generator, labels, alarms = np.random.default_rng(0), np.repeat(np.arange(20), 200), []
    members = tallies(labels, np.ones(4000), 20).tocsc()
    for _ in range(600):
        before, after = generator.random((2, 4000)) < 0.12
        found = sign_tests(members, after - before.astype(float), np.arange(4000))
        accuracies = (1 - wrong.reshape(20, 200).mean(axis=1) for wrong in (before, after))
        lines = [Line("class", "", 200, *figures, list) for figures in zip(*accuracies, found, strict=True)]
        alarms.append(any(line.verdict == "worse" for line in judged(lines, tolerance=0, level=0.05)))
    assert 0.015 < np.mean(alarms) < 0.06
