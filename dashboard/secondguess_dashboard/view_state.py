"""The parts of a view that live in the URL, and what becomes of them when something else changes."""

from typing import Any

import streamlit as st

SELECTION = ("row", "bin", "page", "texts_page")
LINKED_CONDITIONS = ("atom", "length", "region")
"""Filters that other pages set, and that have no widget."""
DESTINATION = "destination"
COLUMN_CONDITIONS: dict[str, Any] = {"is": [], "contains": "", "min": None, "max": None}
# The widgets whose choices come from the run, with their defaults.
RUN_CHOICES: dict[str, Any] = {
    **dict.fromkeys(("true", "predicted", "class", "split", "column", "gate_by", "watch")),
}
USUAL_ESTIMATOR = "usual_estimator"
"""The default of the page that is open."""
RUN_WIDGETS = ("variant", "shift", "probabilities", "method", "beside", "words_by")


def whole_number(key: str) -> int | None:
    """The number in the URL under this key, if there is one that can be an index."""
    value = st.query_params.get(key, "")
    return int(value) if value.isdecimal() and len(value) < 18 else None


def go(page: str, **view: str) -> None:
    """For a callback, which cannot change the page itself."""
    st.session_state[DESTINATION] = page, view


def open_run(name: str) -> None:
    """From a page that has no choice of run."""
    st.session_state.pop("run", None)  # A widget that starts afresh takes its value from the URL.
    st.switch_page("views/overview.py", query_params={"run": name})


def follow() -> None:
    if destination := st.session_state.pop(DESTINATION, None):
        st.switch_page(f"views/{destination[0]}.py", query_params=destination[1])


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
