"""Review: which labels are wrong?"""

import io
from functools import partial

import pandas as pd
import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.text_stages import TRAINING_ROWS
from secondguess.data.formats.writers import SUFFIXES, write_as
from secondguess.diagnosis.hypotheses import problem_by_id
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.diagnosis.training_review import Audit
from secondguess.labels import corrected_file, corrections
from secondguess.labels.review import Review
from secondguess.phrasing import count, percent
from secondguess.run import Run
from secondguess.serving import access
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import ReviewView
from secondguess_dashboard.widgets import controls, marking, sample, text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.panels import csv_file, panel
from secondguess_dashboard.widgets.row_picker import row_links
from secondguess_dashboard.widgets.row_table import one_line, pager, picking, row_cards

PAGE_ROWS = 8
FILES = ("Analysed rows", "Training rows")
PARTS = ("Queue", "Random sample", "Marked")


def listed_rows(review: Review, part: str, problem: Problem | None) -> pd.Index:
    order, keys = review.plan.order, review.plan.keys
    if problem:
        errors = problem.members[review.run.rows.loc[problem.members, "wrong"]]
        order = order[keys[order].isin(keys[problem.finding.cause.relabelled if isinstance(review, Audit) else errors])]
    if part == "Queue":
        return order
    return order[order.isin(review.plan.sample if part == "Random sample" else review.marks.index)]


def current_row(review: Review, linked: int | None, ids: pd.Index) -> int:
    """That of the URL, where an identical row stands for it, or else the first that is not marked."""
    if linked in review.rows.index:
        keys = review.plan.keys
        if len(same := ids[keys[ids] == keys[linked]]):
            return int(same[0])
    return int(ids[ids.isin(review.marks.index).argmin()])


def judge(review: Review, view: ReviewView, ids: pd.Index, row_id: int) -> None:
    run, place = review.run, ids.get_loc(row_id)
    waiting = ids[place + 1 :][~ids[place + 1 :].isin(review.marks.index)]
    card = st.card(review.plan.row_title(row_id), key="reviewed", height="content", help=HELP["verdicts"])
    with card:
        with card.header_extras:
            if not isinstance(review, Audit):
                row_links(run, row_id, "saliency")
            for other, label, key in ((place - 1, "Back", "Left"), (place + 1, "Skip", "Right")):
                step = partial(view.change, row=int(ids[other % len(ids)]))
                st.button(label, key=f"step_{key}", shortcut=key, type="tertiary", on_click=step)
        row = review.listing(ids[[place]]).iloc[0]
        if isinstance(review, Audit):
            for passage in filter(None, row[["text", "text_pair"]]):
                text.passage(passage)
            text.facts([("label", row["label"]), ("suggested", row["alternative"]), ("doubt", percent(row["doubt"]))])
        else:
            sample.shaded_passages(run, row_id)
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
        "text": one_line(rows, 38),
        "doubt": rows["doubt"].map(percent).where(~rows["sample"], "sample"),
        "mark": review.marks["verdict"].map(review.VERDICTS).reindex(shown, fill_value=""),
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


def corrected_data(review: Review, suffix: str) -> bytes:
    """With the marks as they are at the click, whoever made them."""
    table = review.reread().to_frame()
    if suffix == ".csv":
        return csv_file(table)
    write_as([table], file := io.BytesIO(), suffix)
    return file.getvalue()


def downloads(review: Review, title: str, name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(title, width="content", help=HELP["corrected_file"])
        for suffix, label in zip(SUFFIXES, ("Parquet", "CSV", "JSON Lines"), strict=True):
            data = partial(corrected_data, review, suffix)
            st.download_button(label, data, f"{name}{suffix}", icon=":material/download:", on_click="ignore")
    if not review.plan.file.has_source:
        text.note(corrected_file.FROM_RUN)


def training_file(audit: Audit, problem: Problem | None) -> None:
    with st.card("The corrected training file", height="content"):
        waiting = pd.Index(problem.finding.cause.relabelled if problem else []).difference(audit.marks.index)
        if len(waiting) and not access.is_read_only():
            action = Action("accept")
            warning = "Each gets the label that the audit suggests. You can clear or change any of them afterwards."
            action.confirm(
                f"Relabel the {count(len(waiting), 'unmarked row')}",
                warning,
                "Relabel",
                partial(audit.accept_rows, waiting),
            )
            action.show_problem()
        downloads(audit, "With your marks:", "training-corrected")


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
        downloads(review, "Corrected data:", "corrected")


def chosen_review(run: Run, view: ReviewView) -> tuple[Review, Problem | None]:
    """With the sentence at the top, and the choice of file where the run has its training rows."""
    line, file = st.container(horizontal=True, vertical_alignment="center"), FILES[0]
    lead = line.container(width="stretch")
    with line:
        if run.has_stage(TRAINING_ROWS) and run.has_stage(PROBLEMS):
            file = controls.segments(
                view, "file", "File", FILES, resets=["row", "list", "problem"], label_visibility="collapsed"
            )
    review = cache.audit(run) if file == FILES[1] else cache.review(run)
    problem = None if view.problem is None else problem_by_id(cache.database(), run, view.problem)
    with lead:
        text.lead(review.finding() if isinstance(review, Audit) else corrections.progress(review))
    if view.problem is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.facts([(problem.id, problem.name) if problem else ("problem", "not in this run")], width="content")
            st.button("Remove", icon=":material/close:", type="tertiary", on_click=view.change, args=("problem", "row"))
    return review, problem


def main() -> None:
    run, view = cache.current_run(), ReviewView.read()
    review, problem = chosen_review(run, view)
    left, right = st.columns([6, 5])
    with right:
        numbers = partial(review.queue, None, marked=True)
        parts = [part for part in PARTS if part != "Random sample" or not isinstance(review, Audit)]
        about = HELP["training_doubt" if isinstance(review, Audit) else "queue"]
        with panel("Likeliest wrong label first", name="queue", numbers=numbers, help=about):
            part = controls.segments(
                view, "list", "List", parts, resets=["row"], size="small", label_visibility="collapsed"
            )
            if len(ids := listed_rows(review, part, problem)):
                queue(review, view, ids, row_id := current_row(review, view.row, ids))
        if isinstance(review, Audit):
            training_file(review, problem)
        else:
            effect(review)
    with left:
        if ids.empty:
            text.notice(["This list has no rows yet. Choose Queue to review some."])
            return
        # In the address from the start, or the page would jump when a mark changes which row is the first open one.
        view.change(row=row_id)
        judge(review, view, ids, row_id)
        if isinstance(review, Audit):
            with st.card("The nearest analysed rows", height="content"):
                row_cards(run, browsing.row_listing(run, review.plan.nearest_analysed(row_id, 4)))
        else:
            marking.neighbour_panel(run, row_id, 5)


main()
