"""Runs with no labels, and runs with no model."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import secondguess
from secondguess import UserError
from secondguess.analysis import reports
from tests.dashboard.test_pages import PAGES, figure, visit, words
from tests.samples import reviews

LOGITS = np.random.default_rng(0).normal(size=(6, 3))


def imported(**arrays):
    return secondguess.import_(**arrays, progress=False)


def arrays_of(run):
    frame = run.to_frame()
    texts = {name: frame[name].to_numpy(dtype=str) for name in ("text", "shop")}
    return {
        "logits": run.logits,
        "labels": run.rows["label"].to_numpy(),
        "embeddings": run.embeddings,
        "classes": run.classes,
        **texts,
    }


@pytest.mark.slow
def test_a_file_without_labels_gets_predictions_and_label_free_uncertainty(finished_run, model_folder, tmp_path, cli):
    labelled = finished_run.to_frame()
    labelled[["text"]].to_csv(file := tmp_path / "new.csv", index=False)
    status, printed, _ = cli("analyze", model_folder, file, "--name", "new", "--mc-passes", 3, "--explain", 2, "--json")
    found, frame = json.loads(printed), secondguess.show("new").to_frame()
    assert (status, found["accuracy"], found["calibration"]["raw"]) == (0, None, None)
    assert list(found["estimators"]) == ["sr", "entropy", "mc_smp", "mc_pv", "mc_bald", "tatu"]
    columns = ["text", "prediction", "confidence", *(f"u_{key}" for key in found["estimators"])]
    pd.testing.assert_frame_equal(frame[columns], labelled[columns])
    assert frame["label"].isna().all()
    assert "no labels" in cli("list")[1]
    assert "With no labels" in cli("show", "new")[1]
    for command in ("gate", "review", "attack"):
        status, _, message = cli(command, "new")
        assert (status, "needs labels" in message) == (2, True)

    assert sum(figure(visit(), "predictions")["data"][0]["x"]) == 600
    listed = visit("failures").dataframe[0].value["text"]
    assert listed.tolist() == frame.sort_values("u_sr", ascending=False, kind="stable")["text"][:12].tolist()
    assert figure(visit("atoms"), "map")
    assert all(frame["text"][0] in words(visit(page, row="0")) for page in ("saliency", "try_it"))
    assert all("This page needs labels" in words(visit(page)) for page in ("review", "calibration", "risk"))


def test_a_reference_gives_unlabelled_rows_their_mahalanobis_distance(model_folder):
    run = secondguess.analyze(
        model_folder, reviews(30), label="none", reference=reviews(50, 1), mc_passes=0, progress=False
    )
    assert {"md", "md_pp"} <= set(run.scores)
    assert list(run.other_columns) == ["label", "shop", "price"]


@pytest.mark.slow
def test_an_import_equals_the_analysis_and_needs_no_torch(finished_run, tmp_path):
    np.savez(file := tmp_path / "outputs.npz", **arrays_of(finished_run))
    script = "import sys, secondguess; secondguess.import_(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, file], check=True)
    run = secondguess.show("outputs")
    ours, theirs = run.to_frame(), finished_run.to_frame()
    assert set(run.scores) == {"sr", "entropy", "md", "md_pp", "sue", "sue_by_class", "class_rate", "knn", "combined"}
    pd.testing.assert_frame_equal(ours, theirs[ours.columns], rtol=1e-5)
    assert run.summary()["calibration"]["scaled"] == pytest.approx(finished_run.summary()["calibration"]["scaled"])
    assert f"secondguess import {file} --name=outputs" in reports.repeat_command(run)
    assert secondguess.gate(run, risk=0.3).certified
    for work in (
        secondguess.explain,
        secondguess.attack,
        lambda run: secondguess.gate(run, risk=0.3, out=tmp_path / "g"),
    ):
        with pytest.raises(UserError, match="outputs were imported"):
            work(run)


@pytest.mark.parametrize(
    "without", [(), ("text",), ("embeddings",), ("text", "embeddings", "classes", "shop"), ("labels",)]
)
@pytest.mark.slow
def test_every_page_works_or_says_what_it_needs(finished_run, without):
    run = imported(**{name: values for name, values in arrays_of(finished_run).items() if name not in without})
    needs = {"review": {"labels", "text"}, "calibration": {"labels"}, "risk": {"labels"}, "atoms": {"embeddings"}}
    for page in [*PAGES, "try_it"]:
        app = visit(page)
        lacking = page in ("saliency", "try_it") or bool(needs.get(page, set()) & set(without))
        assert ("has none" in words(app), not app.get("download_button")) == (lacking, lacking), page
    assert run.to_frame()["text"].isna().all() == ("text" in without)


def test_probabilities_tensors_and_names_give_what_logits_and_numbers_do():
    labels, names = np.array([0, 1, 2, 0, 1, 2]), np.array(["a", "b", "c"])
    expected = imported(logits=LOGITS, labels=labels, classes=names).to_frame()
    probabilities = torch.tensor(LOGITS, requires_grad=True).softmax(dim=1)
    for given in (names[labels].tolist(), np.eye(3)[labels], torch.tensor(labels)[:, None]):
        pd.testing.assert_frame_equal(
            imported(probabilities=probabilities, labels=given, classes=names).to_frame(), expected
        )
    np.testing.assert_allclose(imported(logits=[-2.0, 3.0]).probabilities()[:, 1], [0.119203, 0.952574], atol=1e-6)
    assert np.isfinite(imported(probabilities=np.eye(3), labels=[0, 0, 0]).summary()["calibration"]["raw"]["nll"])
    numbered = imported(logits=9 * np.eye(3), labels=np.eye(3), classes=["2", "0", "1"])
    assert numbered.summary()["accuracy"] == 1
    assert getattr(secondguess, "import") is secondguess.import_


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"scores": LOGITS}, "either logits or probabilities. It has 'scores'"),
        ({"probabilities": LOGITS}, "If they are logits"),
        ({"logits": np.full((6, 2), 0.5)}, "looks like probabilities"),
        ({"logits": [[0, 1], [np.nan, 0]]}, "NaN or infinity, first in row 1"),
        ({"logits": LOGITS, "labels": [0, 1]}, "each of the 6 rows"),
        ({"logits": LOGITS, "labels": [1, 2, 3] * 2}, "not the positions"),
        ({"logits": LOGITS, "classes": ["a", "a", "b"]}, "3 different names"),
        ({"logits": LOGITS, "embeddings": np.zeros((5, 4))}, "embeddings must be shaped"),
        ({"logits": LOGITS, "text": np.array(["a"] * 6, dtype=object)}, "pickled"),
    ],
)
def test_bad_arrays_are_named_and_nothing_is_written(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(UserError, match=message):
        secondguess.import_(tmp_path / "bad.npz")
    assert not (tmp_path / "cached_runs").exists()


def test_a_half_copied_npz_is_named(tmp_path, cli):
    np.savez(file := tmp_path / "half.npz", logits=LOGITS)
    assert "secondguess import" in cli("inspect", shutil.copy(file, tmp_path / "whole.npz"))[2]
    file.write_bytes(file.read_bytes()[:200])
    assert "not a whole .npz" in cli("import", file)[2]
