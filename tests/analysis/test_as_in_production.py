"""Decision thresholds, one output of a multi-label head, and classes with no names."""

import copy
import json

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import brier_score_loss, f1_score

import secondguess
from secondguess import UserError, metrics
from secondguess.analysis import reports
from secondguess.serving.live import LiveModel
from tests.dashboard.test_pages import PAGES, visit, words
from tests.samples import CLASSES, plain_logits, reviews, save, tiny_model, trained_model

pytestmark = pytest.mark.slow


def analyse(model, data, **options):
    return secondguess.analyze(model, data, **{"mc_passes": 0, "precision": "fp32", "progress": False} | options)


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    """A model, its rows, and its probability of `spam` for each. The labels follow that probability loosely."""
    (model, tokenizer), data = tiny_model(classes=["ham", "spam"]), reviews(400)
    chance = softmax(plain_logits(model, tokenizer, data["text"]).astype(float), axis=1)[:, 1]
    noisy = chance + np.random.default_rng(0).normal(0, chance.std() / 2, 400)
    data["label"] = np.where(noisy > np.quantile(chance, 0.7), "spam", "ham")
    return save(tmp_path_factory.mktemp("binary"), model, tokenizer), data, chance


def test_a_decision_threshold_defines_the_predictions_throughout(binary, toy_attack, tmp_path):
    model, data, chance = binary
    threshold = float(np.quantile(chance, 0.7))
    flagged = np.where(chance >= threshold, "spam", "ham")
    run = analyse(model, data, positive="SPAM", decision_threshold=threshold, mc_passes=2)
    frame, test, summary = run.to_frame(), run.is_test, run.summary()
    assert (flagged != np.where(chance > 0.5, "spam", "ham")).mean() > 0.1
    assert frame["prediction"].tolist() == flagged.tolist()
    np.testing.assert_allclose(frame["confidence"], np.where(flagged == "spam", chance, 1 - chance), atol=1e-5)
    np.testing.assert_allclose(frame["u_sr"], expit(-np.abs(logit(chance) - logit(threshold))), atol=1e-4)

    correct, raw = (flagged == data["label"])[test], summary["calibration"]["raw"]
    assert summary["macro_f1"] == pytest.approx(f1_score(data["label"][test], flagged[test], average="macro"))
    assert summary["estimators"]["sr"]["e_aurc"] == pytest.approx(metrics.e_aurc(frame["u_sr"][test], ~correct))
    assert raw["ece"] == pytest.approx(metrics.ece(frame["confidence"][test], correct))
    assert raw["brier"] == pytest.approx(2 * brier_score_loss(data["label"][test] == "spam", chance[test]), abs=1e-5)
    claims = reports.calibration_rows(run, variant="scaled", of_class=None, bins=10, binning="width")
    assert claims["correct"].tolist() == correct.tolist()
    known = frame[frame["split"] == "calibration"]
    rates = (known["label"] != known["prediction"]).groupby(known["prediction"]).mean()
    np.testing.assert_allclose(frame["u_class_rate"][test], frame["prediction"][test].map(rates))

    gate = secondguess.load(secondguess.gate(run, risk=0.6, estimator="combined", out=tmp_path / "gate").out)
    loaded = secondguess.load(model, positive="spam", decision_threshold=threshold)
    for answers in (gate.predict(data["text"][test]), loaded.predict(data["text"][test])):
        assert [one.prediction for one in answers] == flagged[test].tolist()
    np.testing.assert_allclose(
        [one.uncertainty for one in gate.predict(data["text"][test])], frame["u_combined"][test], atol=0.02
    )
    row = frame[test & (flagged != np.where(chance > 0.5, "spam", "ham"))].iloc[0]
    typed = LiveModel(run).assess(run, (row["text"],))
    assert (run.classes[typed.prediction], typed.scores["sr"]) == (
        row["prediction"],
        pytest.approx(row["u_sr"], abs=1e-4),
    )

    attacked = secondguess.attack(run, kinds="synonyms", rows=30, progress=False)
    rows, found = attacked.shifted_rows("attack"), attacked.shifts["attack"]
    assert found["attack"]["already_wrong"] == (rows["original_prediction"] != rows["label"]).sum()
    assert found["shifted"]["accuracy"] == pytest.approx((rows["outcome"] == "failed").mean())
    assert found["shifted"]["accuracy"] == pytest.approx((rows["prediction"] == rows["label"]).mean())
    assert "“spam” wherever its raw probability is at least" in words(visit())


def test_a_probability_at_the_threshold_is_flagged():
    run = secondguess.import_(
        probabilities=np.float32([0.7, 0.6999, 0.9]), positive="1", decision_threshold=0.7, progress=False
    )
    assert run.rows["prediction"].tolist() == [1, 0, 1]


def test_a_threshold_that_makes_no_sense_is_refused(binary, model_folder, workspace):
    for model, options, message in (
        (binary[0], {"decision_threshold": 0.3}, "go together"),
        (binary[0], {"positive": "spam", "decision_threshold": 30}, "between 0 and 1"),
        (binary[0], {"positive": "eggs", "decision_threshold": 0.3}, "one of 'ham', 'spam'"),
        (model_folder, {"positive": "neutral", "decision_threshold": 0.3}, "two classes"),
    ):
        with pytest.raises(UserError, match=message):
            analyse(model, binary[1][["text"]], **options)
    assert not (workspace / "cached_runs").exists()


def test_a_target_takes_its_own_column_and_follows_the_run_everywhere(tmp_path, cli):
    model, tokenizer = tiny_model(classes=["rude", "spam", "long"], problem_type="multi_label_classification")
    folder, data = save(tmp_path / "model", model, tokenizer), reviews(120)[["text"]]
    data.assign(rude=[0, 1] * 60, spam=[True, False, False] * 40).to_csv(file := tmp_path / "data.csv", index=False)
    status, _, message = cli("analyze", folder, file, "--label", "rude")
    assert (status, "--target: 'rude', 'spam', 'long'" in message) == (2, True)

    found = json.loads(
        cli("analyze", folder, file, "--target", "spam", "--decision-threshold", 0.4, "--mc-passes", 0, "--json")[1]
    )
    run, chance = (
        secondguess.explain(found["run"], rows=1, progress=False),
        expit(plain_logits(model, tokenizer, data["text"]))[:, 1],
    )
    assert run.to_frame()["label"].tolist() == ["spam", "not spam", "not spam"] * 40
    assert (run.to_frame()["prediction"] == "spam").tolist() == (chance >= 0.4).tolist()
    gate = secondguess.load(secondguess.gate(run, risk=0.95, out=tmp_path / "gate").out)
    assert gate.predict(data["text"][0])[0].prediction == run.to_frame()["prediction"][0]
    other = analyse(folder, file, name=run.name, target="rude")
    assert (other.classes, other.saliency) == (["not rude", "rude"], {})
    lacking = analyse(folder, file, target="long").summary()
    assert (lacking["accuracy"], "has no column 'long'" in lacking["warnings"][0]) == (None, True)


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    model, tokenizer = trained_model()
    model.config.id2label = {position: f"LABEL_{position}" for position in range(3)}
    return save(tmp_path_factory.mktemp("unnamed"), copy.deepcopy(model), tokenizer)


def test_unnamed_classes_are_matched_on_the_calibration_rows_alone(unnamed, model_folder):
    renamed = dict(zip(CLASSES, ["worst", "Middling", "best"], strict=True))
    data = reviews(300).assign(split=["calibration", "test"] * 150)
    run = analyse(unnamed, data.assign(label=data["label"].map(renamed)))
    assert run.classes == ["worst", "Middling", "best"]
    assert "LABEL_2 is 'best'" in run.summary()["warnings"][0]
    assert run.summary()["accuracy"] == analyse(model_folder, data).summary()["accuracy"] > 0.8
    assert all(visit(page, run=run.name).get("download_button") for page in PAGES)

    turned = data["label"].where(data["split"] == "calibration", np.roll(CLASSES, 1)[data["label"].map(CLASSES.index)])
    assert analyse(unnamed, data.assign(label=turned.map(renamed))).classes == run.classes


def test_confirming_the_match_changes_nothing(unnamed):
    data = reviews(200).assign(label=lambda rows: rows["label"].map(dict(zip(CLASSES, "cba", strict=True))))
    inferred, told = analyse(unnamed, data, name="a"), analyse(unnamed, data, name="b", label_map="c=0,b=1,a=2")
    assert inferred.rows[["split", "label"]].equals(told.rows[["split", "label"]])


def test_a_match_that_the_predictions_do_not_bear_out_is_not_guessed(unnamed):
    data = reviews(300).assign(label=lambda rows: rows["shop"])
    with pytest.raises(UserError, match=r"do not show which.*--label-map"):
        analyse(unnamed, data)
    assert analyse(unnamed, data, label_map="north=0,south=LABEL_2").classes == ["LABEL_0", "LABEL_1", "LABEL_2"]
