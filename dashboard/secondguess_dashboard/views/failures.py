"""Failures: where is the model confidently wrong?"""

import pandas as pd
import streamlit as st

from secondguess.judgements.database import StorageError
from secondguess.runs import browsing, findings
from secondguess.runs.run import Run
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.on_demand import Jobs
from secondguess_dashboard.widgets import filters, marking, sample, text
from secondguess_dashboard.widgets.panels import panel
from secondguess_dashboard.widgets.row_table import PAGE_ROWS, one_line, pager, row_table


def select(row_id: int) -> None:
    st.query_params["row"] = str(row_id)


def selected_position(ids: pd.Index) -> int:
    """Where the row in the URL stands in the list. The page follows from it."""
    wanted = view_state.whole_number("row")
    return ids.get_loc(wanted) if wanted in ids else 0


def label_card(run: Run, row_id: int) -> None:
    with st.card("Is the label right?", height="content", help=HELP["verdicts"]):
        try:
            marking.mark_controls(cache.review(run), row_id)
        except StorageError as error:
            text.notice([str(error)], warning=True)


def main() -> None:
    run, jobs = cache.current_run(), Jobs()
    summary = st.container(horizontal=True, vertical_alignment="center")
    conditions, estimator = filters.row_filters(run)
    ids = browsing.find_rows(run, conditions, estimator=estimator, surest_first=run.has("labels"))
    with summary:
        text.lead(findings.selection(run, ids, wrong=conditions.wrong))
        linked = filters.linked_conditions(run, conditions)
        if hidden := filters.hidden_conditions(conditions) + linked:
            text.facts(hidden, width="content")
        if linked:
            st.button(
                "Remove", icon=":material/close:", type="tertiary", key="unlink", on_click=view_state.leave_linked
            )
    if ids.empty:
        text.notice(["There is nothing to list. Loosen a filter, or show all rows under More filters."])
        return

    position = selected_position(ids)
    row_id, page = int(ids[position]), position // PAGE_ROWS
    listing = browsing.row_listing(run, ids[page * PAGE_ROWS : (page + 1) * PAGE_ROWS])
    left, right = st.columns([6, 5])
    with (
        left,
        panel(
            f"{'Most confident' if run.has('labels') else 'Least certain'} first, by {run.estimator_name(estimator)}",
            name="rows",
            numbers=lambda: browsing.row_listing(run, ids, estimator=estimator),
        ),
    ):
        row_table(listing, key="rows", selected=row_id, on_pick=select, width=570)
        pager(len(ids), page, key="rows_page", on_turn=lambda page: select(ids[page * PAGE_ROWS]))
    with right:
        sample.sample_text(run, row_id, jobs)
        if run.has("labels"):
            sample.force_panel(run, pd.Series({row_id: ""}), title="Why SUE scores it so", name="force")
        if run.has("labels") and run.has("texts"):
            label_card(run, row_id)
        marking.neighbour_panel(run, row_id, 3)
    left, right = st.columns([6, 5])
    with left:
        sample.percentile_panel(run, row_id)
    with right:
        sample.probability_panel(run, row_id)
    if "sue" in run.estimators and len(listing) > 1:
        sample.force_panel(
            run, one_line(listing, 60), title="Force plots of the rows listed above", name="stacked_forces"
        )
    jobs.finish()


main()
