"""Report: what should others see?"""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from secondguess import access
from secondguess.errors import UserError
from secondguess.figures.style import enlarged
from secondguess.judgements import pins
from secondguess.judgements.pins import Pin
from secondguess.judgements.study import study_names
from secondguess.phrasing import count
from secondguess.presenting.exhibit import Exhibit
from secondguess.presenting.report import report_html
from secondguess.runs.workspace import Workspace
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.row_table import pager
from secondguess_dashboard.widgets.run_choice import choose_runs

PAGE_PINS, FAILURES, PROBLEM = 6, 5, "pin_problem"


def draw(pin: Pin, *, large: bool = False) -> None:
    exhibit = Exhibit(**pin.exhibit)
    if markup := exhibit.text_html():
        st.html(markup)
    if figure := exhibit.chart:
        figure = enlarged(figure, height=240 if markup else 500) if large else figure.update_layout(dragmode=False)
        st.plotly_chart(figure, key=f"pin_{pin.id}_chart", config={"displayModeBar": False}, alt="The pinned chart")


def go_to(slide: int | None) -> None:
    if slide is None:
        st.query_params.pop("slide", None)
    else:
        st.query_params["slide"] = str(slide)


def present(found: list[Pin]) -> None:
    number = view_state.page_of("slide", len(found), 1) + 1
    pin, title = found[number - 1], found[number - 1].exhibit["title"]
    st.html(f'<p class="sg-slide">{escape(pin.caption or title)}</p>')
    draw(pin, large=True)
    text.note(
        " · ".join([*[title] * bool(pin.caption), pin.source(Workspace()).rstrip("."), f"{number} of {len(found)}"])
    )
    with st.container(horizontal=True, key="steps", gap="xsmall"):
        steps = {
            "Back": (max(number - 1, 1), "Left"),
            "Next": (min(number + 1, len(found)), "Right"),
            "End": (None, "Esc"),
        }
        for label, (slide, key) in steps.items():
            st.button(label, shortcut=key, on_click=go_to, args=(slide,))


def change(action: Callable[..., None], *arguments: Any) -> None:
    try:
        action(cache.database(), *arguments)
    except UserError as error:
        st.session_state[PROBLEM] = str(error)


def pin_card(pin: Pin, number: int, total: int) -> None:
    card = st.card(f"Pin {number}", key=f"pin_{pin.id}", height="content")
    with card.header_extras:
        if (page := pin.view.get("page")) in view_state.PINNABLE_PAGES:
            st.page_link(
                f"views/{page}.py", label="Its page", icon=":material/open_in_new:", query_params=pin.view["query"]
            )
        if not access.is_read_only():
            for label, icon, is_off, arguments in (
                ("Earlier", "arrow_upward", number == 1, (pins.move_pin, pin.id, -1)),
                ("Later", "arrow_downward", number == total, (pins.move_pin, pin.id, 1)),
            ):
                options: dict[str, Any] = {"icon": f":material/{icon}:", "type": "tertiary", "disabled": is_off}
                st.button(label, key=f"{icon}_{pin.id}", on_click=change, args=arguments, **options)
            with st.popover("Remove", icon=":material/delete:", type="tertiary"):
                st.button(
                    "Remove this pin for good", key=f"remove_{pin.id}", on_click=change, args=(pins.remove_pin, pin.id)
                )
    with card:
        if access.is_read_only():
            text.lead(pin.caption)
        else:
            key = f"caption_{pin.id}_{hash(pin.caption)}"  # So that another viewer's change shows.
            st.text_input(
                "Caption",
                pin.caption,
                max_chars=pins.MAX_CAPTION_CHARACTERS,
                placeholder="A caption",
                label_visibility="collapsed",
                key=key,
                on_change=lambda: change(pins.set_caption, pin.id, st.session_state[key]),
            )
        draw(pin)
        text.note(f"{pin.exhibit['title']} · {pin.source(Workspace())}")


def controls(found: list[Pin]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        if offered := cache.all_runs():
            studies = {pin.study for pin in found if pin.study} & set(study_names(cache.database()))
            pinned = [name for pin in found for name in pin.runs]
            pinned += [name for study in sorted(studies) for name in cache.study_results(study).study.conditions["run"]]
            runs = list(map(cache.named_run, choose_runs("Runs in the report", offered, also=pinned)))
            hint = "Off, the file has none of the rows' texts, and no word drawn from them. Captions stay."
            texts, workspace = (
                st.toggle("With the texts", True, key="texts", bind="query-params", help=hint),
                Workspace(),
            )
            st.download_button(
                "Download the report",
                lambda: report_html(runs, workspace, title=None, texts=texts, failures=FAILURES),
                "report.html",
                "text/html",
                icon=":material/download:",
                type="primary",
                on_click="ignore",
                disabled=not runs,
            )
        hint = "The arrow keys step through the pins, and Esc ends."
        st.button("Present", icon=":material/slideshow:", help=hint, on_click=go_to, args=(1,), disabled=not found)


def main() -> None:
    found = cache.pins()
    if "slide" in st.query_params:
        if found:
            present(found)
            return
        go_to(None)
        st.rerun()
    pinned = (
        f"There {'is' if len(found) == 1 else 'are'} {count(len(found), 'pin')}." if found else "Nothing is pinned."
    )
    text.lead(f"The report is one file with the chosen runs' findings, pins, surest errors and settings. {pinned}")
    controls(found)
    if problem := st.session_state.pop(PROBLEM, None):
        text.notice([problem], warning=True)
    if not found and not access.is_read_only():
        text.notice(["Press Pin on any chart or row to add it here, with a caption. Pins also make the slides."])
    page = view_state.page_of("page", len(found), PAGE_PINS)
    for number, pin in list(enumerate(found, start=1))[page * PAGE_PINS : (page + 1) * PAGE_PINS]:
        pin_card(pin, number, len(found))
    if len(found) > PAGE_PINS:
        pager(len(found), page, key="pins_page", on_turn=partial(view_state.turn_page, "page"), rows=PAGE_PINS)


main()
