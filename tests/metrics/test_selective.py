import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from secondguess import UserError, metrics
from secondguess.metrics import selective
from secondguess.metrics.bootstrap import resample_counts

tied_rows = st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=40)


def plain_risks(uncertainty, errors):
    """The definition, written out with no shortcuts."""
    shared = [errors[uncertainty == value].mean() for value in np.sort(uncertainty)]
    return np.cumsum(shared) / np.arange(1, len(errors) + 1)


def noisy(rows=300, seed=0):
    generator = np.random.default_rng(seed)
    errors = generator.random(rows) < 0.2
    return (errors + generator.normal(size=rows)).round(1), errors


def test_worked_example():
    arguments = [0.1, 0.2, 0.3, 0.4], [0, 1, 0, 0]
    assert metrics.aurc(*arguments) == pytest.approx(0.27083, abs=1e-5)
    assert metrics.e_aurc(*arguments) == pytest.approx(0.20833, abs=1e-5)
    assert metrics.augrc(*arguments) == pytest.approx(0.15625)


def test_tied_rows_share_their_errors():
    assert metrics.aurc(np.zeros(100), np.arange(100) < 10) == pytest.approx(0.1)


@given(tied_rows, st.randoms(use_true_random=False))
@pytest.mark.slow
def test_areas_follow_their_definitions_in_any_row_order(rows, random):
    uncertainty, errors = map(np.array, zip(*rows, strict=True))
    risks = plain_risks(uncertainty, errors)
    oracle = plain_risks(errors.astype(float), errors).mean()
    coverage = np.arange(len(rows) + 1) / len(rows)
    shuffled = tuple(zip(*random.sample(rows, len(rows)), strict=True))
    np.testing.assert_allclose(metrics.risk_coverage_curve(*shuffled)["risk"], risks, atol=1e-12)
    assert metrics.aurc(*shuffled) == pytest.approx(risks.mean())
    assert metrics.e_aurc(*shuffled) == pytest.approx(risks.mean() - oracle)
    assert metrics.augrc(*shuffled) == pytest.approx(np.trapezoid([0, *risks] * coverage, coverage))


def test_auroc_equals_scikit_learns():
    uncertainty, errors = noisy()
    assert metrics.error_auroc(uncertainty, errors) == pytest.approx(roc_auc_score(errors, uncertainty))


def test_without_errors_only_auroc_is_undefined():
    found = metrics.selective_metrics([0.1, 0.2, 0.3], [0, 0, 0])
    assert found["aurc"] == found["e_aurc"] == found["augrc"] == 0
    assert np.isnan([found["auroc"], *found["auroc_interval"]]).all()


@pytest.mark.slow
def test_intervals_equal_a_plain_bootstrap(place):
    (uncertainty, errors), (baseline, _) = noisy(), noisy(seed=1)
    groups = np.arange(300) // 3
    draws = [np.repeat(np.arange(300), c.astype(int)) for c in next(resample_counts(groups, resamples=60))]
    ours, theirs = (np.array([plain_risks(u[d], errors[d]).mean() for d in draws]) for u in (uncertainty, baseline))
    found = metrics.selective_metrics(place(uncertainty), errors, groups=groups, baseline=baseline, resamples=60)
    assert found["aurc_interval"] == pytest.approx(np.quantile(ours, [0.025, 0.975]))
    assert found["e_aurc_difference_interval"] == pytest.approx(np.quantile(ours - theirs, [0.025, 0.975]))


def test_copies_of_a_row_do_not_narrow_the_interval_when_grouped():
    uncertainty, errors = noisy()
    copies = np.repeat(np.arange(300), 9)
    single = np.ptp(metrics.selective_metrics(uncertainty, errors)["augrc_interval"])
    grouped = metrics.selective_metrics(uncertainty[copies], errors[copies], groups=copies)
    ungrouped = metrics.selective_metrics(uncertainty[copies], errors[copies])
    assert np.ptp(grouped["augrc_interval"]) == pytest.approx(single)
    assert np.ptp(ungrouped["augrc_interval"]) < single / 2


def test_a_thinned_curve_lies_on_the_whole_one(place):
    uncertainty, errors = noisy()
    curve = metrics.risk_coverage_curve(place(uncertainty), errors, max_points=20)
    accepted = (curve["coverage"] * 300).round().astype(int)
    assert (len(curve), accepted.min(), accepted.max()) == (20, 1, 300)
    np.testing.assert_allclose(curve["risk"], plain_risks(uncertainty, errors)[accepted - 1], atol=1e-12)


@given(tied_rows, st.floats(0, 1))
def test_an_operating_point_is_what_its_threshold_gives(rows, coverage):
    uncertainty, errors = map(np.array, zip(*rows, strict=True))
    point = metrics.operating_point(uncertainty, errors, coverage=coverage)
    accepted = uncertainty <= point.threshold
    assert point[1:] == (accepted.sum(), (~accepted).sum(), errors[accepted].sum(), errors[~accepted].sum())
    assert point.accepted <= coverage * len(rows) + 1e-6
    if not accepted.all():
        assert (uncertainty <= uncertainty[~accepted].min()).mean() > coverage


@pytest.mark.parametrize(("uncertainty", "errors"), [([], []), ([1], [0, 1]), ([np.nan], [0]), ([1], [2])])
def test_bad_arrays_are_refused(uncertainty, errors):
    with pytest.raises(UserError):
        metrics.aurc(uncertainty, errors)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("error_rate", [0.0, 0.002, 0.3])
def test_the_compiled_bootstrap_gives_what_the_general_one_does(monkeypatch, grouped, error_rate):
    generator = np.random.default_rng(0)
    errors = generator.random(1200) < error_rate
    scores = [errors + generator.normal(size=1200), generator.integers(7, size=1200) + errors, np.zeros(1200)]
    options = {"groups": generator.zipf(1.5, 1200) % 500 if grouped else None, "baseline": scores[0], "resamples": 60}
    compiled = selective.compare_rankings(scores, errors, **options)
    monkeypatch.setattr(selective, "COMPILED_FROM_ROWS", 10**9)
    for values, found in zip(scores, compiled, strict=True):
        for name, expected in selective.selective_metrics(values, errors, **options).items():
            np.testing.assert_allclose(found[name], expected, atol=1e-12)
