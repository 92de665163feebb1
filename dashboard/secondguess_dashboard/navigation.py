"""Moving to another page after a click on a chart, a table or a button.

The browser makes the move, by following a link, because it then stops the old page's polls first. After
`st.switch_page`, a poll that is already on its way names the old page, and Streamlit leaves the new one blank.
"""

from pathlib import Path

import streamlit as st

from secondguess_dashboard import cache

DESTINATION = "destination"
FOLLOW_LINK = Path(__file__).with_name("assets") / "follow_link.html"


def go(page: str, **view: str) -> None:
    """For a callback, which cannot change the page itself. The browser adds the run to the address."""
    st.session_state[DESTINATION] = page, view


def follow() -> None:
    """It does not return if a callback has asked for another page."""
    if destination := st.session_state.pop(DESTINATION, None):
        _leave(*destination)


def open_run(name: str) -> None:
    """From a page that has no choice of run."""
    st.session_state.pop(cache.RUN_KEY, None)  # A widget that starts afresh takes its value from the URL.
    _leave("overview", {cache.RUN_KEY: name})


def _leave(page: str, view: dict[str, str]) -> None:
    with st.container(key="departure"):
        st.page_link(f"views/{page}.py", icon=":material/arrow_forward:", query_params=view)
        st.html(FOLLOW_LINK, unsafe_allow_javascript=True)
    st.stop()
