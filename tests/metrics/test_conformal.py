import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from secondguess import UserError
from secondguess.metrics import conformal_floors


@pytest.mark.parametrize("rate", [0.8, 0.9, 0.95])
def test_the_sets_equal_mapies(rate):
    points, labels = make_classification(1500, n_informative=6, n_classes=5, random_state=0)
    model = LogisticRegression().fit(points[:500], labels[:500])
    theirs = SplitConformalClassifier(model, confidence_level=rate, conformity_score="lac", prefit=True)
    expected = theirs.conformalize(points[500:799], labels[500:799]).predict_set(points[799:])[1][:, :, 0]
    floors = conformal_floors(model.predict_proba(points[500:799]), labels[500:799], rate=rate)
    found = model.predict_proba(points[799:]) >= floors
    # MAPIE can take the next score up, which is safe and lists a few more classes.
    assert (expected >= found).all()
    assert (expected != found).sum() <= 0.03 * expected.sum()


def test_the_rate_holds_overall_and_when_asked_in_a_class_that_the_model_neglects():
    generator, held = np.random.default_rng(0), {False: [], True: []}
    for _ in range(300):
        labels = generator.choice(3, 400, p=[0.45, 0.45, 0.1])
        probabilities = np.exp(generator.normal(size=(400, 3)) + np.diag([2, 2, 0])[labels])
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        for by_class, found in held.items():
            floors = conformal_floors(probabilities[:200], labels[:200], rate=0.9, by_class=by_class)
            holds = (probabilities >= floors)[np.arange(400), labels][200:]
            found.append([holds.mean(), holds[labels[200:] == 2].mean()])
    (overall, neglected), (_, promised) = (np.mean(held[by_class], axis=0) for by_class in (False, True))
    assert overall == pytest.approx(181 / 201, abs=0.005)
    assert neglected < 0.6 < 0.9 < promised


def test_a_class_with_too_few_rows_is_in_every_set():
    assert conformal_floors([[0.8, 0.2]] * 10, [0] * 9 + [1], rate=0.9, by_class=True).tolist() == [0.8, 0]
    with pytest.raises(UserError, match="between 0 and 1"):
        conformal_floors([[0.8, 0.2]], [0], rate=90)
