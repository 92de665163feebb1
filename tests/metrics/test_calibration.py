import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from secondguess import metrics


def calibrated(rows=4000, classes=3):
    generator = np.random.default_rng(0)
    logits = 2 * generator.normal(size=(rows, classes))
    return logits, (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)


def test_ece_closes_the_last_bin_at_one():
    assert metrics.ece([0.95, 1.0], [1, 0], bins=10) == pytest.approx(0.475)
    assert metrics.reliability_table([0.0, 0.95, 1.0], [0, 1, 0], bins=10)["bin"].tolist() == [0, 9]


@pytest.mark.parametrize(("binning", "strategy"), [("width", "uniform"), ("mass", "quantile")])
def test_bins_equal_scikit_learns(binning, strategy):
    logits, labels = calibrated()
    confidence, correct = softmax(logits, axis=1).max(axis=1), logits.argmax(axis=1) == labels
    accuracy, mean = calibration_curve(correct, confidence, n_bins=10, strategy=strategy)
    table = metrics.reliability_table(confidence, correct, bins=10, binning=binning)
    np.testing.assert_allclose(table[["accuracy", "confidence"]].T, [accuracy, mean])


def test_bin_intervals_are_wilsons():
    line = metrics.reliability_table([0.7] * 20, [1] * 13 + [0] * 7).iloc[0]
    expected = binomtest(13, 20).proportion_ci(method="wilson")
    assert (line["accuracy_low"], line["accuracy_high"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("classes", [2, 5])
def test_brier_and_nll_equal_scikit_learns(classes):
    logits, labels = calibrated(classes=classes)
    p = softmax(logits, axis=1)
    assert metrics.brier(p, labels) == pytest.approx(sk.brier_score_loss(labels, p, scale_by_half=False))
    assert metrics.nll(logits, labels) == pytest.approx(sk.log_loss(labels, p))


def test_certain_and_wrong_is_finite():
    found = metrics.calibration_metrics([[0.0, -np.inf]], [1])
    assert np.isfinite(list(found.values())).all()
    assert (found["ece"], found["brier"]) == (1, 2)


def test_temperature_undoes_overconfidence_and_is_bounded():
    logits, labels = calibrated()
    assert metrics.fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)
    assert metrics.fit_temperature(logits, logits.argmax(axis=1)) == pytest.approx(0.05, rel=1e-3)
    assert metrics.fit_temperature(logits, logits.argmin(axis=1)) == pytest.approx(20, rel=1e-3)


def test_noise_floor_equals_the_binomials_mean_deviation():
    # 100 fair coins miss one half by 0.0398 on average.
    assert metrics.ece_noise_floor([0.5] * 100, trials=4000) == pytest.approx(0.0398, rel=0.04)
