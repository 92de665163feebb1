import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import secondguess
from secondguess import UserError
from tests.samples import reviews


def analyse(model, data, **options):
    return secondguess.analyze(model, data, mc_passes=0, progress=False, **options)


@pytest.fixture(scope="module")
def rare_run(tmp_path_factory, model_folder):
    """3% positives, none of which the model finds."""
    data = reviews(4000, negated=0).query("label == 'neutral'").reset_index(drop=True)
    data.loc[::33, "label"] = "positive"
    return analyse(model_folder, data, workspace=tmp_path_factory.mktemp("rare"))


def test_the_figures_follow_from_the_export(run, cli):
    status, printed, _ = cli("gate", "reviews", "--risk", 0.25, "--unfamiliar", 0, "--json")
    found, test = json.loads(printed), run.to_frame().query("split == 'test'")
    accepted = test[test[f"u_{found['estimator']}"] <= found["threshold"]]
    errors = accepted.query("label != prediction")
    assert (status, found["certified"], found["risk_bound"]) == (0, True, 0.25)
    assert found["estimator"] == run.summary()["recommended"]
    assert found["coverage"] == pytest.approx(len(accepted) / len(test))
    assert stats.binom.cdf(len(errors), len(accepted), 0.25) <= 0.05
    for line in found["classes"]:
        name, rows = line["class"], (test["label"] == line["class"]).sum()
        assert line["automated"] == pytest.approx((accepted["label"] == name).sum() / rows)
        assert line["missed"] == pytest.approx((errors["label"] == name).sum() / rows)
        assert line["falsely_flagged"] == pytest.approx((errors["prediction"] == name).sum() / (len(test) - rows))
    assert "falsely flagged" in cli("gate", "reviews", "--risk", 0.25)[1]


def test_what_cannot_be_certified_says_why_and_what_can(run, cli, tmp_path):
    status, printed, _ = cli("gate", "reviews", "--risk", 0.001, "--out", tmp_path / "gate", "--json")
    found = json.loads(printed)
    assert (status, found["certified"], found["threshold"], found["coverage"], found["out"]) == (
        0,
        False,
        None,
        0,
        None,
    )
    assert "even with no error among them" in found["reason"]
    assert not (tmp_path / "gate").exists()
    assert secondguess.gate(run, risk=found["lowest_risk"]).certified
    assert not secondguess.gate(run, risk=found["lowest_risk"] - 0.001).certified


def test_picking_the_estimator_makes_the_test_stricter(run):
    picked, blind = (secondguess.gate(run, estimator="sr", prespecified=flag).summary() for flag in (False, True))
    assert (picked["evidence"]["estimators"], blind["evidence"]["estimators"]) == (len(run.estimators), 1)
    assert picked["lowest_risk"] > blind["lowest_risk"]


def test_a_model_that_flags_nothing_passes_with_a_warning_and_fails_a_bound_on_misses(rare_run):
    found = secondguess.gate(rare_run, risk=0.08).summary()
    assert (found["certified"], found["watched_class"]) == (True, "positive")
    assert found["classes"][2]["missed"] > 0.8
    assert "a model that flags nothing would keep this promise" in found["warnings"][0]
    bounded = secondguess.gate(rare_run, risk=0.08, of_class="positive", max_missed=0.05).summary()
    assert not bounded["certified"]
    assert "A missed share of 5% takes" in bounded["reason"]
    assert not any("flags nothing" in warning for warning in bounded["warnings"])


@pytest.mark.parametrize(("option", "column"), [("max_missed", "missed"), ("max_false_flags", "falsely_flagged")])
def test_a_class_bound_lowers_the_threshold_until_it_holds(run, option, column):
    asked = {"risk": 0.5, "estimator": "sr", "prespecified": True, "unfamiliar": 0}
    loose = secondguess.gate(run, **asked)
    limit = loose.classes.at[1, column]
    tight = secondguess.gate(run, of_class="neutral", **asked, **{option: limit})
    assert 0 < tight.coverage < loose.coverage
    assert tight.classes.at[1, column] < limit


@pytest.mark.slow
def test_repeated_rows_and_reviewed_labels_are_no_evidence(model_folder):
    data = reviews(80, negated=0).assign(split=["calibration", "test"] * 40)
    data.loc[1, "label"] = next(name for name in ("neutral", "positive") if name != data.at[1, "label"])
    run = analyse(model_folder, pd.concat([data] * 10, ignore_index=True))
    found = secondguess.gate(run, risk=0.05).summary()
    assert (found["certified"], found["evidence"]["rows"]) == (False, 40)
    assert "Only 40 of the 400 test rows" in found["warnings"][0]
    secondguess.review(run).mark(1, "wrong_label", label=run.classes[run.rows.at[1, "prediction"]])
    assert secondguess.gate(run.name, risk=0.05).summary() == found


@pytest.mark.slow
def test_one_wrong_text_that_is_often_repeated_stops_a_gate(model_folder):
    data = reviews(500, negated=0).assign(split=["calibration", "test"] * 250)
    run = analyse(model_folder, data)
    assert secondguess.gate(run, risk=0.05).certified
    surest = data.loc[[run.scores["sr"][run.is_test].idxmin()] * 30]
    spam = surest.assign(label="neutral" if surest["label"].iloc[0] != "neutral" else "positive")
    assert not secondguess.gate(analyse(model_folder, pd.concat([data, spam])), risk=0.05).certified


@pytest.mark.slow
def test_a_run_of_one_group_has_nothing_to_propose_thresholds(model_folder):
    run = analyse(model_folder, reviews(30).assign(shop="north"), group="shop")
    assert "no dev or calibration rows" in secondguess.gate(run).summary()["reason"]


def test_test_labels_reach_neither_the_estimator_nor_the_candidates(run):
    other = secondguess.Run(run.folder)
    other.rows.loc[run.is_test, "label"] = (other.rows["prediction"][run.is_test] + 1) % 3
    other.rows.loc[run.is_test, "wrong"] = True
    honest, scrambled = secondguess.gate(run, risk=0.3), secondguess.gate(other, risk=0.3)
    assert (honest.certified, scrambled.certified, honest.estimator) == (True, False, scrambled.estimator)
    np.testing.assert_array_equal(honest._candidates, scrambled._candidates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": 5}, "such as 0.05"),
        ({"confidence": 95}, "such as 0.95"),
        ({"max_missed": 0.1}, "--class"),
        ({"of_class": "other"}, "no class 'other'"),
        ({"estimator": "other"}, "no estimator 'other'"),
    ],
)
def test_mistakes_are_named(run, options, message):
    with pytest.raises(UserError, match=message):
        secondguess.gate(run, **options)


def test_it_replaces_a_gate_and_nothing_else(run, tmp_path):
    for estimator in ("knn", "sr"):
        secondguess.gate(run, risk=0.4, estimator=estimator, out=tmp_path / "gate")
    assert sorted(path.suffix for path in (tmp_path / "gate").iterdir()) == [".json", ".safetensors"]
    assert "left as it was" in secondguess.gate(run, risk=0.001, out=tmp_path / "gate").summary()["warnings"][-1]
    with pytest.raises(UserError, match="not a gate"):
        secondguess.gate(run, risk=0.4, out=tmp_path)
