"""Choosing one row of the run, for the pages that look at a single text."""

from collections.abc import Callable

import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.run import Run
from secondguess.saliency import results as saliency_results
from secondguess.serving import access
from secondguess_dashboard import navigation
from secondguess_dashboard.widgets import controls
from secondguess_dashboard.widgets.row_table import PAGE_ROWS, one_line

SAMPLE_ROWS = 200
OWN_TEXT = -1


def pick_row(
    run: Run, linked: int | None, open_row: Callable[[int], None], *, own: bool = False, shared_with: Run | None = None
) -> int:
    """The list has the surest errors and the seeded sample. Any other row is reached by its number, or by a link.

    It starts at the first row, or at the first that the run `shared_with` has too. With `own`, it shows no row.
    """
    ids = browsing.surest_errors(run, PAGE_ROWS)
    ids = ids.append(saliency_results.sample_ids(run)[:SAMPLE_ROWS] if run.saliency else run.rows.index[:PAGE_ROWS])
    listed = ids.unique().tolist()
    if linked is None or linked not in run.rows.index:
        if linked is not None:
            st.toast("This run has no row with the link's number, so another is open.", icon=":material/info:")
        shared = (i for i in listed if shared_with and browsing.find_text(shared_with, run.texts_of(i)) is not None)
        linked = next(shared, listed[0])
    listed = ([linked] if linked not in listed else []) + listed
    rows = run.rows.loc[listed]
    labels = (
        rows.index.to_series().map(run.row_title)
        + rows["wrong"].map({True: " ✗ ", False: " ✓ " if run.has("labels") else ": "})
        + one_line(rows, 90)
    ).to_dict()
    chosen, rest = OWN_TEXT if own else linked, "sampled rows" if run.saliency else "the first rows"
    st.selectbox(
        f"Surest errors, then {rest}" if run.has("labels") else rest.capitalize(),
        ([OWN_TEXT] if own else []) + listed,
        0 if own else listed.index(chosen),
        format_func=lambda row: labels.get(row, "Your own text"),
        **controls.showing("row_list", chosen, open_row),
    )
    place = -1 if own else listed.index(chosen)
    for step, icon, name in ((-1, "left", "Previous row"), (1, "right", "Next row")):
        other = listed[(place + step) % len(listed)]
        st.button(
            "", icon=f":material/chevron_{icon}:", help=name, key=f"step_{icon}", on_click=open_row, args=(other,)
        )

    def open_number(number: int | None) -> None:
        if len(found := run.rows.index[run.rows["row"] == number]):
            open_row(int(found[0]))
        elif number is not None:
            st.toast("This run has no row with that number.", icon=":material/info:")

    number = None if own else int(run.rows.at[chosen, "row"])
    st.number_input(
        "Any row", min_value=0, value=number, width=95, **controls.showing("row_number", number, open_number)
    )
    return chosen


def row_links(run: BaseRun, row_id: int, *pages: str) -> None:
    """To the same row on other pages."""
    labels = {"saliency": ("Compare methods", "ink_highlighter"), "try_it": ("Edit it", "edit")}
    for page in pages if run.has("model") else ():
        if page == "try_it" and access.is_read_only():
            continue
        label, icon = labels[page]
        navigation.link(page, label, icon=icon, run=run.name, row=row_id)
