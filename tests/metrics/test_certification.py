import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from benchmarks.gate import CURVES, simulate
from secondguess import UserError
from secondguess.metrics import certification, certified_threshold
from secondguess.metrics.binomial import rate_interval, upper_bound
from secondguess.metrics.slices import compare_slices


@pytest.mark.parametrize(("risk", "rows"), [(0.05, 59), (0.01, 299)])
def test_one_candidate_takes_the_known_number_of_rows(risk, rows):
    found = [certified_threshold([1], [0], np.ones(n), np.zeros(n), risk=risk) for n in (rows - 1, rows)]
    assert found == [None, 1]


@given(st.integers(0, 60), st.integers(1, 500))
@pytest.mark.slow
def test_bounds_equal_scipys(events, others):
    test = stats.binomtest(events, events + others)
    assert rate_interval(events, events + others) == pytest.approx(tuple(test.proportion_ci()), abs=1e-9)
    assert stats.binom.cdf(events, events + others, upper_bound(events, events + others, 0.01)) == pytest.approx(0.01)


def test_a_candidate_that_passes_hands_its_share_on():
    candidates = certification.Candidates(np.array([1.0, 2.0]), np.array([0.5, 0.5]))
    # 2 errors in 130 rows have a p-value of 0.039 at 5%, which half of the allowance would not take.
    handed, kept = (certification.Bound(np.array([first, 2]), np.array([100, 130]), 0.05) for first in (0, 2))
    assert certification.last_certified(candidates, [handed], 0.05) == 1
    assert certification.last_certified(candidates, [kept], 0.05) is None


@given(st.integers(0, 1000))
def test_the_lowest_limit_is_where_certification_begins(seed):
    generator = np.random.default_rng(seed)
    dev, test = generator.random(100).round(2), generator.random(300).round(2)
    candidates = certification.choose_candidates(dev, generator.random(100) < dev / 2)
    bound = certification.risk_bound(candidates, test, generator.random(300) < test / 2, 0.05)
    lowest = certification.lowest_limit(candidates, bound, [], 0.05)
    below, above = (bound._replace(limit=lowest + step) for step in (-1e-9, 1e-9))
    assert candidates.weights.sum() == pytest.approx(1)
    assert certification.last_certified(candidates, [below], 0.05) is None
    assert certification.last_certified(candidates, [above], 0.05) is not None


@pytest.mark.slow
def test_in_simulation_the_promise_holds_and_costs_little_coverage():
    broken, reach = simulate(CURVES["82% accurate, with confident errors"], trials=1000)
    assert broken <= 0.05
    assert reach >= 0.8
    assert simulate(CURVES["5.1% errors at any threshold"], trials=1000)[0] <= 0.05


def test_bad_input_is_named():
    with pytest.raises(UserError, match="between 0 and 1"):
        certified_threshold([1], [0], [1], [0], risk=5)
    with pytest.raises(UserError, match="finite"):
        certified_threshold([1], [0], [np.nan], [0], risk=0.1)


def slices_of(members, errors, groups=None):
    groups = np.arange(len(errors)) if groups is None else groups
    return compare_slices(sparse.csr_array(members), errors, groups, np.unique(groups, return_index=True)[1])


def test_a_slice_by_hand():
    errors = np.arange(100) < 20
    found = slices_of((np.arange(100) % 90 < 10)[:, None], errors).iloc[0]
    assert found[["rows", "errors", "error_rate", "excess_errors"]].tolist() == pytest.approx([20, 10, 0.5, 6])
    assert found["p_value"] == pytest.approx(stats.fisher_exact([[10, 10], [10, 70]], alternative="greater").pvalue)


@pytest.mark.slow
def test_noise_seldom_gives_a_weak_slice_though_rows_are_repeated():
    def has_weak(seed):
        generator, groups = np.random.default_rng(seed), np.repeat(np.arange(300), 4)
        members, errors = generator.random((300, 100)) < 0.1, generator.random(300) < 0.2
        return slices_of(members[groups], errors[groups], groups)["weak"].any()

    assert np.mean([has_weak(seed) for seed in range(100)]) <= 0.05
