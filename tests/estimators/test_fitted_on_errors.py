import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

from secondguess.analysis.recommendation import recommend
from secondguess.arrays import softmax
from secondguess.estimators import ESTIMATORS, ClassRate, Combined, NearestNeighbours, Outputs
from secondguess.estimators.label_doubt import doubt_labels
from secondguess.estimators.probe import Probe
from tests.estimators.test_estimators import clustered, scores


def test_class_rate_by_hand():
    logits = np.eye(3)
    fitted = ClassRate().fit(Outputs(logits[[0, 0, 0, 0, 1]]), [0, 0, 0, 2, 1])
    assert fitted.score(Outputs(logits)).tolist() == [0.25, 0, 0.2]


@pytest.mark.parametrize(("rows", "spread"), [(400, 1), (30, 1), (400, 1e-4)])
def test_knn_equals_scikit_learn_even_on_nearly_parallel_rows(rows, spread):
    (train, labels, _), (test, _, _) = clustered(rows), clustered(80, seed=1)
    train, test = (Outputs(part.logits, 1 + spread * part.embeddings) for part in (train, test))
    search = NearestNeighbors(n_neighbors=min(50, rows), metric="cosine").fit(train.embeddings)
    expected = (labels[search.kneighbors(test.embeddings)[1]] != test.logits.argmax(axis=1)[:, None]).mean(axis=1)
    np.testing.assert_array_equal(NearestNeighbours().fit(train, labels).score(test), expected)


def test_the_probe_equals_scikit_learns_ridge():
    outputs, labels, _ = clustered(100)
    points = outputs.embeddings / np.linalg.norm(outputs.embeddings, axis=1, keepdims=True)
    expected = Ridge(alpha=10 * points.var(axis=0).sum()).fit(points, np.eye(3)[labels]).predict(points)
    np.testing.assert_allclose(Probe().fit(outputs, labels).class_scores(outputs), expected, atol=1e-10)


def test_combined_finds_errors_that_the_logits_hide_and_gives_their_chance():
    (train, labels, _), (test, _, wrong) = clustered(1000), clustered(1000, seed=1)
    found = Combined().fit(train, labels).score(test)
    assert roc_auc_score(wrong, found) > 0.85
    assert found.mean() == pytest.approx(wrong.mean(), abs=0.03)


def test_combined_is_not_fooled_by_inputs_that_could_remember_their_rows():
    generator = np.random.default_rng(0)
    outputs = Outputs(2 * generator.normal(size=(2300, 2)), generator.normal(size=(2300, 200)))
    labels = (generator.random(2300) < softmax(outputs.logits)[:, 1]).astype(int)
    wrong, new = (outputs.logits.argmax(axis=1) != labels)[300:], outputs.take(np.arange(300, 2300))
    found = Combined().fit(outputs.take(np.arange(300)), labels[:300]).score(new)
    assert roc_auc_score(wrong, found) > roc_auc_score(wrong, scores("sr", new)) - 0.01


def test_with_no_errors_combined_ranks_as_sr():
    outputs, _, _ = clustered(100)
    found = Combined().fit(outputs, outputs.logits.argmax(axis=1)).score(outputs)
    np.testing.assert_array_equal(np.argsort(found), np.argsort(scores("sr", outputs)))


@pytest.mark.parametrize("key", ESTIMATORS)
def test_a_restored_estimator_scores_the_same_and_each_row_alone(key):
    (train, labels, _), (test, _, _) = clustered(300), clustered(20, seed=1)
    fitted = ESTIMATORS[key]().fit(train, labels)
    restored = ESTIMATORS[key](**fitted.options()).restore(fitted.saved())
    alone = np.concatenate([restored.score(test.take([row])) for row in range(20)])
    np.testing.assert_allclose(alone, fitted.score(test), rtol=1e-9, atol=1e-12)


def recommended(errors, is_imported=False, **scores):
    rows = np.arange(len(errors))
    return recommend(scores, errors, rows, rows % 5 == 0, is_imported=is_imported).estimator


def test_the_recommendation_leaves_the_safe_choice_only_for_a_clear_lead():
    errors, noise = np.arange(1000) < 100, np.random.default_rng(0).normal(size=(3, 1000))
    weak, good = errors + noise[0], 2 * errors + noise[1]
    assert recommended(errors, sr=weak, combined=good) == "combined"
    assert recommended(errors, sr=good, combined=weak) == "sr"
    nearly = 1.95 * errors + 0.95 * noise[1] + 0.31 * noise[2]
    assert recommended(errors, sr=good, combined=nearly) == "combined"
    assert recommended(errors, is_imported=True, sr=good, combined=nearly) == "sr"
    assert recommended(errors, sr=good, combined=2 * good) == "sr"
    assert recommended(errors, entropy=2 * weak, sr=weak) == "sr"
    assert recommended(errors, sr=weak, combined=good, knn=errors * 1.0) == "knn"
    assert recommended(errors[91:], sr=weak[91:], combined=errors[91:] * 1.0) == "sr"


def test_the_luckiest_of_many_equal_estimators_is_not_recommended():
    errors, chosen = np.arange(500) < 50, []
    for seed in range(30):
        scores = 2 * errors + np.random.default_rng(seed).normal(size=(9, 500))
        chosen.append(
            recommended(errors, sr=scores[0] - errors, **dict(zip(["combined", *"abcdefg"], scores[1:], strict=True)))
        )
    assert chosen.count("combined") >= 28


def flipped_labels(misled):
    """The embeddings show the true class. The logits do too, except on the share `misled` of the rows."""
    generator = np.random.default_rng(0)
    truth, flipped = generator.integers(2, size=1500), generator.random(1500) < 0.05
    said = np.where(generator.random(1500) < misled, 1 - truth, truth)
    logits, embeddings = (4 * np.eye(width)[classes] for width, classes in ((2, said), (16, truth)))
    outputs = Outputs(*(values + generator.normal(size=values.shape) for values in (logits, embeddings)))
    return outputs, np.where(flipped, 1 - truth, truth), flipped


def test_label_doubt_is_the_models_own_unless_a_probe_does_far_better():
    groups, fitted = np.arange(1500), np.arange(600)
    outputs, labels, flipped = flipped_labels(0)
    found = doubt_labels(outputs, labels, groups, fitted, seed=0)
    np.testing.assert_allclose(np.exp(-found.doubt), softmax(outputs.logits)[groups, labels])
    assert (found.alternative == 1 - labels).all()

    outputs, labels, flipped = flipped_labels(0.2)
    found = doubt_labels(outputs, labels, groups, fitted, seed=0)
    assert average_precision_score(flipped, -softmax(outputs.logits)[groups, labels]) < 0.3
    assert average_precision_score(flipped, found.doubt) > 0.9
    others = doubt_labels(outputs, np.where(groups > 1000, 0, labels), groups, fitted, seed=0)
    np.testing.assert_array_equal(others.doubt[:1000], found.doubt[:1000])
