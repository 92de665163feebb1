"""Rows that no class fits."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import secondguess
from tests.dashboard.test_pages import visit, words
from tests.samples import CLASSES, reviews


@pytest.fixture(scope="module")
def data():
    """Every fifth text has lost the word that shows its mood."""
    rows = reviews(600, negated=0.02)
    rows.loc[::5, "text"], rows.loc[::5, "label"] = "my " + rows["text"][::5].str.rpartition(" ")[0], "none"
    return rows.drop_duplicates("text", ignore_index=True)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, model_folder, data):
    """With those rows as out of scope, and set aside."""
    options = {"mc_passes": 2, "progress": False, "precision": "fp32", "workspace": tmp_path_factory.mktemp("scope")}
    return [
        secondguess.analyze(model_folder, data, name=key, **{key: "none"}, **options)
        for key in ("out_of_scope", "ignore_label")
    ]


def exported(run, folder):
    return pd.read_parquet(secondguess.export(run, out=folder / "rows.parquet"))


def test_they_change_no_other_figure_and_the_catch_follows_from_the_export(runs, data, tmp_path):
    (found, without), rows = (run.summary() for run in runs), exported(runs[0], tmp_path)
    assert (found["accuracy"], found["estimators"]) == (without["accuracy"], without["estimators"])
    assert rows[["text", "label", "shop"]].equals(data[["text", "label", "shop"]])
    test = rows.query("split == 'test'")
    outside = test["label"] == "none"
    assert (found["out_of_scope"]["test_rows"], without["out_of_scope"]) == (outside.sum(), None)
    for key in found["estimators"]:
        scores = test[f"u_{key}"]
        limit = np.quantile(scores[~outside], 0.95, method="inverted_cdf")
        assert found["out_of_scope"]["caught"][key] == (scores[outside] > limit).mean()
        assert found["out_of_scope"]["auroc"][key] == pytest.approx(roc_auc_score(outside, scores))


def test_a_gate_counts_those_that_it_accepts_as_errors(runs, tmp_path):
    found = secondguess.gate(runs[0], risk=0.5, estimator="knn", unfamiliar=0, out=tmp_path / "gate").summary()
    test = exported(runs[0], tmp_path).query("split == 'test'")
    accepted = test[test["u_knn"] <= found["threshold"]]
    assert found["evidence"]["errors"] == (accepted["label"] != accepted["prediction"]).sum()
    assert found["out_of_scope"]["rows"] - found["out_of_scope"]["deferred"] == (accepted["label"] == "none").sum() > 0


def test_the_risk_page_says_how_many_are_caught(runs, monkeypatch):
    monkeypatch.setenv("SECONDGUESS_WORKSPACE", str(runs[0].folder.parents[1]))
    assert "that are out of scope" in words(visit("risk", run="out_of_scope"))
    assert "that are out of scope" not in words(visit("risk", run="ignore_label"))


@pytest.mark.slow
def test_a_sweep_that_is_adopted_scores_them_again(model_folder, data, tmp_path, monkeypatch):
    chosen = {"sue_atoms": 32, "sue_penalty": 0.1}
    monkeypatch.setattr("secondguess.sweeps.results.chosen_settings", lambda run: chosen)  # Whether or not it wins.
    with_errors = pd.concat([reviews(600, negated=0.3), data.query("label == 'none'")])
    options = {"out_of_scope": "none", "mc_passes": 0, "sue_share": 0.4, "device": "cpu", "progress": False}
    run = secondguess.analyze(model_folder, with_errors, sue_atoms=1, sue_penalty=0.999, **options)
    adopted = secondguess.sweep(run, penalties=0.1, atoms=32, shares=0.4, mc_passes=0, adopt=True, progress=False)
    fresh = secondguess.analyze(model_folder, with_errors, name="fresh", **chosen, **options)
    after, expected = (exported(one, tmp_path).query("label == 'none'")["u_sue"] for one in (adopted, fresh))
    assert after.nunique() > 10
    np.testing.assert_allclose(after, expected)


def test_imported_outputs_can_have_them(data, tmp_path, cli):
    sure = data["label"].map({name: position for position, name in enumerate(CLASSES)}).fillna(3).astype(int)
    probabilities = np.vstack([0.05 + 0.85 * np.eye(3), [0.4, 0.3, 0.3]])[sure]
    data.assign(**dict(zip((f"p_{name}" for name in CLASSES), probabilities.T, strict=True))).to_csv(
        tmp_path / "a.csv", index=False
    )
    status, printed, log = cli("import", tmp_path / "a.csv", "--out-of-scope", "none", "--json")
    assert status == 0, log
    assert (json.loads(printed)["accuracy"], json.loads(printed)["out_of_scope"]["caught"]["sr"]) == (1, 1)
