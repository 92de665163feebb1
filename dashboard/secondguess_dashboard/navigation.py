"""Moving to another page after a click on a chart, a table or a button.

The browser makes the move, by following a link, because it then stops the old page's polls first. After
`st.switch_page`, a poll that is already on its way names the old page, and Streamlit leaves the new one blank.
"""

from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from secondguess.analysis.base_run import BaseRun
from secondguess_dashboard import address
from secondguess_dashboard.page_views import RunView

DESTINATION = "destination"
FOLLOW_LINK = Path(__file__).with_name("assets") / "follow_link.html"


def link(page: str, label: str, *, icon: str = "arrow_forward", **view: Any) -> None:
    """It sets the whole view, in this run unless it names another."""
    st.page_link(f"views/{page}.py", label=label, icon=f":material/{icon}:", query_params=_query(view))


def address_of(page: str, query: address.Query) -> str:
    """Relative, so that it holds under a proxy's path."""
    return f"./{'' if page == 'overview' else page}?{urlencode(query, doseq=True)}"


def address_in(run: BaseRun, page: str, **view: Any) -> str:
    """For a link in HTML, whose label may be a user's text."""
    return address_of(page, address.as_query({"run": run.name} | view))


def go(page: str, **view: Any) -> None:
    """For a callback, which cannot change the page itself."""
    st.session_state[DESTINATION] = page, view


def follow() -> None:
    """It does not return if a callback has asked for another page."""
    if destination := st.session_state.get(DESTINATION):
        page, view = destination
        with st.container(key="departure"):
            link(page, "Go on", **view)
            st.html(FOLLOW_LINK, unsafe_allow_javascript=True)
        del st.session_state[DESTINATION]
        st.stop()


def _query(view: dict[str, Any]) -> address.Query:
    return address.as_query({"run": RunView.read().run} | view)
