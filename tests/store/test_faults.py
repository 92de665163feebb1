import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest

import secondguess
from secondguess import UserError
from tests.faulty import Command
from tests.samples import reviews

pytestmark = pytest.mark.slow

KILLS = 3
COMMANDS = {
    "analyze": "analyze MODEL DATA --name reviews --mc-passes 2",
    "import": "import ARRAYS --name imported",
    "train": "train BASE DATA --method plain --epochs 2 --out {}/trained",
    "attack": "attack reviews --kinds typos,casing --rows 20",
    "explain": "explain reviews --rows 2 --methods occlusion",
    "gate": "gate reviews --risk 0.4 --estimator md --out {}/gate",
    "score": "score GATE DATA --out {}/scored.csv",
    "export": "export reviews --out {}/rows.csv",
    "review": "review reviews --out {}/corrected.csv",
    "study": "study create blind reviews:attention reviews:random --texts 4",
    "sweep": "sweep reviews --penalties 0.1 --atoms 8 --shares 0.4 --mc-passes 0",
    "delete": "delete reviews",
}


@pytest.fixture(scope="module")
def start(tmp_path_factory, finished_run, model_folder, base_folder):
    """Starts a command in a workspace that has the runs `reviews` and `other`."""
    inputs = tmp_path_factory.mktemp("inputs")
    reviews(120, seed=3).to_csv(inputs / "data.csv", index=False)
    np.savez(inputs / "arrays.npz", logits=finished_run.logits, labels=finished_run.rows["label"].to_numpy())
    gate = secondguess.gate(finished_run, risk=0.4, estimator="sr", out=inputs / "gate").out
    places = {
        "MODEL": model_folder,
        "BASE": base_folder,
        "DATA": inputs / "data.csv",
        "ARRAYS": inputs / "arrays.npz",
        "GATE": gate,
    }

    def call(folder, name, **fault):
        if not folder.exists():
            for run in ("reviews", "other"):
                shutil.copytree(finished_run.folder, folder / "cached_runs" / run)
        return Command(folder, *(places.get(word, word) for word in COMMANDS[name].split()), **fault)

    return call


def results(folder):
    """All that a user can see. Nothing may be damaged, though a first analysis may have no results yet."""
    found = {path.name: path.read_bytes() for path in [*folder.glob("*.csv"), *folder.glob("trained/*.safetensors")]}
    for line in secondguess.list(workspace=folder):
        if "no results yet" not in line.get("problem", ""):
            run = secondguess.show(line["run"], workspace=folder)
            faithfulness = {key: figures["comprehensiveness"] for key, figures in run.saliency.items()}
            found[run.name] = (
                run.status,
                run.to_frame().to_csv(),
                json.dumps([run.estimators, run.shifts, faithfulness]),
            )
    if (folder / "gate" / "gate.json").exists():
        found["gate"] = secondguess.Gate(folder / "gate").threshold
    for line in secondguess.study.list(workspace=folder):
        found[line["study"]] = secondguess.study.show(line["study"], workspace=folder).texts.to_csv()
    return found


@pytest.mark.parametrize("name", COMMANDS)
def test_after_a_kill_or_a_full_disk_the_workspace_opens_and_a_repeat_gives_the_same(start, tmp_path, name):
    whole = start(tmp_path / "whole", name).wait()
    assert whole.status == 0, whole.log
    expected, generator = results(tmp_path / "whole"), random.Random(name)
    points = generator.sample(range(whole.changes), min(KILLS, whole.changes))
    faults = [
        *(("kill", at) for at in points),
        ("full", generator.randrange(whole.changes)),
        ("small", 2000),
        ("read-only", 0),
    ]
    for number, (fault, at) in enumerate(faults):
        # A fault may also strike the repeat of a command that met one.
        folder = tmp_path / str(number // 3)
        struck = start(folder, name, fault=fault, at=at).wait()
        assert struck.status in (0, 2, -9), struck.log
        assert "Traceback" not in struck.log
        assert results(folder)["other"] == expected["other"]
        if number % 3 == 2 or number == len(faults) - 1:
            repeated = start(folder, name).wait()
            assert repeated.status == 0 or any(
                done in repeated.log for done in ("no run 'reviews'", "already", "holds a trained model")
            ), repeated.log
            assert results(folder) == expected
    assert not list((tmp_path / "0").glob("cached_runs/.tmp*"))


@pytest.mark.parametrize(("fault", "message"), [("full", "The disk is full"), ("read-only", "Read-only file system")])
def test_a_disk_that_takes_nothing_is_named(start, tmp_path, fault, message):
    struck = start(tmp_path / "workspace", "export", fault=fault).wait()
    assert (struck.status, message in struck.log) == (2, True)


def test_two_commands_on_one_run_leave_it_whole(start, tmp_path):
    started = [start(tmp_path / "workspace", name) for name in ("analyze", "explain", "analyze", "attack")]
    for one in map(Command.wait, started):
        assert one.status == 0 or (one.status == 2 and ("Another command" in one.log or "analysed anew" in one.log)), (
            one.log
        )
    assert any(one.status == 0 for one in started)
    assert results(tmp_path / "workspace")["reviews"][0] == "complete"


def test_any_file_of_a_run_that_is_missing_or_cut_short_is_named(run):
    shutil.copytree(run.folder, run.folder.with_name("other"))
    files = [
        path for path in run.folder.rglob("*") if path.suffix in (".npy", ".parquet") or path.name == "manifest.json"
    ]
    for path in random.Random(0).sample(files, 12):
        content = path.read_bytes()
        for damage in (lambda: path.write_bytes(content[: len(content) // 2]), path.unlink):  # noqa: B023
            damage()
            with pytest.raises(UserError, match=r"damaged|no results yet"):
                secondguess.show("reviews")
            assert {line["run"]: line["status"] for line in secondguess.list()} == {
                "reviews": "unavailable",
                "other": "complete",
            }
        path.write_bytes(content)
    pd.testing.assert_frame_equal(secondguess.show("reviews").to_frame(), secondguess.show("other").to_frame())


@pytest.mark.parametrize("name", ["../out", "/tmp/out", "a/b", "a\\b", "..", ".hidden", "", "a\0b"])
def test_a_name_cannot_escape_the_workspace(tmp_path, name):
    (workspace := tmp_path / "inner").mkdir()
    for work in (
        lambda **options: secondguess.import_(logits=[1.5], name=name, **options),
        lambda **options: secondguess.delete(name, **options),
    ):
        with pytest.raises(UserError, match="cannot be a run's name"):
            work(workspace=workspace)
    assert list(tmp_path.rglob("*")) == [workspace]


def test_a_studys_name_is_never_a_path(run, workspace):
    secondguess.study.create("../../out", ["reviews:attention", "reviews:random"], texts=2, progress=False)
    assert sorted(path.name for path in workspace.iterdir()) == ["cached_runs", "judgements.sqlite"]
    assert not (workspace / "../../out").exists()
