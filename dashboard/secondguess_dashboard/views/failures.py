"""Failures: where is the model confidently wrong?"""

from functools import partial

import pandas as pd
import streamlit as st

from secondguess.analysis import browsing, findings
from secondguess.checks.suite import Suite
from secondguess.run import Run
from secondguess.store.database import StorageError
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import FailuresView
from secondguess_dashboard.widgets import filters, marking, sample, text
from secondguess_dashboard.widgets.on_demand import OnDemand
from secondguess_dashboard.widgets.panels import panel
from secondguess_dashboard.widgets.row_table import PAGE_ROWS, one_line, pager, row_table


def chosen_row(run: Run, view: FailuresView, ids: pd.Index) -> int:
    """That of the address, even if the filters leave it out, and else the first."""
    if view.row is not None and view.row in run.rows.index:
        if view.row not in ids:
            text.notice([f"{run.row_title(view.row)} is open, though it does not meet these filters."])
        return view.row
    if view.row is not None:
        text.notice([f"This run has no row {view.row}, so the first of the list is open."], warning=True)
    return int(ids[0])


def label_card(run: Run, row_id: int) -> None:
    with st.card("Is the label right?", height="content", help=HELP["verdicts"]):
        try:
            marking.mark_controls(cache.review(run), row_id)
            marking.suite_switch(Suite(cache.database(), run), row_id)
        except StorageError as error:
            text.notice([error.message], warning=True)


def row_list(run: Run, view: FailuresView, ids: pd.Index, row_id: int, estimator: str) -> pd.DataFrame:
    """The page that has the row. It gives that page's rows."""
    page = ids.get_loc(row_id) // PAGE_ROWS if row_id in ids else 0
    listing = browsing.row_listing(run, ids[page * PAGE_ROWS : (page + 1) * PAGE_ROWS])
    if listing.empty:
        return listing
    title = f"{'Most confident' if run.has('labels') else 'Least certain'} first, by {run.estimator_name(estimator)}"
    with panel(title, name="rows", numbers=lambda: browsing.row_listing(run, ids, estimator=estimator)):
        selected = row_id if row_id in ids else None
        row_table(listing, key="rows", selected=selected, on_pick=lambda row: view.change(row=row), width=570)
        pager(len(ids), page, key="rows_page", on_turn=lambda page: view.change(row=int(ids[page * PAGE_ROWS])))
    return listing


def main() -> None:
    run, view, on_demand = cache.current_run(), FailuresView.read(), OnDemand()
    summary = st.container(horizontal=True, vertical_alignment="center")
    unlink = partial(view.change, "row", *filters.LINKED)
    try:
        conditions, estimator = filters.row_filters(run, view)
        problem = filters.linked_problem(run, view.problem)
    except filters.UnknownRowsError as error:
        with summary:
            text.lead(error.message)
            st.button("List the rows without it", on_click=unlink)
        return
    ids = browsing.find_rows(run, conditions, estimator=estimator, surest_first=run.has("labels"))
    ids = ids[ids.isin(problem.members)] if problem else ids
    with summary:
        text.lead(findings.selection(run, ids, wrong=conditions.wrong))
        linked = filters.linked_conditions(run, conditions) + ([(problem.id, problem.name)] if problem else [])
        if hidden := filters.hidden_conditions(conditions) + linked:
            text.facts(hidden, width="content")
        if linked:
            st.button("Remove", icon=":material/close:", type="tertiary", key="unlink", on_click=unlink)
    if ids.empty and view.row not in run.rows.index:
        text.notice(["There is nothing to list. Loosen a filter, or show all rows under More filters."])
        return

    with st.container(key="row_news"):
        row_id = chosen_row(run, view, ids)
    left, right = st.columns([6, 5])
    with left:
        listing = row_list(run, view, ids, row_id, estimator)
    with right:
        sample.sample_text(run, view, row_id, on_demand)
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
    on_demand.finish()


main()
