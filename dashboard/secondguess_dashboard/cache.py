"""All that the dashboard keeps in memory. Every viewer shares one copy of a run."""

from pathlib import Path

import streamlit as st

from secondguess.runs.manifest import MANIFEST
from secondguess.runs.run import Run
from secondguess.runs.workspace import Workspace

RUN_KEY = "run"


def current_run() -> Run:
    """The run that the viewer chose, as it now stands on disk."""
    folder = Workspace().existing_folder(st.session_state[RUN_KEY])
    return _open(str(folder), stamp(folder))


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
