"""Review: which labels are wrong?"""

import io
from functools import partial

import pandas as pd
import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.data.formats.writers import SUFFIXES, write_as
from secondguess.labels import corrected_file, corrections
from secondguess.labels.review import Review
from secondguess.phrasing import percent
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import ReviewView
from secondguess_dashboard.widgets import controls, marking, sample, text
from secondguess_dashboard.widgets.panels import csv_file, panel
from secondguess_dashboard.widgets.row_picker import row_links
from secondguess_dashboard.widgets.row_table import one_line, pager, picking

PAGE_ROWS = 8
PARTS = ("Queue", "Random sample", "Marked")


def listed_rows(review: Review, part: str) -> pd.Index:
    order = review.plan.order
    if part == "Queue":
        return order
    return order[order.isin(review.plan.sample if part == "Random sample" else review.marks.index)]


def current_row(review: Review, linked: int | None, ids: pd.Index) -> int:
    """That of the URL, where an identical row stands for it, or else the first that is not marked."""
    if linked in review.run.rows.index:
        keys = review.plan.keys
        if len(same := ids[keys[ids] == keys[linked]]):
            return int(same[0])
    return int(ids[ids.isin(review.marks.index).argmin()])


def judge(review: Review, view: ReviewView, ids: pd.Index, row_id: int) -> None:
    run, place = review.run, ids.get_loc(row_id)
    waiting = ids[place + 1 :][~ids[place + 1 :].isin(review.marks.index)]
    card = st.card(run.row_title(row_id), key="reviewed", height="content", help=HELP["verdicts"])
    with card:
        with card.header_extras:
            row_links(run, row_id, "saliency")
            for other, label, key in ((place - 1, "Back", "Left"), (place + 1, "Skip", "Right")):
                step = partial(view.change, row=int(ids[other % len(ids)]))
                st.button(label, key=f"step_{key}", shortcut=key, type="tertiary", on_click=step)
        for passage in run.texts_of(row_id):
            text.passage(passage)
        sample.row_facts(run, row_id, judging=True)
        if row_id in review.plan.sample:
            text.note("One of the random sample of rows on which the model agrees with the label.")
        marking.mark_controls(
            review, row_id, then=partial(view.change, row=int(waiting[0]) if len(waiting) else row_id)
        )


def queue(review: Review, view: ReviewView, ids: pd.Index, row_id: int) -> None:
    def open_row(row: int) -> None:
        view.change(row=row)

    page = ids.get_loc(row_id) // PAGE_ROWS
    shown = ids[page * PAGE_ROWS : (page + 1) * PAGE_ROWS]
    rows, columns = review.listing(shown), st.column_config
    table = {
        "text": one_line(browsing.row_listing(review.run, shown), 38),
        "doubt": rows["doubt"].map(percent).where(~rows["sample"], "sample"),
        "mark": review.marks["verdict"].map(corrections.VERDICTS).reindex(shown, fill_value=""),
    }
    st.dataframe(
        pd.DataFrame(table),
        **picking(shown.tolist(), key="queue", selected=row_id, on_pick=open_row),
        alt="The rows to review",
        column_config={
            "text": columns.TextColumn("Text", width=255),
            "doubt": columns.TextColumn("Doubt", width=65, help=HELP["doubt"], alignment="right"),
            "mark": columns.TextColumn("Verdict", width=95),
        },
    )
    pager(len(ids), page, key="queue_page", on_turn=lambda to: open_row(int(ids[to * PAGE_ROWS])), rows=PAGE_ROWS)


def corrected_data(run: BaseRun, suffix: str) -> bytes:
    """With the marks as they are at the click, whoever made them."""
    table = cache.review(run).to_frame()
    if suffix == ".csv":
        return csv_file(table)
    write_as([table], file := io.BytesIO(), suffix)
    return file.getvalue()


def effect(review: Review) -> None:
    table = corrections.metric_table(review)
    title = "With and without the corrections"
    with panel(
        title,
        name="corrections",
        numbers=lambda: corrections.metric_table(cache.review(review.run)),
        help=HELP["corrected"],
    ):
        text.note(" ".join(corrections.effect(review)) or "They are the same until a test row's label is corrected.")
        st.dataframe(table, hide_index=True, height="content", alt="The metrics with and without the corrections")
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("Corrected data:", width="content", help=HELP["corrected_file"])
            for suffix, label in zip(SUFFIXES, ("Parquet", "CSV", "JSON Lines"), strict=True):
                data = partial(corrected_data, review.run, suffix)
                st.download_button(label, data, f"corrected{suffix}", icon=":material/download:", on_click="ignore")
        if not corrected_file.has_source(review.run):
            text.note(corrected_file.FROM_RUN)


def main() -> None:
    review, view = cache.review(cache.current_run()), ReviewView.read()
    text.lead(corrections.progress(review))
    left, right = st.columns([6, 5])
    with right:
        numbers = partial(review.queue, None, marked=True)
        with panel("Likeliest wrong label first", name="queue", numbers=numbers, help=HELP["queue"]):
            part = controls.segments(
                view, "list", "List", PARTS, resets=["row"], size="small", label_visibility="collapsed"
            )
            if len(ids := listed_rows(review, part)):
                queue(review, view, ids, row_id := current_row(review, view.row, ids))
        effect(review)
    with left:
        if ids.empty:
            text.notice(["This list has no rows yet. Choose Queue to review some."])
            return
        # In the address from the start, or the page would jump when a mark changes which row is the first open one.
        view.change(row=row_id)
        judge(review, view, ids, row_id)
        marking.neighbour_panel(review.run, row_id, 5)


main()
