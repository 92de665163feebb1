"""All that the dashboard keeps in memory. Every viewer shares one copy of a run."""

import hmac
import secrets
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import streamlit as st
from cachetools import LRUCache

from secondguess.analysis.base_run import BaseRun
from secondguess.checks.options import CheckOptions
from secondguess.checks.result import Check
from secondguess.comparison.side_by_side import Comparison
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.diagnosis.training_review import Audit, TrainingQueue
from secondguess.errors import UserError
from secondguess.labels.queue import Queue
from secondguess.labels.review import Review
from secondguess.models.batch import Texts
from secondguess.reporting.pins import Pin, all_pins
from secondguess.run import Run
from secondguess.saliency import results as saliency_results
from secondguess.saliency.stored import maps_of
from secondguess.serving import access
from secondguess.store.database import Database
from secondguess.store.manifest import MANIFEST
from secondguess.store.workspace import Workspace
from secondguess.studies.results import StudyResults
from secondguess.studies.study import Study
from secondguess_dashboard.page_views import RunView

if TYPE_CHECKING:
    from secondguess.serving.live import LiveModel

MAX_MODELS, MAX_TYPED_TEXTS = 3, 500

_runs: "WeakValueDictionary[object, Run]" = WeakValueDictionary()
_loaded: "WeakValueDictionary[str, LiveModel]" = WeakValueDictionary()
_typed: LRUCache[str, Texts] = LRUCache(MAX_TYPED_TEXTS)
_typed_lock = threading.Lock()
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
    return _comparison(_stamped(names), seeds)


def check(new: str, old: str, tolerance: float) -> Check:
    return _check(_stamped([new, old]), tolerance, database().stamp())


def _stamped(names: list[str]) -> list[tuple[str, tuple[int, int] | None]]:
    return [(str(folder), stamp(folder)) for folder in map(Workspace().existing_folder, names)]


def shifted_rows(run: Run, key: str) -> pd.DataFrame:
    return _shifted_rows(run, key, str(run.stage(f"shift.{key}").folder))


def error_words(run: Run, method: str | None) -> pd.DataFrame:
    stages = filter(run.has_stage, ("outputs", "rows", "saliency", "distilled"))
    return _error_words(run, method, [run.stage(name).key for name in stages])


def database() -> Database:
    return Database(Workspace().root, read_only=access.is_read_only())


def review(run: BaseRun) -> Review:
    """The marks are read afresh each time."""
    return Review(database(), run, queue(run))


def queue(run: BaseRun) -> Queue:
    return _queue(run, str(run.folder), run.stage("evaluation").key, run.stage("rows").key)


def audit(run: BaseRun) -> Audit:
    """The marks are read afresh each time."""
    return Audit(database(), run, _training_queue(run, str(run.folder), run.stage(PROBLEMS).key))


def embed_description(encoder: str, description: str) -> np.ndarray:
    access.require_writable()
    return _sentence_encoder(encoder)([description], None)[0]


def pins() -> list[Pin]:
    return _pins(str(Workspace().root), database().stamp())


def study_results(name: str) -> StudyResults:
    return _study_results(str(Workspace().root), name, database().stamp())


def live_model(run: Run) -> "LiveModel":
    """Loaded once for all viewers."""
    access.require_writable()
    return _live_model(run, maps_of(run).model_key)


def loaded_model(run: Run) -> "LiveModel | None":
    return _loaded.get(maps_of(run).model_key)


def keep_typed(texts: Texts) -> str:
    """A key for the address, which gives nothing away of the texts. The latest are kept, in memory alone."""
    key = hmac.new(_SALT, ascii(texts).encode(), "sha256").hexdigest()[:16]
    with _typed_lock:
        _typed[key] = texts
    return key


def typed_texts(key: str | None) -> Texts | None:
    with _typed_lock:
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


@st.cache_resource(max_entries=2, show_spinner="Checking one run against the other")
def _check(runs: list[tuple[str, tuple[int, int] | None]], tolerance: float, judgements: object) -> Check:
    new, old = (_shared(*run) for run in runs)
    return Check(new, old, CheckOptions(tolerance=tolerance), database())


@st.cache_resource(max_entries=4, show_spinner=False)
def _shifted_rows(_run: Run, key: str, stage_folder: str) -> pd.DataFrame:
    return _run.shifted_rows(key)


@st.cache_resource(max_entries=20, show_spinner="Counting words")
def _error_words(_run: Run, method: str | None, stage_keys: list[str]) -> pd.DataFrame:
    return saliency_results.error_words(_run, method)


@st.cache_resource(max_entries=4, show_spinner=False)
def _queue(_run: BaseRun, folder: str, *stage_keys: str) -> Queue:
    return Queue(_run)


@st.cache_resource(max_entries=4, show_spinner=False)
def _training_queue(_run: BaseRun, folder: str, stage_key: str) -> TrainingQueue:
    return TrainingQueue(_run)


@st.cache_resource(max_entries=1, show_spinner="Loading the sentence encoder")
def _sentence_encoder(name: str) -> Any:
    from secondguess.serving.live import sentence_encoder

    return sentence_encoder(name)


@st.cache_resource(max_entries=2, ttl=600, show_spinner=False)
def _study_results(workspace: str, name: str, stamp: object) -> StudyResults:
    return StudyResults(Study(Database(Path(workspace)), name))


@st.cache_resource(max_entries=1, ttl=600, show_spinner=False)
def _pins(workspace: str, stamp: object) -> list[Pin]:
    return all_pins(Database(Path(workspace)))


@st.cache_resource(max_entries=MAX_MODELS, show_spinner=False)
def _live_model(_run: Run, model_key: str) -> "LiveModel":
    from secondguess.serving.live import LiveModel

    model = _loaded[model_key] = LiveModel(_run)
    return model
