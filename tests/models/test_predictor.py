"""A model that can only predict goes through every feature that needs no more."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

import secondguess
from secondguess import UserError
from secondguess.estimators import Outputs
from secondguess.gates.evidence import evidence_of
from tests.dashboard.test_pages import PAGES, visit
from tests.samples import CLASSES, MOODS, reviews


class BagOfWords(secondguess.Predictor):
    name, fingerprint, classes = "Bag of words", "1", CLASSES

    def __init__(self, *, embeddings=False):
        rows = reviews(300, seed=5, negated=0)
        self.words = CountVectorizer().fit(rows["text"])
        self.model = LogisticRegression().fit(self.words.transform(rows["text"]), rows["label"])
        self.capabilities = frozenset({"embeddings"} if embeddings else ())

    def predict(self, texts, pairs=None):
        counts = self.words.transform(texts)
        return Outputs(self.model.predict_log_proba(counts), counts.toarray() if self.capabilities else None)

    def probabilities(self, texts):
        return self.model.predict_proba(self.words.transform(texts))


@pytest.mark.parametrize("embeddings", [False, True])
@pytest.mark.slow
def test_its_analysis_equals_scikit_learns_answers(embeddings):
    model = BagOfWords(embeddings=embeddings)
    run = secondguess.analyze(model, reviews(500), progress=False)
    assert run.probabilities() == pytest.approx(model.probabilities(run.rows["text"]), abs=1e-6)
    assert (run.status, "sue" in run.estimators) == ("complete", True)
    assert (run.summary()["borrowed_embeddings"] is None) == embeddings
    assert "no access to its layers" in run.summary()["left_out"]["mc_bald"]


@pytest.mark.slow
def test_it_is_explained_attacked_gated_and_browsed(toy_attack, tmp_path):
    model = BagOfWords()
    run = secondguess.analyze(model, reviews(500), progress=False)
    with pytest.raises(UserError, match="Bag of words, cannot be found"):
        secondguess.explain(run, rows=2, progress=False)
    run = secondguess.explain(run, rows=2, failures=0, also=0, model=model, progress=False)
    assert list(run.saliency) == ["shap", "occlusion", "random"]
    words, predicted = run.rows.at[0, "text"].split(), run.rows.at[0, "prediction"]
    texts = [" ".join(words), *(" ".join(np.delete(words, place)) for place in range(len(words)))]
    by_hand = model.probabilities(texts)[:, predicted]
    assert run.saliency_map(0, "occlusion").scores == pytest.approx(by_hand[0] - by_hand[1:], abs=1e-5)
    assert run.saliency_map(0, "shap").gap == pytest.approx(0, abs=1e-6)

    attacked = secondguess.attack(run, rows=20, model=model, progress=False).shifted_rows("attack")
    assert (attacked["outcome"] == "flipped").any()
    assert attacked["confidence"].tolist() == pytest.approx(model.probabilities(attacked["text"]).max(axis=1), abs=1e-6)

    secondguess.gate(run, risk=0.3, out=tmp_path / "gate")
    (decision,) = secondguess.load(tmp_path / "gate", gate_model=model).predict("a lovely lamp")
    assert decision.prediction == "positive"
    assert not any(visit(page).exception for page in (*PAGES, "try_it"))


def test_another_fingerprint_is_another_model():
    model = BagOfWords()
    run = secondguess.analyze(model, reviews(60), progress=False)
    (other := BagOfWords()).fingerprint = "2"
    with pytest.raises(UserError, match="is not the one that was given"):
        secondguess.explain(run, rows=1, model=other, progress=False)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda texts: np.zeros((len(texts), 3)), "must return Outputs"),
        (lambda texts: Outputs(np.zeros((len(texts), 2))), "each of its 3 classes"),
        (lambda texts: Outputs(np.full((len(texts), 3), np.nan)), "NaN"),
        (lambda texts: Outputs(np.zeros((len(texts), 3)), np.zeros((len(texts), 4))), "must list 'embeddings'"),
    ],
)
def test_a_faulty_answer_is_named(answer, message):
    (model := BagOfWords()).predict = lambda texts, pairs: answer(texts)
    with pytest.raises(UserError, match=message):
        secondguess.analyze(model, reviews(20), progress=False)


class Counting(secondguess.Predictor):
    """It has three distinct answers."""

    name, fingerprint, classes, sign = "Counting", "v1", CLASSES, 1

    def __init__(self):
        self.device, self.precision = "cpu", "fp32"

    def predict(self, texts, pairs=None):
        return Outputs([[self.sign * sum(word in text for word in MOODS[one]) for one in CLASSES] for text in texts])


def test_a_model_that_changed_in_place_or_shares_a_fingerprint_is_run_anew():
    def accuracy(model):
        return secondguess.analyze(model, reviews(60, negated=0), name="one", progress=False).summary()["accuracy"]

    model = Counting()
    assert accuracy(model) == 1
    model.sign, model.fingerprint = -1, "v2"
    assert accuracy(model) == 0
    model.sign, model.name = 1, "Another"
    assert accuracy(model) == 1


def test_unlike_texts_with_equal_logits_each_count_for_a_gate():
    run = secondguess.analyze(Counting(), reviews(400, negated=0), encoder="none", progress=False)
    assert len(evidence_of(run).counted) == run.is_test.sum()


@pytest.mark.parametrize("option", [{"max_length": 3}, {"revision": "main"}, {"target": "neutral"}])
def test_an_option_that_it_would_ignore_is_refused(option):
    with pytest.raises(UserError, match=r"is for a fine-tuned model.* and this is a Predictor"):
        secondguess.analyze(Counting(), reviews(20), progress=False, **option)


def test_mistakes_in_declaring_it_are_named():
    with pytest.raises(UserError, match=r"Counting\(\)"):
        secondguess.analyze(Counting, reviews(20), progress=False)
    (model := Counting()).capabilities = {"dropout"}
    with pytest.raises(UserError, match="lists 'dropout'"):
        secondguess.analyze(model, reviews(20), progress=False)
