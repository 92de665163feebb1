import random
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification

import secondguess
from secondguess import UserError
from secondguess.files import checksums
from secondguess.gates import file_scoring
from secondguess.inference import cluster
from tests.damage import flip
from tests.samples import reviews


@pytest.fixture(scope="module")
def finished_full_run(tmp_path_factory, model_folder):
    folder = tmp_path_factory.mktemp("full")
    reviews(200).to_csv(folder / "data.csv", index=False)
    reviews(10, seed=4).rename(columns={"text": "words"}).to_csv(folder / "later.csv", index=False)
    run = secondguess.analyze(model_folder, folder / "data.csv", name="first", mc_passes=0, workspace=folder)
    secondguess.attack(run, kinds="typos", rows=7, seed=3, shift=folder / "later.csv", text="words")
    secondguess.explain(run, rows=2, failures=1, methods="occlusion", seed=5)
    return secondguess.sweep(run, penalties=0.1, atoms=4, shares=0.4, mc_passes=0)


@pytest.fixture
def full_run(finished_full_run, workspace):
    """A copy under another name, in a workspace that is not the default."""
    return secondguess.Run(shutil.copytree(finished_full_run.folder, workspace / "else where/cached_runs/-copy"))


def shown(run):
    return secondguess.show(run.name, workspace=run.folder.parents[1])


def rebuild(run, path, cli):
    with pytest.raises(UserError, match=re.escape(str(path))) as caught:
        shown(run)
    status, _, log = cli(*shlex.split(str(caught.value).partition("run: secondguess ")[2]))
    assert status == 0, log
    return shown(run)


def keys(run):
    return {name: record["key"] for name, record in run.manifest["stages"].items()}


def test_one_changed_bit_in_any_file_is_named(full_run):
    files, generator = [path for path in sorted(full_run.folder.rglob("[!.]*")) if path.is_file()], random.Random(0)
    assert len(files) > 60
    for path in files:
        content = path.read_bytes()
        # In JSON a letter, since a change to the last digit of a float may leave its value.
        places = [found.start() for found in re.finditer(rb'[a-z]"', content)] if path.suffix == ".json" else None
        flip(path, generator.choice(places or range(len(content))))
        with pytest.raises(UserError, match=re.escape(f"{path} is missing or damaged. To rebuild it, run: second")):
            shown(full_run)
        path.write_bytes(content)
    assert shown(full_run).status == "complete"


@pytest.mark.parametrize(
    "pattern",
    [
        "manifest.json",
        "manifest.backup.json",
        "stages/outputs-*/embeddings.npy",
        "stages/evaluation-*/stage.json",
        "stages/texts.typos-*/rows.parquet",
        "stages/texts.file_*/rows.parquet",
        "stages/shift.typos-*/logits.npy",
        "stages/saliency-*/curves.parquet",
        "stages/sweep-*/stage.json",
    ],
)
@pytest.mark.slow
def test_the_command_in_the_message_rebuilds_the_file_and_loses_nothing(full_run, cli, pattern):
    expected = full_run.to_frame()
    flip(path := next(full_run.folder.glob(pattern)))
    rebuilt = rebuild(full_run, path, cli)
    assert (keys(rebuilt), path.exists()) == (keys(full_run), True)
    pd.testing.assert_frame_equal(rebuilt.to_frame(), expected)


def test_damaged_maps_are_rebuilt_also_outside_the_sample(full_run, cli):
    def maps(run):
        found = (run.saliency_map(position, "occlusion") for position in range(len(run.rows)))
        return np.concatenate([one.scores for one in found if one])

    expected, paths = maps(full_run), sorted(full_run.folder.glob("maps/*/occlusion-*"))
    for path in paths:
        flip(path)
    with pytest.raises(UserError, match="secondguess explain"):
        maps(full_run)
    np.testing.assert_allclose(maps(rebuilt := rebuild(full_run, paths[0], cli)), expected, atol=1e-6)
    assert rebuilt.saliency == full_run.saliency


@pytest.mark.slow
def test_the_shared_set_of_either_run_is_rebuilt(full_run, toy_attack, cli):
    other = secondguess.Run(shutil.copytree(full_run.folder, full_run.folder.with_name("other")))
    secondguess.attack(full_run, kinds="synonyms", rows=6, shared_with=other, check_rows=0, progress=False)
    expected = keys(shown(other))
    flip(path := next(other.folder.glob("stages/texts.shared-*/rows.parquet")))
    assert keys(rebuild(other, path, cli)) == expected


def test_every_command_notices(explained_run, cli, tmp_path):
    flip(next(explained_run.folder.glob("stages/saliency-*/rows.parquet")))
    for words in (f"export reviews --out {tmp_path}/a.csv", "review reviews", "gate reviews", "compare reviews"):
        status, _, log = cli(*words.split())
        assert (status, "rows.parquet is missing or damaged" in log) == (2, True)
    assert secondguess.list()[0]["status"] == "unavailable"
    assert "secondguess explain" in secondguess.attack("reviews", kinds="typos", rows=2).summary()["warnings"][-1]


def test_a_large_file_is_checked_when_first_read_and_once(run, monkeypatch):
    monkeypatch.setattr("secondguess.analysis.base_run.SMALL_BYTES", 0)
    monkeypatch.setattr("secondguess.files.checksums.CLOCK_TICK_NS", 0)
    checksums._file_checksum.cache_clear()
    opened = secondguess.Run(run.folder)
    assert checksums._file_checksum.cache_info().misses == 0
    np.testing.assert_array_equal(opened.embeddings, secondguess.Run(run.folder).embeddings)
    assert checksums._file_checksum.cache_info().misses == 1
    flip(next(run.folder.glob("stages/outputs-*/embeddings.npy")))
    with pytest.raises(UserError, match=r"embeddings\.npy is missing or damaged"):
        _ = secondguess.Run(run.folder).embeddings


def test_a_damaged_piece_of_a_stopped_scoring_is_scored_again(run, tmp_path, monkeypatch):
    gate, save = secondguess.gate(run, risk=0.6, estimator="sr", out=tmp_path / "gate").out, cluster.save_shard
    monkeypatch.setattr(file_scoring, "PIECE_ROWS", 10)

    def score(name):
        return secondguess.score(gate, reviews(40), out=tmp_path / name, progress=False)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(cluster, "save_shard", lambda at, rows: 1 / 0 if at.stem == "3" else save(at, rows))
        score("out.csv")
    work = tmp_path / ".out.csv.partial"
    assert not any(path.stat().st_mode & 0o077 for path in [work, *work.rglob("*")])
    for name in ("0.shard", "1.rows.shard"):
        flip(next(work.glob(f"*/{name}")))
    assert (score("out.csv")["resumed_rows"], score("whole.csv")["resumed_rows"]) == (10, 0)
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_trained_model_is_checked_and_may_be_saved_anew(tatu_folder, tmp_path):
    folder = shutil.copytree(tatu_folder, tmp_path / "model")
    for name in ("model.safetensors", "secondguess.json", "training_rows.npy", "curves.csv"):
        flip(folder / name)
        with pytest.raises(UserError, match=f"{name}.* damaged.*secondguess train"):
            secondguess.load(folder)
        shutil.copy(tatu_folder / name, folder)
    model = AutoModelForSequenceClassification.from_pretrained(tatu_folder)
    with torch.no_grad():
        model.classifier.bias[0] += 50
    model.save_pretrained(folder)
    trusted = secondguess.load(folder)
    assert (trusted.is_tatu, trusted.predict("lovely")[0].prediction) == (True, trusted.classes[0])
