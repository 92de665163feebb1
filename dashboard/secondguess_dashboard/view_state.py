"""What the open page is about, for a pin, and news for the next time that it is drawn."""

from typing import Any, NamedTuple

import streamlit as st

from secondguess.analysis.base_run import BaseRun
from secondguess_dashboard import address, cache

SUBJECT, NEWS = "subject", "news_to_tell"
PINNABLE_PAGES = ("overview", "problems", "failures", "atoms", "saliency", "calibration", "risk", "compare", "studies")
"""Those whose address brings back what was pinned."""


class Subject(NamedTuple):
    """What a page is about, and how to get back to it."""

    runs: list[BaseRun]
    study: str | None
    view: dict[str, Any]


def be_about(runs: list[BaseRun], study: str | None = None) -> None:
    """Only names are kept, so that a viewer who has left holds no run in memory."""
    st.session_state[SUBJECT] = [run.name for run in runs], study


def subject() -> Subject:
    names, study = st.session_state[SUBJECT]
    view = {"page": st.session_state[address.PAGE], "query": address.query()}
    return Subject(list(map(cache.named_run, names)), study, view)


def tell_news() -> None:
    if news := st.session_state.pop(NEWS, None):
        st.toast(news, icon=":material/check:")
