import itertools
import json
import shlex
import shutil
from pathlib import Path

import pytest

import secondguess
from secondguess import UserError
from secondguess.serving import jobs
from secondguess.store.workspace import Workspace
from tests.samples import rewrite_manifest


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def another_run(run, part, **changes):
    folder = shutil.copytree(run.folder, run.folder.with_name("other"))
    rewrite_manifest(folder, run.manifest | {part: run.manifest[part] | changes})


@pytest.fixture
def start_job(data_file, monkeypatch):
    """Its process never starts."""
    monkeypatch.setattr(jobs.subprocess, "Popen", lambda *_, **__: type("Process", (), {"pid": -1}))
    monkeypatch.setattr(jobs, "lower_priority", lambda pid: None)
    return lambda name: jobs.start_job(Workspace(), name, "model", data_file, {})


def test_models_and_users_files_stay_and_the_name_is_free_again(explained_run, tatu_folder, data_file, cli):
    folder, before = explained_run.folder, files(explained_run.folder)
    shutil.copytree(tatu_folder, folder / "model")
    stage = explained_run.stage("rows").folder.relative_to(folder)
    for name in ("stages/tries/checkpoint.state", "notes.txt", "upload/mine.csv", "maps/a.json", stage / "b.parquet"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    secondguess.export("reviews", folder / "rows.csv")
    secondguess.gate("reviews", risk=0.6, estimator="sr", out=folder / "gate")
    theirs = {name: content for name, content in files(folder).items() if name not in before}
    status, out, log = cli("delete", "reviews", "--json")
    assert (status, files(folder), secondguess.list()) == (0, theirs, [])
    assert json.loads(out)["kept_models"] == [str(folder / "model"), str(folder / "stages/tries")]
    assert "'notes.txt'" in log

    assert secondguess.analyze(folder / "model", data_file, name="reviews", mc_passes=0).status == "complete"
    assert (folder / "stages/tries/checkpoint.state").exists()
    secondguess.delete("reviews")
    with pytest.raises(UserError, match="add --model"):
        secondguess.delete("reviews")
    (folder / "model/notes.txt").write_text("mine")
    assert cli(*shlex.split(log.partition("run: secondguess ")[2]))[0] == 0
    left = set(files(folder))
    assert {name for name in left if name.startswith(("model", "stages/tries"))} == {"model/notes.txt"}
    assert {"notes.txt", "rows.csv", "gate/gate.json"} <= left


@pytest.mark.parametrize("key", ["name", "moved_to"])
def test_a_model_is_not_removed_while_another_run_uses_it(run, tatu_folder, key):
    another_run(run, "model", **{key: str(run.folder / "model")})
    shutil.copytree(tatu_folder, run.folder / "model")
    before = files(run.folder)
    with pytest.raises(UserError, match="used by 'other'"):
        secondguess.delete("reviews", model=True)
    assert files(run.folder) == before
    secondguess.delete("other")
    secondguess.delete("reviews", model=True)
    assert not run.folder.exists()


def test_a_deletion_stopped_at_any_step_shows_the_whole_run_or_none(workspace, monkeypatch):
    folder, steps = workspace / "cached_runs" / "old", []

    def stopping(action):
        return lambda *arguments, **options: action(*arguments, **options) if steps.pop() else 1 / 0

    for at in itertools.count():
        shutil.copytree(Path(__file__).parents[1] / "fixtures/format_4", folder, dirs_exist_ok=True)
        for name in (".lock", "checkpoint.state"):
            (folder / name).touch()
        steps[:] = [False] + [True] * at
        with monkeypatch.context() as patch:
            for name in ("unlink", "replace", "rmdir"):
                patch.setattr(Path, name, stopping(getattr(Path, name)))
            try:
                secondguess.delete("old")
                break
            except ZeroDivisionError:
                pass
        assert [line["status"] for line in secondguess.list()] in ([], ["complete"])
        secondguess.delete("old")
        assert list(folder.iterdir()) == [folder / "checkpoint.state"]
    assert at > 20


def test_a_linked_run_loses_only_its_link(run):
    run.folder.with_name("link").symlink_to(run.folder)
    secondguess.delete("link")
    assert [(line["run"], line["status"]) for line in secondguess.list()] == [("reviews", "complete")]


def test_dismissing_removes_an_upload_and_keeps_a_model(start_job):
    job = start_job("new")
    assert not any(path.stat().st_mode & 0o077 for path in [job.run_folder, *job.run_folder.rglob("*")])
    (job.run_folder / "checkpoint.state").write_text("mine")
    job.dismiss()
    assert list(job.run_folder.iterdir()) == [job.run_folder / "checkpoint.state"]


@pytest.mark.parametrize("reason", ["analysed", "edited"])
def test_an_upload_stays_if_it_was_edited_or_another_run_analysed_it(run, start_job, data_file, reason):
    job = start_job("new")
    upload = job.run_folder / "upload" / data_file.name
    if reason == "edited":
        upload.write_text("mine")
    else:
        another_run(run, "data", source=str(upload))
    content = upload.read_bytes()
    job.dismiss()
    start_job("new").dismiss()
    assert {path: path.read_bytes() for path in upload.parent.glob("[!.]*")} == {upload: content}


def test_an_upload_of_an_earlier_release_goes_with_its_run(run):
    (upload := run.folder / "upload" / "rows.csv").parent.mkdir()
    upload.write_text("text")
    rewrite_manifest(run.folder, run.manifest | {"data": run.manifest["data"] | {"source": str(upload)}})
    secondguess.delete("reviews")
    assert not run.folder.exists()


def test_names_that_windows_would_change_are_refused_there(monkeypatch):
    space = Workspace()
    monkeypatch.setattr("secondguess.store.workspace.sys", type("sys", (), {"platform": "win32"}))
    for name in ("run.", "NUL", "con.csv", "COM1", "a:b", "what?"):
        with pytest.raises(UserError, match="on Windows"):
            space.folder(name)
    assert [space.unused_name(name) for name in ("console", "v1.2", "aux")] == ["console", "v1.2", "run"]
