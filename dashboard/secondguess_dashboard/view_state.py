"""The parts of a view that live in the URL, and what becomes of them when something else changes."""

from typing import Any, NamedTuple

import streamlit as st

from secondguess.runs.run import Run
from secondguess_dashboard import cache

SELECTION = ("row", "bin", "page", "texts_page")
LINKED_CONDITIONS = ("atom", "length", "region")
"""Filters that other pages set, and that have no widget."""
SUBJECT, PAGE, NEWS = "subject", "open_page", "news_to_tell"
COLUMN_CONDITIONS: dict[str, Any] = {"is": [], "contains": "", "min": None, "max": None}
# The widgets whose choices come from the run, with their defaults.
RUN_CHOICES: dict[str, Any] = {
    **dict.fromkeys(("true", "predicted", "class", "split", "column", "gate_by", "watch")),
}
USUAL_ESTIMATOR = "usual_estimator"
"""The default of the page that is open."""
PINNABLE_PAGES = ("overview", "failures", "atoms", "saliency", "calibration", "risk", "compare", "studies")
"""Those whose address brings back what was pinned."""
RUN_WIDGETS = ("variant", "shift", "probabilities", "method", "beside", "words_by")


class Subject(NamedTuple):
    """What a page is about, and how to get back to it."""

    runs: list[Run]
    study: str | None
    view: dict[str, Any]


def be_about(runs: list[Run], study: str | None = None) -> None:
    """Only names are kept, so that a viewer who has left holds no run in memory."""
    st.session_state[SUBJECT] = [run.name for run in runs], study


def subject() -> Subject:
    names, study = st.session_state[SUBJECT]
    view = {"page": st.session_state[PAGE], "query": {key: st.query_params.get_all(key) for key in st.query_params}}
    return Subject(list(map(cache.named_run, names)), study, view)


def whole_number(key: str) -> int | None:
    """The number in the URL under this key, if there is one that can be an index."""
    value = st.query_params.get(key, "")
    return int(value) if value.isdecimal() and len(value) < 18 else None


def page_of(key: str, total: int, per_page: int) -> int:
    """The page of a list that the URL asks for, from 0, or the last one that there is."""
    return min((whole_number(key) or 1) - 1, max(total - 1, 0) // per_page)


def turn_page(key: str, page: int) -> None:
    st.query_params[key] = str(page + 1)


def tell_news() -> None:
    if news := st.session_state.pop(NEWS, None):
        st.toast(news, icon=":material/check:")


def start_estimator_at(default: str | None) -> None:
    """One page's default must not pass for a choice on the next, which has another."""
    if st.session_state.get(USUAL_ESTIMATOR) != default:
        st.session_state.pop("estimator", None)
    st.session_state[USUAL_ESTIMATOR] = default


def leave_linked() -> None:
    for key in LINKED_CONDITIONS:
        st.query_params.pop(key, None)
    clear_selection()


def clear_selection() -> None:
    for key in SELECTION:
        st.query_params.pop(key, None)


def leave_column() -> None:
    _reset(COLUMN_CONDITIONS)
    clear_selection()


def leave_run() -> None:
    # These have no default that suits every run, so their widgets start afresh.
    for key in RUN_WIDGETS:
        st.session_state.pop(key, None)
    _reset(RUN_CHOICES | {"estimator": st.session_state.get(USUAL_ESTIMATOR)})
    leave_linked()
    leave_column()


def _reset(defaults: dict[str, Any]) -> None:
    """A bound parameter leaves the URL only when its widget returns to its default."""
    st.session_state.update({key: value for key, value in defaults.items() if key in st.query_params})
