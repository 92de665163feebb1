"""An analysis in a process of its own. All that it needs and leaves is in its run's folder, so it outlives the page."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

from secondguess import access
from secondguess.errors import UserError
from secondguess.runs.activity import FILE as ACTIVITY
from secondguess.runs.activity import read_activity
from secondguess.runs.manifest import MANIFEST
from secondguess.runs.workspace import LOCK, Workspace
from secondguess.storage import holding, write_json

Status = Literal["running", "done", "failed", "stopped"]

JOB, UPLOAD, RECORD, RESULT, LOG = "job", "upload", "job.json", "result.json", "log.txt"
STOP_SECONDS = 10


class Job:
    def __init__(self, run_folder: Path) -> None:
        self.name, self.run_folder, self._folder = run_folder.name, run_folder, run_folder / JOB
        self._record = json.loads((self._folder / RECORD).read_bytes())
        self.started = float(self._record["started"])

    @property
    def status(self) -> Status:
        if self._process():
            return "running"
        if (result := self._result()) is None:
            return "failed" if "Traceback" in self._log() and "cancelled" not in self._record else "stopped"
        return "failed" if "error" in result else "done"

    @property
    def problem(self) -> str:
        return str((self._result() or {}).get("error") or self._log().strip().rpartition("\n")[2])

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

    def dismiss(self) -> None:
        """A run with results stays, with its file. Of one without, nothing stays."""
        self.cancel()
        shutil.rmtree(self._folder, ignore_errors=True)
        if not self.has_results:
            shutil.rmtree(self.run_folder, ignore_errors=True)

    def _process(self) -> psutil.Process | None:
        with suppress(psutil.Error, KeyError, TypeError, ValueError):
            process = psutil.Process(self._record["pid"])
            # The number may have passed to another process, or the folder come from another machine.
            if process.status() != psutil.STATUS_ZOMBIE and Path(process.cwd()) == self._folder.resolve():
                return process
        return None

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
    jobs = []
    for record in workspace.runs_folder.glob(f"[!.]*/{JOB}/{RECORD}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            jobs.append(Job(record.parent.parent))
    return sorted(jobs, key=lambda job: -job.started)


def safe_file_name(name: str) -> str:
    """A browser may send any name at all."""
    stem = re.sub(r"[^\w.() -]", "_", name.replace("\\", "/").rpartition("/")[2]).strip(". -")
    return stem.encode()[-100:].decode(errors="ignore") or "upload"


def start_job(workspace: Workspace, name: str, model: str, file: Path, flags: list[str]) -> Job:
    """The file is copied into the run's folder, and so goes when the run is deleted."""
    access.require_writable()
    folder = workspace.folder(name)
    busy = "Another analysis is just starting. Try again in a moment."
    with holding(workspace.runs_folder / f"{LOCK}-jobs", if_busy=busy, if_unwritable="Serve another --workspace."):
        # Two would slow each other far more than by half.
        if running := [job.name for job in list_jobs(workspace) if job.status == "running"]:
            raise UserError(f"The analysis '{running[0]}' is still running. Wait for it, or cancel it.")
        if folder.exists():
            raise UserError(f"There is already a run called '{name}'. Choose another name.")
        try:
            (folder / UPLOAD).mkdir(parents=True)
            (folder / JOB).mkdir()
            copied = shutil.copyfile(file, folder / UPLOAD / file.name)
            return _launch(
                folder, [*flags, f"--name={name}", f"--workspace={workspace.root}", "--", model, str(copied)]
            )
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise


def _launch(run_folder: Path, arguments: list[str]) -> Job:
    folder, environment = run_folder / JOB, dict(os.environ)
    environment.pop(access.PASSWORD_VARIABLE, None)
    with (folder / RESULT).open("wb") as result, (folder / LOG).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "secondguess", "analyze", "--json", *arguments],
            cwd=folder,  # It holds no folder that a hub name could be taken for.
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=result,
            stderr=log,
            start_new_session=True,
        )
    write_json(folder / RECORD, {"pid": process.pid, "started": time.time()})
    return Job(run_folder)
