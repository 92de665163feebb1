import json
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import UserError
from secondguess.estimators import ESTIMATORS
from secondguess.files.checksums import sealed
from secondguess.gates import file_scoring
from tests.samples import DEVICES, reviews, save, tiny_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*have drifted")]

TEXTS = ["the lamp, really, was lovely", "", '"quick" is my kettle', "null", "=1+1 awful"]
QUOTED = ['"the lamp, really, was lovely"', '""', '"""quick"" is my kettle"', "null", "=1+1 awful"]
FILES = {
    "one column.csv": "\r\n".join(["text", *QUOTED, ""]).encode("utf-8-sig"),
    "bare lines.csv": "\n".join(["Text", *TEXTS, "", ""]).encode(),
    "lines.txt": "\n".join(TEXTS).encode(),
    "with ids.csv": "\n".join(["id;text", *(f"{i};{text}" for i, text in enumerate(QUOTED))]).encode("utf-16"),
    "plain quotes.tsv": "\n".join(["id\tsentence", *(f"{i}\t{text}" for i, text in enumerate(TEXTS))]).encode(),
    "gaps.jsonl": "\n".join(json.dumps({"text": text} if text else {"id": 1}) for text in TEXTS).encode(),
    "table.parquet": pd.DataFrame({"text": [text or None for text in TEXTS]}).to_parquet(),
}
KILLED_AT_THE_THIRD_PIECE = """
import os, signal, sys, secondguess
from secondguess.gates import file_scoring
from secondguess.inference import cluster
file_scoring.PIECE_ROWS, save = 50, cluster.save_shard
cluster.save_shard = lambda at, rows: os.kill(os.getpid(), signal.SIGKILL) if at.stem == "2" else save(at, rows)
secondguess.score(*sys.argv[1:3], out=sys.argv[3])
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory, finished_run):
    folder = tmp_path_factory.mktemp("gate")
    return secondguess.load(secondguess.gate(finished_run, risk=0.3, estimator="combined", out=folder).out)


def score(gate, data, out, **options):
    return secondguess.score(gate, data, out=out, progress=False, **options)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("key", ESTIMATORS)
def test_a_gate_repeats_its_runs_scores_and_each_row_alone(run, tmp_path, key, device):
    certificate = secondguess.gate(run, risk=0.5, estimator=key, out=tmp_path / "gate")
    test, scaled = run.to_frame()[run.is_test][:40], run.probabilities(scaled=True)[run.is_test][:40]
    shutil.rmtree(run.folder)
    gate = secondguess.load(tmp_path / "gate", device=device)
    found = pd.DataFrame(gate.predict(test["text"]))
    rounding = {"rtol": 1e-3, "atol": 1e-5} if run.manifest["precision"] == "fp32" else {"rtol": 0.3, "atol": 0.1}
    assert found["prediction"].tolist() == test["prediction"].tolist()
    familiar = found[~found["reason"].astype(str).str.startswith("unfamiliar", na=False)]
    assert ((familiar["decision"] == "accept") == (familiar["uncertainty"] <= certificate.threshold)).all()
    np.testing.assert_allclose(found["confidence"], scaled.max(axis=1), **rounding)
    if not key.startswith("mc_"):  # These draw other masks than the run did.
        np.testing.assert_allclose(found["uncertainty"], test[f"u_{key}"], **rounding)
    alone = [gate.predict(text)[0].uncertainty for text in test["text"][:5]]
    np.testing.assert_allclose(alone, found["uncertainty"][:5], **rounding)
    assert found["uncertainty"].nunique() > 1


def test_in_bf16_a_rows_precision_does_not_depend_on_the_others(model_folder, tmp_path):
    run = secondguess.analyze(model_folder, reviews(200), mc_passes=0, precision="bf16", device="cpu", progress=False)
    secondguess.gate(run, risk=0.5, estimator="sr", out=tmp_path / "gate")
    gate, texts = secondguess.Gate(tmp_path / "gate", device="cpu"), [run.rows.at[0, "text"]] + ["the"] * 40
    with pytest.warns(UserWarning, match="certified in bf16"):
        exact = secondguess.load(tmp_path / "gate", precision="fp32", device="cpu")
    assert gate.predict(texts[0])[0] == gate.predict(texts)[0] != exact.predict(texts[0])[0]


def test_a_tatu_gate_on_pairs_gives_tatus_confidence(tatu_folder, tmp_path):
    data = reviews(200).assign(text_pair="the lamp")
    run = secondguess.analyze(tatu_folder, data, mc_passes=0, precision="fp32", progress=False)
    gate = secondguess.load(secondguess.gate(run, risk=0.9, out=tmp_path / "gate").out)
    score(gate, data.drop(columns="label").assign(text_pair=["the lamp"] * 199 + [""]), tmp_path / "out.parquet")
    found = pd.read_parquet(tmp_path / "out.parquet")
    expected = run.probabilities(variant="tatu")[np.arange(200), run.rows["prediction"]]
    np.testing.assert_allclose(found["confidence"], [*expected[:-1], np.nan], rtol=1e-4)
    with pytest.raises(UserError, match="pairs of texts"):
        gate.predict(["lovely"])
    with pytest.raises(UserError, match="--pair"):
        score(gate, data[["text"]], tmp_path / "out.parquet")


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_file_keeps_every_row_in_order(gate, tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    found = score(gate, tmp_path / name, tmp_path / "out.parquet")
    rows, expected = pd.read_parquet(tmp_path / "out.parquet"), gate.predict(TEXTS)
    assert (rows["row"].tolist(), rows["text"].tolist()) == (list(range(5)), TEXTS)
    assert rows["decision"].tolist() == [one.decision for one in expected]
    assert (found["rows"], found["empty"]) == (5, 1)
    assert expected[1] == secondguess.Decision(None, None, None, "defer", False, "empty")


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "a.csv",
            "1,my chair is lovely,comment\n2,the phone is slow,comment\n",
            ["my chair is lovely", "the phone is slow"],
        ),
        (
            "a.csv",
            "my lamp is slow\nwell, it is quick\nno, it is not\n",
            ["my lamp is slow", "well, it is quick", "no, it is not"],
        ),
        ("a.tsv", "my lamp is slow\t\nit is very quick\tx\n", ["my lamp is slow", "it is very quick"]),
        (
            "a.csv",
            "An export\n\nid,message\n1,my lamp is slow\n2,it is very quick\n",
            ["my lamp is slow", "it is very quick"],
        ),
        ("a.txt", "\nReview, please\nComment?\n", ["", "Review, please", "Comment?"]),
        ("a.csv", "text\n", []),
    ],
)
def test_a_file_with_no_familiar_header_loses_nothing(gate, tmp_path, name, content, texts):
    (tmp_path / name).write_text(content)
    score(gate, tmp_path / name, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["text"].tolist() == texts


def test_an_ambiguous_file_names_the_option_that_settles_it(gate, tmp_path):
    (tmp_path / "a.txt").write_text('"the lamp\nis slow"\n')
    with pytest.raises(UserError, match="--quoting"):
        score(gate, tmp_path / "a.txt", tmp_path / "out.csv")
    (data := tmp_path / "a.csv").write_text("1, my lamp is slow\n2, it is very quick\n")
    assert "pass --separator" in score(gate, data, tmp_path / "out.csv")["warnings"][0]
    score(gate, data, tmp_path / "out.csv", separator=",")
    assert pd.read_csv(tmp_path / "out.csv")["text"].tolist() == ["my lamp is slow", "it is very quick"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("source", ["jsonl", "parquet"])
def test_pieces_join_up_and_keep_the_files_columns(gate, tmp_path, monkeypatch, source, suffix):
    data = reviews(30).assign(late=pd.array([None] * 20 + [7] * 10), decision="theirs", formula="=1+1")
    data.loc[:9, "text"] = ""
    data.to_parquet(tmp_path / "in.parquet")
    data.to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 10)
    found = score(gate, tmp_path / f"in.{source}", out := tmp_path / f"out.{suffix}")
    rows = pd.read_json(out, lines=True) if suffix == "jsonl" else getattr(pd, f"read_{suffix}")(out)
    assert list(rows)[:7] == ["row", "text", "prediction", "confidence", "uncertainty", "decision", "truncated"]
    assert (rows["price"].tolist(), rows["late"].sum()) == (data["price"].tolist(), 70)
    assert set(rows["file_decision"]) == {"theirs"}
    assert set(rows["formula"]) == {"'=1+1" if suffix == "csv" else "=1+1"}
    assert any("apostrophe" in warning for warning in found["warnings"]) == (suffix == "csv")
    assert not list(tmp_path.glob(".*.partial"))


def test_a_killed_job_resumes_unless_its_file_has_changed(gate, tmp_path, monkeypatch):
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 50)
    reviews(180).to_csv(data := tmp_path / "new.csv", index=False)
    out, whole = tmp_path / "out.csv", tmp_path / "whole.csv"
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_PIECE, gate.folder, data, out], check=False)
    assert (killed.returncode, out.exists()) == (-9, False)
    shutil.copytree(tmp_path / ".out.csv.partial", tmp_path / ".other.csv.partial")
    assert (score(gate, data, out)["resumed_rows"], score(gate, data, whole)["resumed_rows"]) == (100, 0)
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(whole), rtol=1e-4)
    reviews(180, seed=1).to_csv(data, index=False)
    assert score(gate, data, tmp_path / "other.csv")["resumed_rows"] == 0


def test_memory_does_not_grow_with_the_file(gate, tmp_path, monkeypatch):
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 500)
    peaks = []
    for rows in (2000, 8000):
        (tmp_path / "long.csv").write_text("text,padding\n" + f"lovely,{'x' * 1500}\n" * rows)
        tracemalloc.start()
        assert score(gate, tmp_path / "long.csv", tmp_path / "out.parquet")["rows"] == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_drift_is_noticed_in_the_whole_and_in_a_part(gate, tmp_path, monkeypatch):
    alike, unlike = reviews(3000, seed=9), pd.DataFrame({"text": reviews(100)["text"].str.rpartition(" ")[0]})
    assert not score(gate, alike, tmp_path / "out.csv")["drifted"]
    assert "have drifted from those" in score(gate, unlike, tmp_path / "out.csv")["warnings"][0]
    with pytest.warns(UserWarning, match="have drifted"):
        gate.predict(unlike["text"])
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 100)
    assert "rows 3,000 to 3,099" in score(gate, pd.concat([alike, unlike]), tmp_path / "out.csv")["warnings"][0]


def test_a_gate_takes_its_own_model_anywhere_and_no_other(gate, model_folder, tmp_path, cli):
    reviews(20).to_csv(data := tmp_path / "new.csv", index=False)
    moved, other = shutil.copytree(model_folder, tmp_path / "moved"), save(tmp_path / "other", *tiny_model())
    arguments = "score", gate.folder, data, "--out", tmp_path / "out.csv", "--model"
    status, _, message = cli(*arguments, other)
    assert (status, "is not the model that the gate" in message, (tmp_path / "out.csv").exists()) == (2, True, False)
    assert json.loads(cli(*arguments, moved, "--json")[1])["rows"] == 20
    with pytest.raises(UserError, match="is not the model"):
        secondguess.load(gate.folder, gate_model=other)


def test_a_model_that_was_in_memory_is_still_known_after_an_upgrade_of_transformers(tmp_path):
    model, tokenizer = tiny_model()
    run = secondguess.analyze(model, reviews(200), tokenizer=tokenizer, mc_passes=0, progress=False)
    path = secondguess.gate(run, risk=0.9, out=tmp_path / "gate").out / "gate.json"
    record = json.loads(path.read_text())
    record["model"]["revision"], record["model"]["weights"]["transformers"] = "0" * 64, "4.0.0"
    path.write_text(json.dumps(sealed(record)))
    assert secondguess.load(path.parent, gate_model=save(tmp_path / "saved", model, tokenizer)).predict("lovely")
    model.classifier.bias.data += 1
    with pytest.raises(UserError, match="is not the model"):
        secondguess.load(path.parent, gate_model=model, tokenizer=tokenizer)


def test_mistakes_are_named_before_any_work(gate, tmp_path):
    (data := tmp_path / "new.csv").write_text("id,text\n" + "1,lovely\n" * 5000 + "2,a,b\n")
    for arguments, message in (
        ((gate, data, tmp_path / "out.csv"), "Line 5002"),
        ((gate, data, data), "to be scored"),
        ((gate, data, tmp_path / "out.xlsx"), "End --out in"),
        ((tmp_path, data, tmp_path / "out.csv"), "no gate at"),
    ):
        with pytest.raises(UserError, match=message):
            score(*arguments)
    assert list(tmp_path.iterdir()) == [data]
    with pytest.raises(UserError, match="as it was certified"):
        secondguess.load(gate.folder, temperature=2)


def test_a_damaged_or_newer_gate_is_refused(gate, tmp_path):
    folder = shutil.copytree(gate.folder, tmp_path / "gate")
    next(folder.glob("*.safetensors")).write_bytes(b"half")
    with pytest.raises(UserError, match="damaged"):
        secondguess.load(folder)
    (folder / "gate.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="Upgrade secondguess"):
        secondguess.load(folder)


def test_a_folder_gets_shards_in_order_and_only_shards_are_replaced(gate, tmp_path, monkeypatch):
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 10)
    monkeypatch.setattr("secondguess.data.formats.writers.PIECES_PER_SHARD", 2)
    score(gate, reviews(90), tmp_path / "shards")
    score(gate, reviews(45), tmp_path / "shards")
    score(gate, reviews(45), tmp_path / "one.parquet")
    assert len(list((tmp_path / "shards").iterdir())) == 3
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "shards"), pd.read_parquet(tmp_path / "one.parquet"))
    (tmp_path / "shards" / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="Cannot write shards"):
        score(gate, reviews(5), tmp_path / "shards")
