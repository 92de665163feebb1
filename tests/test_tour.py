"""The real model on the real data. These download both, so they skip offline, but never in CI."""

import hashlib
import json
import os
import subprocess

import numpy as np
import pytest
import transformers

import secondguess
from secondguess import UserError, tour
from secondguess.data import demo_data
from secondguess.gates import history
from secondguess.gates.options import Promise
from secondguess.models.huggingface.resolve import find_model
from secondguess.store.database import Database
from secondguess.store.workspace import Workspace
from tests.samples import plain_logits, reviews

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data():
    try:
        find_model(demo_data.DEMO_MODEL)
        return demo_data.demo_data()
    except UserError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def test_the_demo_agrees_with_plain_transformers(data, cli, monkeypatch):
    """On a sixteenth of its rows. The benchmarks have the figures on all."""
    monkeypatch.setattr(tour, "demo_data", lambda: data[::16].reset_index(drop=True))
    options = "--no-serve", "--mc-passes", 0, "--no-train", "--attack-rows", 0, "--explain", 0, "--json"
    found = json.loads(cli("demo", *options)[1])
    assert (found["run"], len(data), sum(found["rows"].values())) == ("demo", 5955, 373)
    assert found["estimators"]["combined"]["e_aurc"] < found["estimators"]["sr"]["e_aurc"]

    closest = secondguess.show("demo").to_frame().nsmallest(25, "confidence")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(demo_data.DEMO_MODEL)
    logits = plain_logits(model, transformers.AutoTokenizer.from_pretrained(demo_data.DEMO_MODEL), closest["text"])
    assert closest["prediction"].tolist() == np.array(found["classes"])[logits.argmax(axis=1)].tolist()
    assert set(closest["source"]) == set(data["source"]) == {"editorial", "product review"}


def test_the_demo_goes_on_to_train_and_attack_in_order(model_folder, base_folder, toy_attack, monkeypatch, capsys):
    monkeypatch.setattr(tour, "DEMO_MODEL", model_folder)
    monkeypatch.setattr(tour, "demo_data", lambda: reviews(400))
    monkeypatch.setattr(tour, "demo_tweets", lambda: reviews(100, seed=5))
    monkeypatch.setattr(tour, "GATE_PROMISE", Promise(risk=0.4))
    monkeypatch.setattr(tour, "DEMO_BASE", base_folder)
    first = secondguess.demo(serve=False, mc_passes=2, explain=6, attack_rows=20).to_frame()
    log = capsys.readouterr().err
    order = "Explaining", "Scoring", "Training TATU", "Training a plain", "MC dropout", "Attacking"
    assert sorted(order, key=log.index) == list(order)
    batches = [(entry.kind, entry.name) for entry in history.entries(Database(Workspace().root))]
    assert batches == [("scored", "dev rows.csv"), ("scored", "tweets.csv"), ("labelled", "labelled tweets.csv")]
    for name in ("demo-tatu", "demo-plain"):
        run = secondguess.show(name)
        assert (run.is_tatu, run.status, "mc_pv" in run.estimators) == (name == "demo-tatu", "complete", True)
        assert list(run.shifts) == ["shared", "attack", "typos", "casing"]
        assert run.saliency["shap"]["rows"] == 6
        assert set(run.to_frame()["text"]) == set(first.query("split != 'calibration'")["text"])

    made = secondguess.study.show("demo")
    assert (made.conditions["method"].tolist(), made.items) == (["attention", "shap", "random"], 36)
    assert made.answers.empty and made.raters.empty
    tatu, plain = secondguess.show("demo-tatu"), secondguess.show("demo-plain")
    assert plain.saliency_map(tatu.to_frame().query("label != prediction")["u_sr"].idxmin(), "shap") is not None
    assert "attack" in secondguess.demo(serve=False, mc_passes=2, explain=6, attack_rows=20).shifts
    assert "Loading" not in capsys.readouterr().err


def test_the_demo_goes_on_without_a_model_that_it_cannot_get(model_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tour, "DEMO_MODEL", model_folder)
    monkeypatch.setattr(tour, "demo_data", lambda: reviews(400))
    monkeypatch.setattr(tour, "demo_tweets", lambda: reviews(100, seed=5))
    monkeypatch.setattr(tour, "DEMO_BASE", tmp_path / "nowhere")
    assert "mc_pv" in secondguess.demo(serve=False, mc_passes=2, explain=0, attack_rows=0).estimators
    assert "Skipped the run demo-tatu" in capsys.readouterr().err
    assert [line["run"] for line in secondguess.list()] == ["demo"]


def test_a_damaged_archive_is_fetched_again(data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    archive = tmp_path / "secondguess" / demo_data.ARCHIVE
    archive.parent.mkdir()
    archive.write_bytes(b"half")
    assert demo_data.demo_data().equals(data)
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == demo_data.SHA256


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 1, "", "no route"))
    with pytest.raises(UserError, match=r"no route\nCheck the connection"):
        demo_data.demo_data()
