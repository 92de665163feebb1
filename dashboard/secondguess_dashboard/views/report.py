"""Report: what should others see?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from secondguess.briefing.document import Report
from secondguess.briefing.options import ReportOptions
from secondguess.errors import UserError
from secondguess.phrasing import count
from secondguess.reporting import pins
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.pins import Pin
from secondguess.reporting.report import reported_pins
from secondguess.reporting.style import enlarged
from secondguess.serving import access
from secondguess.store.workspace import Workspace
from secondguess.studies.study import study_names
from secondguess_dashboard import address, cache, navigation, view_state
from secondguess_dashboard.page_views import ReportView
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.row_table import pager
from secondguess_dashboard.widgets.run_choice import choose_runs

PAGE_PINS, PROBLEM = 6, "pin_problem"


def draw(pin: Pin, *, large: bool = False) -> None:
    exhibit = Exhibit.from_stored(pin.exhibit)
    if markup := exhibit.text_html():
        st.html(markup)
    if figure := exhibit.chart:
        figure = enlarged(figure, height=240 if markup else 500) if large else figure.update_layout(dragmode=False)
        st.plotly_chart(figure, key=f"pin_{pin.id}_chart", config={"displayModeBar": False}, alt="The pinned chart")


def present(view: ReportView, found: list[Pin]) -> None:
    number = address.page_index(view.slide or 1, len(found), 1) + 1
    pin, title = found[number - 1], found[number - 1].exhibit["title"]
    text.slide_title(pin.caption or title)
    draw(pin, large=True)
    text.note(
        " · ".join(
            [*([title] if pin.caption else []), pin.source(Workspace()).rstrip("."), f"{number} of {len(found)}"]
        )
    )

    def step(by: int) -> None:
        """From the slide that the address has by now, so that no quick press is lost."""
        view.change(slide=min(max((ReportView.read().slide or 1) + by, 1), len(found)))

    with st.container(horizontal=True, key="steps", gap="xsmall"):
        st.button("Back", key="step_slide_Back", shortcut="Left", on_click=step, args=(-1,))
        st.button("Next", key="step_slide_Next", shortcut="Right", on_click=step, args=(1,))
        st.button("End", shortcut="Esc", on_click=view.change, args=("slide",))


def change(action: Callable[..., None], *arguments: Any) -> None:
    try:
        action(cache.database(), *arguments)
    except UserError as error:
        st.session_state[PROBLEM] = error.message


def pin_card(pin: Pin, number: int, total: int, *, is_inside: bool) -> None:
    caption = None if is_inside else "Not in the report, since its run is not chosen."
    card = st.card(f"Pin {number}", caption=caption, key=f"pin_{pin.id}", height="content")
    with card.header_extras:
        if (page := pin.view.get("page")) in view_state.PINNABLE_PAGES:
            text.link("Its page", navigation.address_of(page, pin.view["query"]))
        if not access.is_read_only():
            for label, icon, is_off, arguments in (
                ("Earlier", "arrow_upward", number == 1, (pins.move_pin, pin.id, -1)),
                ("Later", "arrow_downward", number == total, (pins.move_pin, pin.id, 1)),
            ):
                options: dict[str, Any] = {"icon": f":material/{icon}:", "type": "tertiary", "disabled": is_off}
                st.button(label, key=f"{icon}_{pin.id}_{number}", on_click=change, args=arguments, **options)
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
                on_change=lambda: change(pins.set_caption, pin.id, st.session_state.get(key, pin.caption)),
            )
        draw(pin)
        text.note(f"{pin.exhibit['title']} · {pin.source(Workspace())}")


def report_file(names: list[str], options: ReportOptions) -> str:
    runs = list(map(cache.named_run, names))
    return Report(runs, Workspace(), options).html(orphans=True)


def choices(view: ReportView, found: list[Pin]) -> list[str]:
    """It gives the names of the chosen runs."""
    names = []
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if offered := cache.all_runs():
            studies = {pin.study for pin in found if pin.study} & set(study_names(cache.database()))
            pinned = [name for pin in found for name in pin.runs]
            pinned += [name for study in sorted(studies) for name in cache.study_results(study).study.conditions["run"]]
            names = choose_runs(view, "Runs in the report", offered, also=pinned)
        hint = "Off, the file has none of the rows' texts, and no word drawn from them. Captions stay."
        texts = controls.switch(view, "texts", "With the texts", help=hint)
        hint = "Off, the file is the first page alone, with no charts and no pins."
        appendix = controls.switch(view, "appendix", "With the appendix", help=hint)
        st.download_button(
            "Download the report",
            partial(report_file, names, ReportOptions(texts=texts, appendix=appendix)),
            "report.html",
            "text/html",
            icon=":material/download:",
            type="primary",
            on_click="ignore",
            disabled=not (names or (found and not offered)),
        )
        hint = "The arrow keys or a clicker step through the pins, and Esc ends."
        st.button(
            "Present",
            icon=":material/slideshow:",
            help=hint,
            on_click=partial(view.change, slide=1),
            disabled=not found,
        )
    return names


def main() -> None:
    view, found = ReportView.read(), cache.pins()
    if view.slide is not None:
        if found:
            present(view, found)
            return
        view.change("slide")
        st.rerun()
    summary, names = st.container(), choices(view, found)
    inside = {pin.id for pin in reported_pins(Workspace(), names, orphans=True)}
    with summary:
        pinned = f"It has {count(len(inside), 'pin')}." if found else "Nothing is pinned."
        if left_out := len(found) - len(inside):
            pinned += f" {count(left_out, 'more is', 'more are')} of runs that are not chosen."
        text.lead(f"The report is one page in plain words, with the chosen runs' detail as an appendix. {pinned}")
    if problem := st.session_state.pop(PROBLEM, None):
        text.notice([problem], warning=True)
    if not found and not access.is_read_only():
        text.notice(["Press Pin on any chart or row to add it here, with a caption. Pins also make the slides."])
    page = address.page_index(view.page, len(found), PAGE_PINS)
    for number, pin in list(enumerate(found, start=1))[page * PAGE_PINS : (page + 1) * PAGE_PINS]:
        pin_card(pin, number, len(found), is_inside=pin.id in inside)
    if len(found) > PAGE_PINS:
        pager(len(found), page, key="pins_page", on_turn=lambda to: view.change(page=to + 1), rows=PAGE_PINS)


main()
