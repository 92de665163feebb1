import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import secondguess
from secondguess import UserError
from secondguess.files.outputs import Origin, Output
from secondguess.reporting import printer
from tests.samples import reviews

COMMANDS = {
    "export reviews": "csv",
    "review reviews": "csv",
    "compare reviews": "csv",
    "figure confusion reviews": "png",
    "report reviews --failures 0": "html",
    "study export blind": "csv",
    "score GATE DATA": "csv",
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory, finished_run):
    return secondguess.gate(finished_run, risk=0.6, estimator="sr", out=tmp_path_factory.mktemp("gate")).out


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_only_a_commands_own_unchanged_output_is_replaced(study, gate, cli, tmp_path, monkeypatch, command):
    monkeypatch.setattr(printer, "draw", lambda *_: b"a picture")
    reviews(5).to_csv(data := tmp_path / "new.csv", index=False)
    out = tmp_path / f"out.{COMMANDS[command]}"
    words = [*({"GATE": gate, "DATA": data}.get(word, word) for word in command.split()), "--out", out]
    out.write_text("mine")
    status, _, log = cli(*words)
    assert (status, "--force" in log, out.read_text()) == (2, True, "mine")
    out.chmod(0o666)
    assert (cli(*words, "--force")[0], cli(*words)[0], out.stat().st_mode & 0o077) == (0, 0, 0)
    out.write_bytes(edited := out.read_bytes().swapcase())
    status, _, log = cli(*words)
    assert (status, "has changed since" in log, out.read_bytes()) == (2, True, edited)


def test_a_repeat_may_bring_other_data_but_not_be_another_command(run, finished_awkward_run, tmp_path):
    out = secondguess.export(run, tmp_path / "out.csv")
    secondguess.export(finished_awkward_run, out)
    assert len(pd.read_csv(out)) == 400
    for work in (secondguess.review(run).export, secondguess.compare(run).scores().save):
        with pytest.raises(UserError, match="was not written by"):
            work(out)
    with pytest.raises(UserError, match="was not written by"):
        secondguess.export(run, shutil.copy(out, tmp_path / "same columns.csv"))


@pytest.mark.slow
def test_no_input_is_replaced_even_by_force(run, gate, model_folder, tmp_path):
    data = secondguess.export(run, tmp_path / "rows.csv")
    again = secondguess.analyze(model_folder, data, text="text", label="label", mc_passes=0, progress=False)
    os.link(data, link := tmp_path / "link.csv")
    content = data.read_bytes()
    for work in (
        lambda out: secondguess.export(again, out, force=True),
        lambda out: secondguess.review(again, out=out, force=True),
        lambda out: secondguess.compare(again).scores().save(out, force=True),
        lambda out: secondguess.gate(again, risk=0.6, out=out, force=True),
        lambda out: secondguess.score(gate, data, out=out, force=True),
    ):
        for out in (data, link):
            with pytest.raises(UserError, match="is or holds"):
                work(out)
    with pytest.raises(UserError, match="is or holds"):
        secondguess.export(run, run.stage("rows").folder / "rows.parquet", force=True)
    with pytest.raises(UserError, match="is or holds"):
        secondguess.score(gate, data, out=tmp_path, force=True)
    assert data.read_bytes() == content


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output(out := tmp_path / "out.csv", "export", Origin())
    with pytest.raises(UserError, match="already there"), output.writing():
        out.write_text("mine")
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "mine")


def test_stops_between_the_record_and_the_file_lock_no_repeat_out(tmp_path, monkeypatch):
    out, replace = tmp_path / "out.csv", Path.replace
    Output(out, "export", Origin()).write(b"first")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda self, to: 1 / 0 if to == out else replace(self, to))
        for content in (b"second", b"third"):
            with pytest.raises(ZeroDivisionError):
                Output(out, "export", Origin()).write(content)
    assert out.read_bytes() == b"first"
    assert Output(out, "export", Origin()).write(b"fourth").read_bytes() == b"fourth"


def test_a_record_of_format_1_is_read(tmp_path):
    (out := tmp_path / "out.csv").write_bytes(b"123456789")
    (tmp_path / ".out.csv.secondguess").write_text('{"format_version": 1, "written": [["export", "9:cbf43926"]]}')
    assert Output(out, "export", Origin()).write(b"new").read_bytes() == b"new"


def test_a_users_shards_need_force_which_spares_other_files(gate, tmp_path):
    (out := tmp_path / "shards").mkdir()
    for number in (0, 1):
        reviews(3).to_parquet(out / f"part-{number:06}.parquet")
    with pytest.raises(UserError, match="--force"):
        secondguess.score(gate, reviews(5), out=out)
    (out / "notes.txt").write_text("mine")
    secondguess.score(gate, reviews(5), out=out, force=True)
    assert sorted(path.name for path in out.iterdir()) == ["notes.txt", "part-000000.parquet"]
    assert len(pd.read_parquet(out / "part-000000.parquet")) == 5


@pytest.mark.parametrize("name", ["notes.txt", "gate.json"])
@pytest.mark.slow
def test_a_gate_needs_force_for_a_users_folder_and_never_wipes_it(run, tmp_path, name):
    (out := tmp_path / "mine").mkdir()
    (out / name).write_text("{}")
    with pytest.raises(UserError, match="--force"):
        secondguess.gate(run, risk=0.6, estimator="sr", out=out)
    (out / "notes.txt").write_text("mine")
    secondguess.gate(run, risk=0.6, estimator="sr", out=out, force=True)
    assert (secondguess.load(out).estimator, (out / "notes.txt").read_text()) == ("sr", "mine")
