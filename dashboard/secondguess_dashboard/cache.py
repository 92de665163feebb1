"""All that the dashboard keeps in memory. Every viewer shares one copy of a run."""

import hmac
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import pandas as pd
import streamlit as st

from secondguess import access
from secondguess.errors import UserError
from secondguess.judgements.database import Database
from secondguess.judgements.pins import Pin, all_pins
from secondguess.judgements.queue import Queue
from secondguess.judgements.results import StudyResults
from secondguess.judgements.review import Review
from secondguess.judgements.study import Study
from secondguess.runs import saliency_reports
from secondguess.runs.comparison import Comparison
from secondguess.runs.manifest import MANIFEST
from secondguess.runs.run import Run
from secondguess.runs.workspace import Workspace
from secondguess.saliency.explanation import Texts
from secondguess_dashboard.page_views import RunView

if TYPE_CHECKING:
    from secondguess.pipeline.live import LiveModel

MAX_MODELS, MAX_TYPED_TEXTS = 3, 500

_runs: "WeakValueDictionary[object, Run]" = WeakValueDictionary()
_loaded: "WeakValueDictionary[str, LiveModel]" = WeakValueDictionary()
_typed: dict[str, Texts] = {}
_SALT = secrets.token_bytes(16)


def current_run() -> Run:
    """The run that the viewer chose, as it now stands on disk."""
    return named_run(RunView.read().run or "")


def named_run(name: str) -> Run:
    folder = Workspace().existing_folder(name)
    return _open(str(folder), stamp(folder))


def other_runs(run: Run) -> list[Run]:
    return [other for other in all_runs() if other.name != run.name]


def all_runs() -> list[Run]:
    """Those that open. Only their manifests are read."""
    workspace, found = Workspace(), []
    for name in sorted(workspace.names()):
        with suppress(UserError):
            found.append(_glance(str(workspace.folder(name)), stamp(workspace.folder(name))))
    return found


def comparison(names: list[str], *, seeds: bool) -> Comparison:
    folders = [Workspace().existing_folder(name) for name in names]
    return _comparison([(str(folder), stamp(folder)) for folder in folders], seeds)


def shifted_rows(run: Run, key: str) -> pd.DataFrame:
    return _shifted_rows(run, key, str(run.stage(f"shift.{key}").folder))


def error_words(run: Run, method: str | None) -> pd.DataFrame:
    stages = ("outputs", "rows") if method is None else ("saliency",)
    return _error_words(run, method, [run.stage(name).key for name in stages])


def database() -> Database:
    return Database(Workspace().root, read_only=access.is_read_only())


def review(run: Run) -> Review:
    """The marks are read afresh each time."""
    return Review(database(), run, _queue(run, str(run.folder), run.stage("evaluation").key, run.stage("rows").key))


def pins() -> list[Pin]:
    return _pins(str(Workspace().root), database().stamp())


def study_results(name: str) -> StudyResults:
    return _study_results(str(Workspace().root), name, database().stamp())


def live_model(run: Run) -> "LiveModel":
    """Loaded once for all viewers. This is the only way by which the dashboard comes to import torch."""
    access.require_writable()
    return _live_model(run, run.maps.model_key)


def loaded_model(run: Run) -> "LiveModel | None":
    return _loaded.get(run.maps.model_key)


def keep_typed(texts: Texts) -> str:
    """A key for the address, which gives nothing away of the texts. The latest are kept, in memory alone."""
    key = hmac.new(_SALT, ascii(texts).encode(), "sha256").hexdigest()[:16]
    _typed[key] = _typed.pop(key, texts)
    for oldest in list(_typed)[:-MAX_TYPED_TEXTS]:
        _typed.pop(oldest, None)
    return key


def typed_texts(key: str | None) -> Texts | None:
    return _typed.get(key or "")


def stamp(run_folder: Path) -> tuple[int, int] | None:
    """Changes whenever the run does."""
    try:
        status = (run_folder / MANIFEST).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@st.cache_resource(max_entries=4, show_spinner=False)
def _open(folder: str, stamp: tuple[int, int] | None) -> Run:
    return _shared(folder, stamp)


def _shared(folder: str, stamp: tuple[int, int] | None) -> Run:
    """The one copy, for as long as anything holds it."""
    return _runs.get((folder, stamp)) or _runs.setdefault((folder, stamp), Run(folder))


@st.cache_resource(max_entries=200, show_spinner=False)
def _glance(folder: str, stamp: tuple[int, int] | None) -> Run:
    """Apart from `_open`, so that it pushes out no run whose rows are loaded."""
    return Run(folder)


@st.cache_resource(max_entries=2, show_spinner=False)
def _comparison(runs: list[tuple[str, tuple[int, int] | None]], seeds: bool) -> Comparison:
    return Comparison([_shared(*run) for run in runs], seeds=seeds)


@st.cache_resource(max_entries=4, show_spinner=False)
def _shifted_rows(_run: Run, key: str, stage_folder: str) -> pd.DataFrame:
    return _run.shifted_rows(key)


@st.cache_resource(max_entries=20, show_spinner="Counting words")
def _error_words(_run: Run, method: str | None, stage_keys: list[str]) -> pd.DataFrame:
    return saliency_reports.error_words(_run, method)


@st.cache_resource(max_entries=4, show_spinner=False)
def _queue(_run: Run, folder: str, *stage_keys: str) -> Queue:
    return Queue(_run)


@st.cache_resource(max_entries=2, ttl=600, show_spinner=False)
def _study_results(workspace: str, name: str, stamp: object) -> StudyResults:
    return StudyResults(Study(Database(Path(workspace)), name))


@st.cache_resource(max_entries=1, ttl=600, show_spinner=False)
def _pins(workspace: str, stamp: object) -> list[Pin]:
    return all_pins(Database(Path(workspace)))


@st.cache_resource(max_entries=MAX_MODELS, show_spinner=False)
def _live_model(_run: Run, model_key: str) -> "LiveModel":
    from secondguess.pipeline.live import LiveModel

    model = _loaded[model_key] = LiveModel(_run)
    return model
