"""The real model on the real data. These download both, so they skip offline, but never in CI."""

import hashlib
import json
import os
import subprocess

import numpy as np
import pytest
import transformers

import secondguess
from secondguess import UserError
from secondguess.data import demo
from secondguess.model.source import find_model
from tests.samples import plain_logits, run_command


@pytest.fixture(scope="module")
def data():
    try:
        find_model(demo.DEMO_MODEL)
        return demo.demo_data()
    except UserError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def test_the_demo_agrees_with_plain_transformers(data):
    result = run_command("demo", "--no-serve", "--mc-passes", 0, "--json")
    found = json.loads(result.stdout)
    assert (found["run"], sum(found["rows"].values())) == ("demo", 5955)
    assert found["estimators"]["sue"]["e_aurc"] <= 0.85 * found["estimators"]["sr"]["e_aurc"]

    closest = secondguess.show("demo").to_frame().nsmallest(100, "confidence")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(demo.DEMO_MODEL)
    logits = plain_logits(model, transformers.AutoTokenizer.from_pretrained(demo.DEMO_MODEL), closest["text"])
    assert closest["prediction"].tolist() == np.array(found["classes"])[logits.argmax(axis=1)].tolist()
    assert set(closest["source"]) == set(data["source"]) == {"editorial", "product review"}


def test_a_damaged_archive_is_fetched_again(data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    archive = tmp_path / "secondguess" / demo.ARCHIVE
    archive.parent.mkdir()
    archive.write_bytes(b"half")
    assert demo.demo_data().equals(data)
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == demo.SHA256


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 1, "", "no route"))
    with pytest.raises(UserError, match=r"no route\nCheck the connection"):
        demo.demo_data()
