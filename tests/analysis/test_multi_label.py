import json

import numpy as np
import pandas as pd
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit
from sklearn import metrics

import secondguess
from secondguess.errors import UserError
from secondguess.multi_label import MultiLabel
from tests.samples import plain_logits, shared_file
from tests.tickets import LABELS, linear_model, tickets

ROWS, MEMBERS = tickets(900)
QUIET = {"encoder": "none", "progress": False}


def sigmoids(run, texts):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(run.record.model.name)
    return expit(plain_logits(model, transformers.AutoTokenizer.from_pretrained(run.record.model.name), texts))


def assert_as_in_scikit_learn(run, labels, chances):
    """Both have a line for each of the run's rows."""
    found, table = run.summary(), run.class_table
    predicted = chances >= list(found["thresholds"].values())
    assert np.array_equal(run.task.members(run.rows["prediction"]), predicted)
    labels, chances, predicted = (matrix[run.is_test] for matrix in (labels, chances, predicted))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert found["hamming_loss"] == pytest.approx(metrics.hamming_loss(labels, predicted))
    for mean in ("micro", "macro"):
        assert found[f"{mean}_f1"] == pytest.approx(
            metrics.f1_score(labels, predicted, average=mean, zero_division=np.nan)
        )
    precision, recall, _, rows = metrics.precision_recall_fscore_support(labels, predicted, zero_division=np.nan)
    np.testing.assert_allclose(table[["precision", "recall", "rows"]].T, [precision, recall, rows])
    wrong = metrics.multilabel_confusion_matrix(labels, predicted)
    assert np.array_equal(table[["missed", "added"]].T, [wrong[:, 1, 0], wrong[:, 0, 1]])
    ranked = metrics.average_precision_score(labels, chances, average=None)
    assert table["average_precision"].to_numpy() == pytest.approx(ranked, abs=2e-3)
    for key, measure in (("nll", metrics.log_loss), ("brier", metrics.brier_score_loss)):
        total = sum(measure(has, shares) for has, shares in zip(labels.T, chances.T, strict=True))
        assert found["calibration"]["raw"][key] == pytest.approx(total, abs=5e-3)


@given(arrays(float, (6, 3), elements=st.floats(-9, 9)), arrays(bool, (6, 3)), st.floats(0.05, 0.95))
def test_the_choice_that_estimators_read_is_wrong_just_where_the_set_is(logits, members, threshold):
    task = MultiLabel(LABELS, thresholds=(0.5, threshold, 0.2))
    labels, predictions = task.outcomes(members), task.predict(logits)
    assert [task.outcome_of(name) for name in task.names(labels)] == labels.tolist()
    assert not task.thresholded_logits(logits).argmax(axis=1).any()
    assert np.array_equal(task.thresholded_labels(labels, logits) > 0, task.errors(predictions, labels))
    assert np.array_equal(task.thresholded_logits(logits, labels).argmax(axis=1) > 0, predictions != labels)


def test_a_head_that_says_so_is_one_run_with_scikit_learns_figures(tagged_run):
    found, chances = tagged_run.summary(), sigmoids(tagged_run, ROWS["text"])
    assert (found["multi_label"], found["classes"], found["status"]) == (True, LABELS, "complete")
    assert_as_in_scikit_learn(tagged_run, MEMBERS, chances)
    assert tagged_run.rows["confidence"].to_numpy() == pytest.approx(
        np.maximum(chances, 1 - chances).prod(axis=1), abs=0.02
    )
    assert found["calibration"]["scaled"]["nll"] < found["calibration"]["raw"]["nll"] + 0.01
    assert set(found["left_out"]) == {"class_rate"} and found["estimators"]["combined"]["auroc"] > 0.65
    assert "not" in tagged_run.problems[0].name and tagged_run.problems[0].error_rate > 0.8


def test_thresholds_are_given_or_tuned_on_the_calibration_rows_alone(tmp_path):
    model = linear_model()
    chances, options = model.predict_proba(ROWS["text"]), QUIET | {"classes": LABELS, "name": "one"}
    run = secondguess.analyze(model, ROWS, **options)
    assert np.array_equal(run.task.members(run.rows["prediction"]), model.predict(ROWS["text"]))
    run = secondguess.analyze(model, ROWS, thresholds="Delay=0.9", **options)
    assert run.task.thresholds == (0.5, 0.9, 0.5)
    assert_as_in_scikit_learn(run, MEMBERS, chances)

    tuned = secondguess.analyze(model, ROWS, thresholds="tune", **options)
    assert_as_in_scikit_learn(tuned, MEMBERS, chances)
    known = (tuned.rows["split"] == "calibration").to_numpy()
    for has, shares, threshold in zip(MEMBERS[known].T, chances[known].T, tuned.task.thresholds, strict=True):
        best = max(2 * (has & (shares >= edge)).sum() / (has.sum() + (shares >= edge).sum()) for edge in shares)
        assert metrics.f1_score(has, shares >= threshold) == pytest.approx(best)
    secondguess.gate(tuned, risk=0.3, out=tmp_path / "gate")
    decisions = secondguess.load(tmp_path / "gate", gate_model=model).predict(ROWS["text"])
    assert [one.prediction for one in decisions] == list(map(tuned.task.answer, tuned.rows["prediction"]))
    blanked = ROWS.assign(labels=ROWS["labels"].where(~tuned.is_test, "praise"))
    assert secondguess.analyze(model, blanked, thresholds="tune", **options).task == tuned.task
    for wrong, message in (("rude=0.1", "names 'rude'"), ("1.5", "between 0 and 1"), ("delay=high", "between 0 and 1")):
        with pytest.raises(UserError, match=message):
            secondguess.analyze(model, ROWS, thresholds=wrong, **options)


def test_some_of_a_heads_labels_can_be_analysed_and_loaded(tagged_run):
    model, rows = (
        tagged_run.record.model.name,
        ROWS[:40][["text"]].assign(praise=MEMBERS[:40, 2], delay=MEMBERS[:40, 1]),
    )
    run = secondguess.analyze(model, rows, classes="praise,delay", mc_passes=0, precision="fp32", **QUIET)
    assert run.classes == ["delay", "praise"]
    assert run.probabilities() == pytest.approx(sigmoids(run, rows["text"])[:, 1:], abs=1e-5)
    options = {"classes": "praise,delay", "mc_passes": 0, "name": "all"} | QUIET
    assert np.array_equal(secondguess.analyze(model, ROWS[:40], **options).rows["label"], run.rows["label"])
    with pytest.raises(UserError, match="may count all of the head's labels"):
        secondguess.analyze(model, ROWS[:40].assign(labels=MEMBERS[:40, 1:].astype(int).tolist()), **options)
    (answer,) = secondguess.load(model).predict("the lamp was slow broken today")
    assert answer.prediction == ["damage", "delay"] and 0.5 < answer.confidence < min(answer.probabilities["delay"], 1)


def test_a_map_is_of_the_chosen_labels_own_sigmoid(tagged_run):
    model, text = secondguess.load(tagged_run.record.model.name, precision="fp32"), "the slow lamp is broken today"
    whole, without = sigmoids(tagged_run, [text, text.replace("slow ", "")])
    for label, word in (("delay", "slow"), ("damage", "broken")):
        maps = {
            key: model.explain(text, method=key, target=label)[0]
            for key in ("occlusion", "shap", "integrated_gradients")
        }
        assert {found.top(1)[0].text for found in maps.values()} == {word}
        at = LABELS.index(label)
        assert maps["occlusion"].scores[1] == pytest.approx(whole[at] - without[at], abs=1e-4)
        assert (maps["shap"].output, expit(maps["integrated_gradients"].output)) == pytest.approx(
            (whole[at],) * 2, abs=1e-4
        )
    run = secondguess.explain(tagged_run, rows=10, failures=2, methods="occlusion", progress=False)
    assert run.saliency["occlusion"]["comprehensiveness"] > run.saliency["random"]["comprehensiveness"]


def test_a_gate_keeps_its_promise_on_whole_sets(tagged_run, tmp_path):
    certificate = secondguess.gate(tagged_run, risk=0.17, of_class="damage", max_missed=0.3, out=tmp_path / "gate")
    accepted = (certificate.rows["accepted"] & tagged_run.is_test).to_numpy()
    predicted = tagged_run.task.members(tagged_run.rows["prediction"])
    assert certificate.test_risk == pytest.approx((predicted != MEMBERS).any(axis=1)[accepted].mean())
    missed = (MEMBERS & ~predicted)[accepted].sum(axis=0) / MEMBERS[tagged_run.is_test].sum(axis=0)
    assert certificate.classes["missed"].to_numpy() == pytest.approx(missed)

    fresh, members = tickets(600, seed=4)
    fresh.to_csv(tmp_path / "new.csv", index=False)
    found = secondguess.score(tmp_path / "gate", tmp_path / "new.csv", out=tmp_path / "out.csv", progress=False)
    scored = pd.read_csv(tmp_path / "out.csv")
    wrong = scored["prediction"] != fresh["labels"].str.replace(";", "; ").replace("", "(none)")
    assert wrong[scored["decision"] == "accept"].mean() < 0.17 and not found["in_doubt"]
    lists = scored["shortlist"].dropna().map(json.loads)
    assert np.mean([set(np.array(LABELS)[members[row]]) <= set(one) for row, one in lists.items()]) > 0.85
    confirmed = secondguess.confirm(tmp_path / "gate", tmp_path / "new.csv", out=tmp_path / "again", progress=False)
    assert confirmed["accuracy"] == pytest.approx(1 - wrong.mean())


def test_the_review_finds_wrong_sets_and_a_gate_does_not_profit_from_it(tagged_run, tmp_path):
    review = secondguess.review(tagged_run)
    first = review.queue(20).query("not sample")
    assert (first["alternative"] == first["prediction"]).all()
    for row, label in first["alternative"].items():
        review.mark(row, "wrong_label", label=label)
    corrected, found = int(tagged_run.rows.loc[first.index, "split"].eq("test").sum()), review.summary()
    gain = found["corrected"]["accuracy"] - found["original"]["accuracy"]
    assert corrected and gain == pytest.approx(corrected / tagged_run.is_test.sum())
    with pytest.raises(UserError, match="Say which labels are right"):
        review.mark(0, "wrong_label")
    for columns in (slice(None), slice(2)):
        rows = review.to_frame().iloc[:, columns]
        again = secondguess.analyze(tagged_run.record.model.name, rows, name="again", mc_passes=0, **QUIET)
        assert secondguess.gate(again, risk=0.3).evidence.restored == corrected
    check = secondguess.check(again, against=tagged_run)
    assert check.passed and check.counts["relabelled"] == len(first)
    assert set(secondguess.audit(tagged_run).ranking(5)["suggested"]) <= set(tagged_run.to_frame()["label"])


@pytest.mark.slow
def test_every_other_command_takes_it_or_says_why_not(tagged_run, cli, tmp_path, toy_attack):
    secondguess.analyze(linear_model(), ROWS, classes=LABELS, name="linear", **QUIET)
    tickets(60, seed=8, negated=1)[0].to_csv(tmp_path / "shifted.csv", index=False)
    for command in (
        ("show", "tagged"),
        ("problems", "tagged", "--class=delay"),
        ("attack", "tagged", "--rows=30", "--shift", tmp_path / "shifted.csv"),
        ("attack", "tagged", "--rows=30"),
        ("sweep", "tagged", "--atoms=8", "--penalties=0.2", "--shares=0.2", "--mc-passes=2"),
        ("suite", "tagged", "--add", tagged_run.rows["wrong"].argmin()),
        ("compare", "tagged", "linear"),
        ("check", "tagged", "--against=tagged"),
        ("export", "tagged", "--out", tmp_path / "rows.parquet"),
        ("report", "tagged", "--out", tmp_path / "report.html", "--model-card", tmp_path / "README.md"),
    ):
        status, _, error = cli(*command)
        assert status == 0, (command, error)
    attacked = tagged_run.reopened().shifted_rows("attack")
    assert ((attacked["outcome"] == "failed") == (attacked["prediction"] == attacked["label"])).all()
    assert (attacked["outcome"] == "flipped").any()
    with pytest.raises(UserError, match="Analyse one label with --target"):
        secondguess.study.create("one", ["tagged:attention", "tagged:random"], progress=False)


@pytest.mark.slow
def test_goemotions_has_scikit_learns_figures():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline

    train, test = (pd.read_csv(shared_file(f"goemotions/{split}.csv")) for split in ("train", "test"))
    labels = train["labels"].str.get_dummies(";")
    model = make_pipeline(TfidfVectorizer(min_df=3), OneVsRestClassifier(LogisticRegression(C=5, solver="liblinear")))
    model.fit(train["text"], labels)
    run = secondguess.analyze(model, test, classes=list(labels), thresholds="tune", **QUIET)
    assert_as_in_scikit_learn(
        run, test["labels"].str.get_dummies(";").to_numpy(bool), model.predict_proba(test["text"])
    )


@pytest.mark.slow
def test_toxic_bert_has_the_pipelines_probabilities():
    rows = pd.read_csv(shared_file("jigsaw/test.csv"))[lambda rows: rows["text"].str.len() < 80][:20]
    with pytest.raises(UserError, match=r"no class for 'non_toxic'.*--target"):
        secondguess.analyze("unitary/toxic-bert", rows, **QUIET)
    run = secondguess.analyze(
        "unitary/toxic-bert", rows, out_of_scope="non_toxic", mc_passes=0, precision="fp32", **QUIET
    )
    answers = transformers.pipeline("text-classification", "unitary/toxic-bert", top_k=None)(rows["text"].tolist())
    expected = [[{one["label"]: one["score"] for one in answer}[name] for name in run.classes] for answer in answers]
    assert run.probabilities() == pytest.approx(np.array(expected), abs=1e-4)
