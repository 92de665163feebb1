"""All that the dashboard keeps in memory. Every viewer shares one copy of a run."""

from contextlib import suppress
from pathlib import Path

import pandas as pd
import streamlit as st

from secondguess.errors import UserError
from secondguess.runs.manifest import MANIFEST
from secondguess.runs.run import Run
from secondguess.runs.workspace import Workspace

RUN_KEY = "run"


def current_run() -> Run:
    """The run that the viewer chose, as it now stands on disk."""
    folder = Workspace().existing_folder(st.session_state[RUN_KEY])
    return _open(str(folder), stamp(folder))


def other_runs(run: Run) -> list[Run]:
    """Those that open. Only their manifests are read."""
    workspace, found = Workspace(), []
    for name in sorted(set(workspace.names()) - {run.name}):
        with suppress(UserError):
            found.append(_glance(str(workspace.folder(name)), stamp(workspace.folder(name))))
    return found


def shifted_rows(run: Run, key: str) -> pd.DataFrame:
    return _shifted_rows(run, key, str(run.stage(f"shift.{key}").folder))


def stamp(run_folder: Path) -> tuple[int, int] | None:
    """Changes whenever the run does."""
    try:
        status = (run_folder / MANIFEST).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@st.cache_resource(max_entries=4, show_spinner=False)
def _open(folder: str, stamp: tuple[int, int] | None) -> Run:
    return Run(folder)


@st.cache_resource(max_entries=200, show_spinner=False)
def _glance(folder: str, stamp: tuple[int, int] | None) -> Run:
    """Apart from `_open`, so that it pushes out no run whose rows are loaded."""
    return Run(folder)


@st.cache_resource(max_entries=4, show_spinner=False)
def _shifted_rows(_run: Run, key: str, stage_folder: str) -> pd.DataFrame:
    return _run.shifted_rows(key)
