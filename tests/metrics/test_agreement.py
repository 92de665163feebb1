import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.intervals import SCENARIOS, coverage
from secondguess import UserError, metrics
from secondguess.metrics.agreement import why_alpha_is_undefined
from secondguess.metrics.crossed import raters_mean

_ = np.nan
# The worked example of Krippendorff (2011), Computing Krippendorff's Alpha-Reliability.
OBSERVERS = [
    [1, 2, 3, 3, 2, 1, 4, 1, 2, _, _, _],
    [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, _, 3],
    [_, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, _],
    [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, _],
]


@pytest.mark.parametrize(
    ("level", "published"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849), ("ratio", 0.797)]
)
def test_alpha_equals_the_published_example(level, published):
    assert metrics.krippendorff_alpha(OBSERVERS, level=level) == pytest.approx(published, abs=5e-4)


@given(st.permutations(range(4)), st.permutations(range(12)))
def test_ordinal_alpha_knows_only_the_order_of_the_values(raters, items):
    moved = np.exp(np.array(OBSERVERS)[raters][:, items])
    assert metrics.krippendorff_alpha(moved) == pytest.approx(metrics.krippendorff_alpha(OBSERVERS))


@pytest.mark.parametrize(
    ("ratings", "reason"),
    [
        ([[1, 2, 3]], "two raters"),
        ([[1, 2], [_, _]], "two raters"),
        (np.empty((0, 0)), "two raters"),
        ([[1, 2, _, _], [_, _, 3, 4]], "in common"),
        ([[4, 4, 1], [4, 4, _]], "the same"),
    ],
)
def test_undefined_agreement_has_a_reason(ratings, reason):
    assert np.isnan(metrics.krippendorff_alpha(ratings))
    assert reason in why_alpha_is_undefined(ratings)


@pytest.mark.parametrize(("ratings", "level"), [([1, 2], "ordinal"), ([[1], [1, 2]], "ordinal"), (OBSERVERS, "rank")])
def test_bad_ratings_are_refused(ratings, level):
    with pytest.raises(UserError):
        metrics.krippendorff_alpha(ratings, level)


def test_the_crossed_interval_equals_its_mean_squares_by_hand():
    generator = np.random.default_rng(0)
    values = generator.normal(size=(4, 1)) + generator.normal(size=9) + generator.normal(size=(4, 9)) / 2
    of_raters, of_texts = 9 * values.mean(axis=1).var(ddof=1), 4 * values.mean(axis=0).var(ddof=1)
    residual = (((values - values.mean()) ** 2).sum() - 3 * of_raters - 8 * of_texts) / 24
    reach = np.sqrt((stats.t.ppf(0.975, 3) ** 2 * of_raters + stats.t.ppf(0.975, 8) ** 2 * (of_texts - residual)) / 36)
    assert metrics.crossed_mean(values)[:5] == pytest.approx(
        (values.mean(), values.mean() - reach, values.mean() + reach, 4, 9)
    )
    assert raters_mean(values[0])[1:3] == pytest.approx(stats.ttest_1samp(values[0], 0).confidence_interval())


@pytest.mark.parametrize("raters", [3, 5])
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.slow
def test_the_crossed_interval_covers(raters, scenario):
    found = coverage(raters, SCENARIOS[scenario], trials=1000)
    assert min(found.mean, found.difference) >= 0.93


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.eye(2, 9), "3 raters"),
        (np.eye(9, 4), "5 texts"),
        (np.ones((3, 9)), "do not vary"),
        (np.full((3, 9), _), "3 raters"),
    ],
)
def test_too_little_data_gives_no_interval(values, reason):
    found = metrics.crossed_mean(values)
    assert np.isnan([found.low, found.high]).all()
    assert reason in found.why_no_interval


def test_a_rater_who_has_hardly_begun_counts_and_widens_the_interval():
    values = np.random.default_rng(0).integers(3, 6, size=(3, 8)).astype(float)
    without, found = metrics.crossed_mean(values), metrics.crossed_mean(np.vstack([values, [1, *[_] * 7]]))
    assert found.mean == pytest.approx((3 * values.mean() + 1) / 4)
    assert found.low < without.low < without.high < found.high
