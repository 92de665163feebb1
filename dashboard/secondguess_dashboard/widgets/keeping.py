"""Pinning what a page shows, or saving it for a paper."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from secondguess.errors import UserError
from secondguess.files.permissions import narrowest
from secondguess.reporting import pins, printer
from secondguess.reporting.exhibit import Exhibit
from secondguess.serving import access
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.actions import Action

WIDTHS = {"One column": "column", "Whole page": "page"}


def button(name: str, exhibit: Callable[[], Exhibit]) -> None:
    options: dict[str, Any] = {"icon": ":material/keep:", "type": "tertiary", "key": f"{name}_keep"}
    if not access.is_read_only() and st.button("Pin", help="Pin this, or save it as PDF or PNG", **options):
        _dialog(exhibit(), view_state.subject())


@st.dialog("Keep this")
def _dialog(exhibit: Exhibit, subject: view_state.Subject) -> None:
    text.lead(exhibit.title)
    action = Action("pin")

    def pin() -> None:
        database = cache.database().for_readers(narrowest(run.origin.readers for run in subject.runs))
        pins.add_pin(database, exhibit.stored(), caption, **subject._asdict())
        st.session_state[view_state.NEWS] = "Pinned. It is on the Report page."

    with st.form("pin", border=False):
        hint = "What should the audience see in it?"
        caption = st.text_input("Caption", max_chars=pins.MAX_CAPTION_CHARACTERS, placeholder=hint)
        action.button("Pin to the report", pin, draw=st.form_submit_button, type="primary", icon=":material/keep:")
    try:
        st.space("xsmall")
        _image(exhibit)
    except UserError as error:
        text.notice([error.message], warning=True)


def _image(exhibit: Exhibit) -> None:
    """It is drawn before it is offered, so that a missing browser can be reported."""
    label = "Or save it for a paper, as wide as"
    width = WIDTHS[st.segmented_control(label, list(WIDTHS), default="One column", required=True)]
    with st.container(horizontal=True):
        for suffix in [one for one in printer.SUFFIXES if st.button(f"Draw {one[1:].upper()}")]:
            with st.spinner("Drawing"):
                content = exhibit.image(suffix, width)
            options: dict[str, Any] = {"icon": ":material/download:", "on_click": "ignore", "type": "primary"}
            st.download_button(f"Download {suffix[1:].upper()}", content, f"figure{suffix}", **options)
