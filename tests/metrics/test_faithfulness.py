import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score

from secondguess import UserError, metrics
from secondguess.metrics.bootstrap import mean_intervals

tied_scores = st.integers(-3, 3)


def test_map_entropy_by_hand():
    assert metrics.map_entropy([0.5, 0.25, 0.25]) == pytest.approx(1.5 * np.log(2) / np.log(3))
    assert (metrics.map_entropy([2, 2]), metrics.map_entropy([0, 7, -1])) == (1, 0)
    assert np.isnan([metrics.map_entropy([1]), metrics.map_entropy([0, 0])]).all()


@given(st.lists(st.tuples(tied_scores, st.booleans()), min_size=1, max_size=12))
def test_plausibility_is_scikit_learns_average_precision(words):
    scores, marked = zip(*words, strict=True)
    expected = average_precision_score(marked, scores) if len(set(marked)) == 2 else np.nan
    assert metrics.plausibility(scores, marked) == pytest.approx(expected, nan_ok=True)


@given(st.lists(st.tuples(tied_scores, tied_scores), min_size=1, max_size=12))
def test_rank_agreement_is_scipys_spearman(words):
    first, second = zip(*words, strict=True)
    expected = stats.spearmanr(first, second).statistic if min(len(set(first)), len(set(second))) > 1 else np.nan
    assert metrics.rank_agreement(first, second) == pytest.approx(expected, nan_ok=True, abs=1e-12)


def test_maps_of_different_lengths_are_refused():
    with pytest.raises(UserError, match=r"\(2,\) and \(3,\)"):
        metrics.rank_agreement([1, 2], [1, 2, 3])


def test_a_means_interval_is_near_students_and_knows_groups_and_gaps():
    values = np.random.default_rng(0).normal(size=400)
    expected = [values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()]
    gaps = np.full(400, np.nan)
    assert mean_intervals(values[:, None], np.arange(400))[0] == pytest.approx(expected, abs=0.012)
    doubled = np.column_stack([np.append(values, values), np.append(values, gaps), np.append(gaps, gaps)])
    copies, half_missing, missing = mean_intervals(doubled, np.tile(np.arange(400), 2))
    assert copies == pytest.approx(expected, abs=0.012)
    assert half_missing == pytest.approx(copies)
    assert np.isnan(missing).all()
