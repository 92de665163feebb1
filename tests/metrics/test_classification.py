import numpy as np
import pytest
from sklearn import metrics as sk

from secondguess import metrics


def test_figures_equal_scikit_learns_where_classes_are_missing():
    generator = np.random.default_rng(0)
    labels, predictions = generator.choice([0, 1, 2], 200), generator.choice([0, 1, 3], 200)
    table = metrics.class_table(labels, predictions, classes=5)
    expected = sk.precision_recall_fscore_support(labels, predictions, labels=range(5), zero_division=np.nan)
    np.testing.assert_allclose(table[["precision", "recall", "f1", "rows"]].T, expected)
    found = metrics.classification_metrics(labels, predictions, classes=5)
    assert found["accuracy"] == sk.accuracy_score(labels, predictions)
    assert found["macro_f1"] == pytest.approx(sk.f1_score(labels, predictions, average="macro"))
    matrix = sk.confusion_matrix(labels, predictions)
    counts = metrics.confusion_counts(labels, predictions)
    assert counts["rows"].tolist() == matrix[counts["label"], counts["prediction"]].tolist()
    assert counts["rows"].sum() == 200


def test_the_accuracy_interval_is_close_to_the_normal_one():
    found = metrics.classification_metrics([0] * 800 + [1] * 200, [0] * 1000, classes=2)
    assert found["accuracy_interval"] == pytest.approx((0.775, 0.825), abs=0.004)
    assert (found["majority_class"], found["majority_accuracy"]) == (0, 0.8)


def test_no_errors_do_not_make_the_accuracy_certain():
    found = metrics.classification_metrics([0] * 100, [0] * 100, classes=2, groups=np.arange(100) // 2)
    assert found["accuracy_interval"] == pytest.approx((0.025 ** (1 / 50), 1))
