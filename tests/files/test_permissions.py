import os
import stat
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import secondguess
from secondguess.files import writing
from secondguess.files.permissions import OWNER, readers_of_source
from tests.samples import reviews

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")]


@pytest.fixture
def place(monkeypatch):
    """A workspace that anyone can get to, as pytest's own folders are not."""
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        monkeypatch.setenv("SECONDGUESS_WORKSPACE", name)
        yield Path(name)
    os.umask(before)


def modes(path):
    return {stat.S_IMODE(one.stat().st_mode) for one in [path, *path.rglob("*")]}


def saved(path, mode, seed=0):
    reviews(200, seed=seed).to_csv(path, index=False)
    path.chmod(mode)
    return path


def imported(place, mode):
    (folder := place / "inputs").mkdir(exist_ok=True)
    np.savez(path := folder / "arrays.npz", logits=np.eye(3), text=["a", "b", "c"])
    path.chmod(mode)
    return path


def analyse(model, data, **options):
    return secondguess.analyze(model, data, name="run", mc_passes=0, progress=False, **options)


@pytest.mark.parametrize(
    ("file", "folder", "umask", "expected"),
    [
        (0o644, 0o755, 0o022, {0o755, 0o644}),
        (0o640, 0o755, 0o022, {0o750, 0o640}),
        (0o600, 0o755, 0o022, {0o700, 0o600}),
        (0o604, 0o755, 0o022, {0o700, 0o600}),
        (0o644, 0o700, 0o022, {0o700, 0o600}),
        (0o644, 0o750, 0o022, {0o750, 0o640}),
        (0o644, 0o755, 0o077, {0o700, 0o600}),
    ],
)
def test_a_run_and_its_export_are_no_more_readable_than_its_file(place, file, folder, umask, expected):
    (path := imported(place, file)).parent.chmod(folder)
    os.umask(umask)
    run = secondguess.import_(path, progress=False)
    path.unlink()
    assert modes(run.folder) == expected
    assert modes(secondguess.export(run, place / "out.csv")) == {min(expected)}


def test_another_groups_file_is_not_opened_to_ours(place):
    others = [os.getegid() + 1] if os.geteuid() == 0 else list(set(os.getgroups()) - {os.getegid()})
    if not others:
        pytest.skip("needs a second group")
    os.chown(path := imported(place, 0o640), -1, others[0])
    assert modes(secondguess.import_(path, name="ours", progress=False).folder) == {0o700, 0o600}
    os.chown(place / "cached_runs", -1, others[0])
    (place / "cached_runs").chmod(0o2755)
    assert {mode & 0o777 for mode in modes(secondguess.import_(path, name="theirs").folder)} == {0o750, 0o640}


def test_a_pipe_and_a_folder_with_one_private_file_are_their_owners(place):
    os.mkfifo(place / "pipe", 0o644)
    assert readers_of_source(place / "pipe") == readers_of_source(imported(place, 0o600).parent) == OWNER


def test_private_rows_are_private_from_the_first_byte_and_wherever_they_go(place, model_folder, monkeypatch):
    seen, flush = set(), writing.flush_to_disk
    monkeypatch.setattr(writing, "flush_to_disk", lambda path: (seen.update(modes(path)), flush(path)))
    data = saved(place / "data.csv", 0o600)
    run = analyse(model_folder, data, explain=1)
    secondguess.study.create("mine", ["run:attention", "run:random"], texts=2, practice=0, progress=False)
    secondguess.gate(run, risk=0.9, estimator="sr", out=place / "gate")
    secondguess.score(place / "gate", data, out=place / "shards", progress=False)
    secondguess.study.export("mine", place / "answers.csv")
    secondguess.review(run, out=place / "corrected.csv")
    secondguess.compare(run).scores().save(place / "table.md")
    assert seen == {0o600}
    made = [path for path in place.iterdir() if path.name != "cached_runs"]
    assert set().union(*map(modes, [run.folder, *made])) == {0o700, 0o600}


@pytest.mark.parametrize("option", ["calibration", "reference", "shift", "frame", "attack", "replay"])
def test_a_run_closes_when_it_gains_private_texts(place, model_folder, toy_attack, option):
    data, private = saved(place / "data.csv", 0o644), saved(place / "private.csv", 0o600, seed=1)
    run = analyse(model_folder, data)
    assert modes(run.folder) == {0o755, 0o644}
    if option == "attack":
        secondguess.attack(run, shift=private, progress=False)
    elif option == "replay":
        other = secondguess.analyze(model_folder, reviews(200), mc_passes=0, progress=False)
        secondguess.attack(run, replay=secondguess.attack(other, kinds="synonyms", rows=3, check_rows=0))
    else:
        analyse(model_folder, data, **({"shift": reviews(9)} if option == "frame" else {option: private}))
    assert modes(run.folder) == {0o700, 0o600}


def test_judgements_close_when_they_gain_private_texts(place, model_folder):
    run = analyse(model_folder, saved(place / "data.csv", 0o644))
    secondguess.review(run).mark(0, "ambiguous")
    assert modes(place / "judgements.sqlite") == {0o644}
    secondguess.review(analyse(model_folder, reviews(200))).mark(0, "ambiguous", note="private")
    assert modes(place / "judgements.sqlite") == {0o600}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
def test_replacing_a_file_never_loosens_it(place, mode):
    run = secondguess.import_(imported(place, 0o644), progress=False)
    secondguess.export(run, out := place / "out.csv").chmod(mode)
    assert modes(secondguess.export(run, out)) == {mode}
