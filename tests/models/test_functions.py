import json
import os
import shutil
import textwrap

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import secondguess
from secondguess.errors import UserError
from secondguess.models.consent import FROM_A_PAGE
from secondguess.models.sentences import Sentences
from secondguess.options import DEFAULT_ENCODER
from tests.samples import CLASSES, reviews

QUIET = {"progress": False, "encoder": "none"}
MODULE = """
    import joblib

    print("A module may print.")
    model = joblib.load("model.pkl")

    def predict(texts):
        return model.predict_proba(texts)
"""


def fitted(seed=5):
    rows = reviews(200, seed=seed, negated=0)
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(rows["text"], rows["label"])


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder with a module, its pickle and a file, and a user who has consented to nothing."""
    (folder := tmp_path / "project").mkdir()
    (folder / "mine.py").write_text(textwrap.dedent(MODULE))
    joblib.dump(fitted(), folder / "model.pkl")
    reviews(400).to_csv(folder / "rows.csv", index=False)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return folder


def test_a_named_function_has_scikit_learns_answers_and_every_later_command(project, cli, tmp_path):
    status, out, _ = cli("analyze", "py:mine:predict", "rows.csv", "--classes", ",".join(CLASSES), "--json")
    found, run = json.loads(out), secondguess.show("rows-mine-predict")
    assert (status, found["kind"], found["borrowed_embeddings"]) == (0, "function", DEFAULT_ENCODER)
    assert "borrowed_embeddings" in found["warning_codes"] and {"sue", "md", "knn"} <= set(found["estimators"])
    texts = run.rows["text"].tolist()
    assert run.probabilities() == pytest.approx(fitted().predict_proba(texts), abs=1e-6)
    assert run.to_frame()["prediction"].tolist() == fitted().predict(texts).tolist()
    assert run.embeddings[:5] == pytest.approx(Sentences(DEFAULT_ENCODER)(texts[:5]), abs=0.01)
    assert "not" in run.problems[0].name and len(run.atoms)

    os.chdir(tmp_path)  # The module still finds its pickle.
    run = secondguess.explain(run, rows=2, failures=0, also=0, methods="occlusion,attention", progress=False)
    words = texts[0].split()
    top = fitted().predict_proba([texts[0], " ".join(words[:-1])])[:, run.rows.at[0, "prediction"]]
    assert run.saliency_map(0, "occlusion").scores[-1] == pytest.approx(top[0] - top[1], abs=1e-5)
    assert "Attention cannot explain this model: a function gives no access" in " ".join(run.summary()["warnings"])
    certificate = secondguess.gate(run, risk=0.2, estimator="sue", prespecified=True, out="gate")
    tested = run.rows[run.is_test]
    decisions = secondguess.load("gate").predict(tested["text"].tolist())
    assert [one.accepted for one in decisions] == certificate.rows["accepted"][run.is_test].tolist()


def test_an_estimator_names_its_own_classes_in_whatever_order_they_are_given():
    model, rows = fitted(), reviews(40)
    for given, classes in ((model, None), (model.predict_proba, CLASSES[::-1])):
        run = secondguess.analyze(given, rows, classes=classes, **QUIET)
        assert run.classes == (classes or CLASSES)
        assert run.to_frame()["prediction"].tolist() == model.predict(rows["text"]).tolist()
    with pytest.raises(UserError, match="do not match"):
        secondguess.analyze(model, rows, classes="neutral,negative,good", **QUIET)


@pytest.mark.parametrize(
    "form",
    [
        lambda shares: shares.tolist(),
        lambda shares: pd.DataFrame(shares, columns=CLASSES).iloc[:, ::-1],
        lambda shares: ({f"__label__{CLASSES[at]}": line[at] + 1e-5 for at in line.argsort()} for line in shares),
    ],
    ids=["lists", "table", "fastText"],
)
def test_every_form_of_answer_gives_the_same(form):
    model, rows = fitted(), reviews(30)
    run = secondguess.analyze(lambda texts: form(model.predict_proba(texts)), rows, classes=CLASSES, **QUIET)
    assert run.probabilities() == pytest.approx(model.predict_proba(rows["text"]), abs=1e-4)


def test_one_number_is_the_second_of_two_classes_and_pairs_come_as_a_second_list():
    rows = pd.DataFrame({"text": ["a b", "c"], "text_pair": ["a b", "d"], "label": ["same", "other"]})

    def overlap(texts, pairs):
        return [0.1 + 0.8 * (text == pair) for text, pair in zip(texts, pairs, strict=True)]

    run = secondguess.analyze(overlap, rows, classes="other,same", **QUIET)
    assert run.probabilities() == pytest.approx(np.array([[0.1, 0.9], [0.9, 0.1]]))
    with pytest.raises(UserError, match="takes one list"):
        secondguess.analyze(lambda texts: [0.5] * len(texts), rows, classes="other,same", **QUIET)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: np.full((len(texts), 2), 0.5), r"3 classes, lambda gave the shape \(4, 2\)"),
        (lambda texts: np.full((len(texts) + 1, 3), 1 / 3), "gave the shape"),
        (lambda texts: None, "gave None"),
        (lambda texts: ["positive"] * len(texts), "must return probabilities"),
        (lambda texts: np.full((len(texts), 3), np.nan), "NaN"),
        (lambda texts: np.tile([2.0, -1, 0], (len(texts), 1)), "return their softmax"),
        (lambda texts: np.full((len(texts), 3), 0.9), "--multi-label"),
        (lambda texts: [{"good": 0.5, "bad": 0.5}] * len(texts), "answers with 'good', 'bad'"),
        (lambda texts: 1 / 0, r"raised ZeroDivisionError: division by zero, at line \d+ of .*test_functions.py"),
    ],
)
def test_a_bad_answer_is_named(function, message, workspace):
    with pytest.raises(UserError, match=message):
        secondguess.analyze(function, reviews(20), classes=CLASSES, **QUIET)
    assert not (workspace / "cached_runs").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("py:mine", "names no function"),
        ("py:absent:predict", "No module named 'absent'"),
        ("py:absent.py:predict", "There is no file"),
        ("py:mine:absent", "nothing called 'absent'"),
        ("py:mine:joblib", "is no function"),
        ("py:mine:predict", "List them with --classes"),
    ],
)
def test_a_bad_name_is_explained(project, cli, name, message):
    status, _, error = cli("analyze", name, "rows.csv")
    assert status == 2 and message in error


def test_the_chunks_before_an_exception_are_kept():
    rows, model, asked = reviews(1300), fitted(), []
    poison = {rows["text"][1200]}

    def predict(texts):
        if poison & set(texts):
            raise TimeoutError("Try again")
        asked.extend(texts)
        return model.predict_proba(texts)

    with pytest.raises(UserError, match="TimeoutError: Try again"):
        secondguess.analyze(predict, rows, classes=CLASSES, **QUIET)
    poison.clear(), asked.clear()
    run = secondguess.analyze(predict, rows, classes=CLASSES, **QUIET)
    assert not set(rows["text"][100:800]) & set(asked)
    assert run.probabilities() == pytest.approx(model.predict_proba(rows["text"]), abs=1e-6)


def test_a_model_that_changes_behind_its_function_is_never_taken_from_the_cache(project):
    secondguess.analyze("py:mine:model", "rows.csv", name="old", **QUIET)
    secondguess.analyze("py:mine:model", "rows.csv", name="new", **QUIET)
    joblib.dump(fitted(seed=6), "model.pkl")
    run = secondguess.analyze("py:mine:model", "rows.csv", name="new", **QUIET)
    assert run.probabilities() == pytest.approx(fitted(seed=6).predict_proba(run.rows["text"]), abs=1e-6)
    with pytest.raises(UserError, match="no longer what it was: it gives other answers"):
        secondguess.explain("old", rows=1, progress=False)

    for rule in ("zeppelin", "airship"):  # No text shows this change.
        code = f"WORD = '{rule}'\ndef predict(texts): return [0.2 + 0.5 * (WORD in text) for text in texts]\n"
        (project / "rules.py").write_text(code)
        secondguess.analyze("py:rules:predict", "rows.csv", classes="a,b", label="none", name=rule, **QUIET)
    with pytest.raises(UserError, match="its code has changed"):
        secondguess.explain("zeppelin", rows=1, progress=False)

    code = "def predict(texts): return [0.2 + float(open('weight').read()) * ('lamp' in text) for text in texts]\n"
    (project / "weighted.py").write_text(code)  # No fixed text shows a change of its weight.
    (project / "weight").write_text("0.5")
    secondguess.analyze("py:weighted:predict", "rows.csv", classes="a,b", label="none", name="lamp", **QUIET)
    (project / "weight").write_text("0.1")
    with pytest.raises(UserError, match="it gives other answers"):
        secondguess.explain("lamp", rows=1, progress=False)

    rows = reviews(40)
    table = dict.fromkeys(rows["text"], (0.8, 0.1, 0.1))  # It knows no other texts.
    for top in (0, 2):
        table = {text: np.roll([0.8, 0.1, 0.1], top) for text in table}
        run = secondguess.analyze(lambda texts: [table[t] for t in texts], rows, classes=CLASSES, name="one", **QUIET)  # noqa: B023
        assert set(run.rows["prediction"]) == {top}


def test_neither_a_copied_run_nor_a_page_runs_code_that_this_user_has_not_named(project, tmp_path, monkeypatch):
    run = secondguess.analyze("py:mine:model", "rows.csv", **QUIET)
    with open("mine.py", "a") as module:  # noqa: PTH123
        module.write("# Neither a comment nor other code changes it.\nother = joblib.load\n")
    monkeypatch.setenv(FROM_A_PAGE, "1")
    assert secondguess.analyze("py:mine:model", "rows.csv", name="again", **QUIET).status == "complete"
    shutil.rmtree(tmp_path / "state")
    with pytest.raises(UserError, match="have not run here before"):
        secondguess.analyze("py:mine:model", "rows.csv", trust_remote_code=True, **QUIET)
    monkeypatch.delenv(FROM_A_PAGE)
    with pytest.raises(UserError, match=r"have not run here before.*--trust-remote-code"):
        secondguess.explain(run, rows=1, methods="occlusion", progress=False)
    assert secondguess.explain(run, rows=1, methods="occlusion", trust_remote_code=True, progress=False).saliency
