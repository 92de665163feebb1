"""Work on a run in a process of its own. All that it needs and leaves is in the run's folder, so it outlives a page."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.features import status_of
from secondguess.declaring import flags_of
from secondguess.errors import UserError
from secondguess.files.outputs import Origin, Output
from secondguess.files.permissions import OWNER, create_file, make_folder
from secondguess.files.writing import holding, write_json
from secondguess.messages import Message, flag
from secondguess.models.consent import FROM_A_PAGE
from secondguess.priority import lower_priority
from secondguess.serving import access
from secondguess.store.activity import FILE as ACTIVITY
from secondguess.store.activity import read_activity
from secondguess.store.contents import JOB, JOB_RECORD, LOCK, UPLOAD, restrict_run
from secondguess.store.deleting import remove_run
from secondguess.store.manifest import MANIFEST
from secondguess.store.upgrades import message_from_prose
from secondguess.store.workspace import RESERVED_ON_WINDOWS, Workspace

Status = Literal["running", "done", "failed", "stopped"]

RECORD, RESULT, LOG = JOB_RECORD, "result.json", "log.txt"
STOP_SECONDS = 10
COMMANDS = ("analyze", "attack", "demo", "explain", "import", "problems", "sweep")
REFUSED_OPTIONS = (flag("trust_remote_code"), flag("ray"))


class Job:
    def __init__(self, run_folder: Path) -> None:
        self.name, self.run_folder, self._folder = run_folder.name, run_folder, run_folder / JOB
        self._record = json.loads((self._folder / RECORD).read_bytes())
        self.started = float(self._record["started"])
        self.arguments: list[str] = self._record.get("arguments", [])
        self.form: dict[str, Any] | None = self._record.get("form")
        """The `model`, `file` and `options` of an analysis that began with an upload."""

    @property
    def status(self) -> Status:
        if self._process():
            return "running"
        if self._was_finished_elsewhere():
            return "done"
        if (result := self._result()) is None:
            return "failed" if "Traceback" in self._log() and "cancelled" not in self._record else "stopped"
        return "failed" if "error" in result else "done"

    @property
    def problem(self) -> Message:
        if "message" in (result := self._result() or {}):
            return Message.restore(result["error"], result["message"])
        return message_from_prose(str(result.get("error") or self._log().strip().rpartition("\n")[2]))

    @property
    def progress(self) -> tuple[str, float]:
        activity = read_activity(self.run_folder)
        return activity if activity and activity.description != "Starting" else ("Fetching and loading the model", 0.0)

    @property
    def has_results(self) -> bool:
        return (self.run_folder / MANIFEST).is_file()

    def cancel(self) -> None:
        """Every stage is written whole or not at all, so it can be killed at any point."""
        access.require_writable()
        if process := self._process():
            with suppress(psutil.Error):
                process.kill()
                process.wait(STOP_SECONDS)
            (self.run_folder / ACTIVITY).unlink(missing_ok=True)
            write_json(self._folder / RECORD, self._record | {"cancelled": True})

    def resume(self) -> "Job":
        """The same command again, which takes up what is stored."""
        workspace = Workspace(self.run_folder.parent.parent)
        with _starting(workspace):
            return _launch(self.run_folder, self.arguments, self.form)

    def dismiss(self) -> None:
        """A run with results stays, with its file. One without is deleted."""
        self.cancel()
        for name in (RECORD, RESULT, LOG):
            (self._folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            self._folder.rmdir()
        if not self.has_results and self.run_folder.is_dir():
            with suppress(UserError):  # Another command has taken up the run.
                remove_run(Workspace(self.run_folder.parent.parent), self.run_folder)

    def _process(self) -> psutil.Process | None:
        with suppress(psutil.Error, KeyError, TypeError, ValueError):
            process = psutil.Process(self._record["pid"])
            # The number may have passed to another process, or the folder come from another machine.
            if process.status() != psutil.STATUS_ZOMBIE and Path(process.cwd()) == self._folder.resolve():
                return process
        return None

    def _was_finished_elsewhere(self) -> bool:
        """An addition leaves no sign in the manifest that it was asked for, so only an analysis can be told."""
        with suppress(UserError, OSError):
            is_newer = (self.run_folder / MANIFEST).stat().st_mtime > self.started
            return (
                is_newer
                and self.arguments[:1] in ([], ["analyze"])
                and status_of(BaseRun(self.run_folder)) == "complete"
            )
        return False

    def _result(self) -> dict | None:
        try:
            return dict(json.loads((self._folder / RESULT).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def _log(self) -> str:
        with suppress(OSError):
            return (self._folder / LOG).read_text(errors="replace")[-4000:]
        return ""


def list_jobs(workspace: Workspace) -> list[Job]:
    """Newest first."""
    jobs = (job_in(record.parent.parent) for record in workspace.runs_folder.glob(f"[!.]*/{JOB}/{RECORD}"))
    return sorted(filter(None, jobs), key=lambda job: -job.started)


def job_in(run_folder: Path) -> Job | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return Job(run_folder)
    return None


def safe_file_name(name: str) -> str:
    """A browser may send any name at all."""
    stem = re.sub(r"[^\w.() -]", "_", name.replace("\\", "/").rpartition("/")[2]).strip(". -")
    stem = stem.encode()[-100:].decode(errors="ignore") or "upload"
    return f"_{stem}" if RESERVED_ON_WINDOWS.fullmatch(stem) else stem


def start_job(
    workspace: Workspace,
    name: str,
    model: str,
    file: Path,
    options: dict[str, Any],
    *,
    training: Path | None = None,
    replacing: bool = False,
) -> Job:
    """The files are copied into the run's folder, and so go when the run is deleted."""
    folder = workspace.folder(name)
    with _starting(workspace):
        is_new = name not in workspace.names() and job_in(folder) is None
        if not (is_new or replacing):
            raise UserError(f"There is already a run called '{name}'. Choose another name.")
        try:
            restrict_run(folder, OWNER)
            kept = _keep_upload(file, folder / UPLOAD)
            options = options | ({"reference": str(_keep_upload(training, folder / UPLOAD))} if training else {})
            flags = flags_of(options | {"name": name, "workspace": workspace.root})
            form = {"model": model, "file": kept.name, "options": options}
            return _launch(folder, ["analyze", *flags, "--", model, str(kept)], form)
        except OSError:
            if is_new:
                with suppress(OSError):
                    remove_run(workspace, folder)
            raise


def add_to_run(run: BaseRun, command: str) -> Job:
    """Carry out one of the run's own commands, as `BaseRun.command` writes them."""
    with _starting(Workspace(run.folder.parent.parent)):
        earlier = job_in(run.folder)
        return _launch(run.folder, shlex.split(command)[1:], earlier.form if earlier else None)


def may_start(arguments: list[str]) -> bool:
    """A run may have been copied from anywhere, and a page never runs a model's own code or reaches a cluster."""
    return bool(arguments) and arguments[0] in COMMANDS and not any(a.startswith(REFUSED_OPTIONS) for a in arguments)


@contextmanager
def _starting(workspace: Workspace) -> Iterator[None]:
    access.require_writable()
    busy = "Another analysis is just starting. Try again in a moment."
    with holding(workspace.runs_folder / f"{LOCK}-jobs", if_busy=busy, if_unwritable="Serve another workspace."):
        # Two would slow each other far more than by half.
        if running := [job.name for job in list_jobs(workspace) if job.status == "running"]:
            raise UserError(f"The analysis '{running[0]}' is still running. Wait for it, or cancel it.")
        yield


def _keep_upload(file: Path, folder: Path) -> Path:
    """A deleted run of this name may have left a file there that another run analysed."""
    if file.parent == folder:
        return file
    make_folder(folder)
    paths = (folder / (file.name if number == 1 else f"{number}-{file.name}") for number in itertools.count(1))
    output = Output(next(path for path in paths if not path.exists()), UPLOAD, Origin(readers=OWNER))
    with output.writing() as temporary:
        shutil.copyfile(file, temporary)
    return output.path


def _launch(run_folder: Path, arguments: list[str], form: dict[str, Any] | None) -> Job:
    if not may_start(arguments):
        raise UserError("A page cannot start this. Repeat its command in a terminal.")
    folder, environment = run_folder / JOB, os.environ | {FROM_A_PAGE: "1"}
    for secret in (access.PASSWORD_VARIABLE, access.TOKEN_VARIABLE):
        environment.pop(secret, None)
    make_folder(folder)
    for name in (RESULT, LOG):
        (folder / name).unlink(missing_ok=True)
        create_file(folder / name)
    started = time.time()
    with (folder / RESULT).open("wb") as result, (folder / LOG).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "secondguess", arguments[0], flag("json"), *arguments[1:]],
            cwd=folder,  # It holds no folder that a hub name could be taken for.
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=result,
            stderr=log,
            start_new_session=True,
        )
    lower_priority(process.pid)
    write_json(folder / RECORD, {"pid": process.pid, "started": started, "arguments": arguments, "form": form})
    return Job(run_folder)
