"""Choosing one row of the run, for the pages that look at a single text."""

import streamlit as st

from secondguess import access
from secondguess.runs import browsing, saliency_reports
from secondguess.runs.run import Run
from secondguess_dashboard import view_state
from secondguess_dashboard.widgets.row_table import PAGE_ROWS, one_line

SAMPLE_ROWS = 200
NO_ROW = "new"
"""In the URL, for a text of the viewer's own."""


def pick_row(run: Run, *, optional: bool = False, shared_with: Run | None = None) -> int | None:
    """The list has the surest errors and the seeded sample. Any other row is reached by its number, or by a link.

    It starts at the first row, or at the first that the run `shared_with` has too.
    """
    ids = browsing.surest_errors(run, PAGE_ROWS)
    ids = ids.append(saliency_reports.sample_ids(run)[:SAMPLE_ROWS] if run.saliency else run.rows.index[:PAGE_ROWS])
    listed = ids.unique().tolist()
    chosen = view_state.whole_number("row")
    if chosen not in run.rows.index:
        shared = (i for i in listed if shared_with and browsing.find_text(shared_with, run.texts_of(i)) is not None)
        chosen = None if optional and st.query_params.get("row") == NO_ROW else next(shared, listed[0])
    if chosen is not None and chosen not in listed:
        listed.insert(0, chosen)
    rows = run.rows.loc[listed]
    labels = (
        rows.index.to_series().map(run.row_title)
        + rows["wrong"].map({True: " ✗ ", False: " ✓ " if run.has("labels") else ": "})
        + one_line(rows, 90)
    )

    rest = "sampled rows" if run.saliency else "the first rows"
    st.session_state["row_list"] = chosen
    st.selectbox(
        f"Surest errors, then {rest}" if run.has("labels") else rest.capitalize(),
        listed,
        index=None,
        format_func=labels.to_dict().__getitem__,
        placeholder="Open a row, or type your own text below",
        key="row_list",
        on_change=lambda: open_row(st.session_state["row_list"]),
    )
    place = -1 if chosen is None else listed.index(chosen)
    for step, icon, name in ((-1, "left", "Previous row"), (1, "right", "Next row")):
        other = listed[(place + step) % len(listed)]
        st.button("", icon=f":material/chevron_{icon}:", help=name, key=f"row_{icon}", on_click=open_row, args=(other,))
    st.session_state["row_number"] = None if chosen is None else int(run.rows.at[chosen, "row"])
    st.number_input("Any row", min_value=0, value=None, key="row_number", on_change=_open_number, args=(run,), width=95)
    return chosen


def open_row(row_id: int | None) -> None:
    st.query_params["row"] = NO_ROW if row_id is None else str(row_id)


def row_links(run: Run, row_id: int, *pages: str) -> None:
    """To the same row on other pages."""
    labels = {"saliency": ("Compare methods", "ink_highlighter"), "try_it": ("Edit it", "edit")}
    for page in pages if run.has("model") else ():
        if page == "try_it" and access.is_read_only():
            continue
        label, icon = labels[page]
        view = {"run": run.name, "row": str(row_id)}
        st.page_link(f"views/{page}.py", label=label, icon=f":material/{icon}:", query_params=view)


def _open_number(run: Run) -> None:
    if len(ids := run.rows.index[run.rows["row"] == st.session_state["row_number"]]):
        open_row(int(ids[0]))
    else:
        st.toast("This run has no row with that number.", icon=":material/info:")
