import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from secondguess import NotEnoughDataError, UserError
from secondguess.arrays import is_tensor, to_numpy
from secondguess.estimators import ESTIMATORS, SUE, Mahalanobis, Outputs, probe
from secondguess.estimators.cross_fitting import cross_fit, score_parts
from secondguess.estimators.sue import pointwise_mutual_information


def clustered(rows=600, seed=0):
    """Outputs from six clusters. Only the last is often wrong, and the logits do not show it."""
    centres = np.random.default_rng(99).normal(size=(6, 32))
    generator = np.random.default_rng(seed)
    cluster = generator.integers(6, size=rows)
    logits = generator.normal(size=(rows, 3))
    wrong = generator.random(rows) < np.where(cluster == 5, 0.8, 0.03)
    outputs = Outputs(
        logits,
        centres[cluster] + 0.3 * generator.normal(size=(rows, 32)),
        logits[:, None] + generator.normal(size=(rows, 4, 3)),
    )
    return outputs, (logits.argmax(axis=1) + wrong) % 3, wrong


def scores(key, outputs):
    return ESTIMATORS[key]().score(outputs)


def test_probability_scores_equal_their_definitions():
    outputs, _, _ = clustered(50)
    p, samples = softmax(outputs.logits, axis=-1), softmax(outputs.dropout_logits, axis=-1)
    mean = samples.mean(axis=1)
    expected = {
        "sr": 1 - p.max(axis=1),
        "entropy": entropy(p, axis=1),
        "mc_smp": 1 - mean.max(axis=1),
        "mc_pv": ((samples - mean[:, None]) ** 2).mean(axis=(1, 2)),
        "mc_bald": entropy(mean, axis=1) - entropy(samples, axis=2).mean(axis=1),
    }
    for key, values in expected.items():
        np.testing.assert_allclose(scores(key, outputs), values, atol=1e-12, err_msg=key)


@pytest.mark.parametrize("key", ["sr", "entropy", "mc_smp"])
def test_saturated_predictions_stay_in_order(key):
    logits = np.array([[0, 20], [0, 40], [0, 60], [0, 200]], dtype=np.float32)
    assert (np.diff(scores(key, Outputs(logits, dropout_logits=logits[:, None]))) < 0).all()


@pytest.mark.parametrize("key", ["sr", "entropy", "mc_smp", "mc_pv", "mc_bald"])
def test_a_probability_of_exactly_zero_is_fine(key):
    logits = np.array([[0.0, -np.inf]])
    assert scores(key, Outputs(logits, dropout_logits=np.stack([logits] * 2, 1))) == pytest.approx([0])


@pytest.mark.parametrize("key", ["md", "md_pp"])
def test_mahalanobis_equals_scikit_learn_and_scipy(key):
    (train, labels, _), (test, _, _) = clustered(200), clustered(40, seed=1)
    fitted, new = train.embeddings, test.embeddings
    if key == "md_pp":
        fitted, new = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (fitted, new))
    means = np.stack([fitted[labels == label].mean(axis=0) for label in range(3)])
    precision = LedoitWolf(assume_centered=True).fit(fitted - means[labels]).precision_
    expected = cdist(new, means, "mahalanobis", VI=precision).min(axis=1) ** 2
    np.testing.assert_allclose(ESTIMATORS[key]().fit(train, labels).score(test), expected, rtol=1e-8)


def test_mahalanobis_copes_with_30_rows_of_width_768():
    points = np.random.default_rng(0).normal(size=(41, 768))
    points[-1] *= 5
    points -= points.mean(axis=1, keepdims=True)
    outputs = Outputs(np.zeros((41, 2)), points)
    found = Mahalanobis().fit(outputs.take(np.arange(30)), np.arange(30) % 2).score(outputs)
    assert np.isfinite(found).all()
    assert found.min() >= 0
    assert found.argmax() == 40


@pytest.mark.parametrize("key", ESTIMATORS)
def test_every_device_gives_the_same_scores(key, place):
    (train, labels, _), (test, _, _) = clustered(300), clustered(60, seed=1)
    expected = ESTIMATORS[key]().fit(train, labels).score(test)
    found = ESTIMATORS[key]().fit(train.apply(place), labels).score(test.apply(place))
    assert is_tensor(found) == is_tensor(place(expected))
    np.testing.assert_allclose(to_numpy(found), expected, rtol=1e-6, atol=1e-9)


def test_pmi_by_hand():
    # A quarter of all counts are errors, so each atom gains 0.25 of an error and 0.75 of a correct row.
    pmi = pointwise_mutual_information(np.array([[0, 6], [2, 0], [0, 0]]))
    np.testing.assert_allclose(pmi[:, 1], np.log([6.75 / 7 / 0.75, 0.75 / 3 / 0.75, 1]), atol=1e-12)


def test_sue_finds_errors_that_the_logits_hide():
    (train, labels, _), (test, _, wrong) = clustered(1000), clustered(600, seed=1)
    assert roc_auc_score(wrong, scores("sr", test)) < 0.6
    assert roc_auc_score(wrong, SUE().fit(train, labels).score(test)) > 0.85


def test_sue_cuts_its_atoms_to_two_thirds_of_the_rows():
    outputs, labels, _ = clustered(300)
    assert 25 <= len(SUE().fit(outputs, labels).dictionary_) <= 40


def test_cross_fitted_terms_add_up_to_the_scores():
    outputs, labels, _ = clustered()
    groups = np.arange(len(labels)) // 2
    parts = list(cross_fit(SUE().fit(outputs, labels, groups), outputs, labels, groups, seed=0))
    found, terms = score_parts(parts, outputs, np.asarray)
    assert len(parts) == 5
    assert all(len(np.unique(groups[rows])) * 2 == len(rows) for _, rows in parts)
    np.testing.assert_allclose(np.bincount(terms.row, terms.contribution), found, atol=1e-12)


@pytest.mark.parametrize("key", ["md", "sue", "class_rate", "knn", "combined"])
def test_cross_fitting_hides_a_folds_own_labels(key):
    outputs, labels, _ = clustered()

    def first_fold(labels):
        fitted = ESTIMATORS[key]().fit(outputs, labels)
        held_out, rows = next(cross_fit(fitted, outputs, labels, np.arange(len(labels)), seed=0))
        return rows, held_out.score(outputs.take(rows)), fitted.score(outputs.take(rows))

    rows, held_out, in_sample = first_fold(labels)
    # The rows that teach SUE's one dictionary serve every fold, so only the counted ones are changed.
    changed = np.intersect1d(rows, SUE().fit(outputs, labels)._counted)
    labels[changed] = (labels[changed] + 1) % 3
    _, held_out_after, in_sample_after = first_fold(labels)
    np.testing.assert_allclose(held_out_after, held_out)
    assert not np.allclose(in_sample_after, in_sample)


def test_sue_says_when_its_codes_are_empty():
    generator = np.random.default_rng(0)
    outputs = Outputs(generator.normal(size=(200, 2)), generator.normal(size=(200, 768)))
    labels = generator.integers(2, size=200)
    assert "--sue-norm l2" in SUE(norm="l1").fit(outputs, labels).warnings()[0]
    assert SUE().fit(outputs, labels).warnings() == []


def test_too_little_data_is_named():
    outputs, labels, _ = clustered()
    with pytest.raises(NotEnoughDataError, match="5 errors"):
        SUE().fit(outputs, outputs.logits.argmax(axis=1))
    with pytest.raises(NotEnoughDataError, match="10 rows"):
        Mahalanobis().fit(outputs.take(np.arange(4)), labels[:4])


def test_missing_and_misshapen_inputs_are_named():
    with pytest.raises(UserError, match="needs dropout_logits"):
        scores("mc_pv", Outputs(np.zeros((2, 2))))
    with pytest.raises(UserError, match="embeddings must have"):
        Outputs(np.zeros((2, 2)), np.zeros((3, 4)))


@pytest.mark.parametrize("width", [20, 90, 400])
def test_distances_and_the_probe_equal_scikit_learns_with_more_columns_than_rows_too(width, place):
    generator, labels = np.random.default_rng(0), np.arange(40) % 2
    points = generator.normal(size=(60, 5)) @ generator.normal(size=(5, width)) + generator.normal(size=(60, width))
    outputs = Outputs(place(points[:, :2]), place(points))
    means = np.array([points[:40][labels == label].mean(axis=0) for label in (0, 1)])
    shrunk = LedoitWolf(assume_centered=True).fit(points[:40] - means[labels])
    fitted = Mahalanobis().fit(outputs.take(np.arange(40)), labels)
    expected = np.min([shrunk.mahalanobis(points - mean) for mean in means], axis=0)
    for estimator in (fitted, Mahalanobis().restore(fitted.saved())):
        np.testing.assert_allclose(to_numpy(estimator.score(outputs)), expected, rtol=1e-8)
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    ridge = Ridge(probe.RIDGE * units[:40].var(axis=0).sum()).fit(units[:40], np.eye(2)[labels])
    found = probe.Probe().fit(outputs.take(np.arange(40)), labels).class_scores(outputs)
    np.testing.assert_allclose(to_numpy(found), ridge.predict(units), atol=1e-9)
