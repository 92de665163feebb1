"""Marking one row, and the rows like it that help to decide."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.checks.suite import Suite
from secondguess.errors import UserError
from secondguess.labels.marks import MAX_NOTE_CHARACTERS, Verdict
from secondguess.labels.review import Review
from secondguess.multi_label import labels_named
from secondguess.serving import access
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.panels import panel
from secondguess_dashboard.widgets.row_table import row_cards

PROBLEM = "marking_problem"


def mark_controls(review: Review, row_id: int, *, then: Callable[[], None] | None = None) -> None:
    """`then` is called once a verdict is stored."""
    run, row = review.run, review.rows.loc[row_id]
    mark = review.marks.loc[row_id] if row_id in review.marks.index else None
    if access.is_read_only():
        if mark is not None:
            facts = [("verdict", review.VERDICTS[mark["verdict"]]), ("label", mark["label"]), ("note", mark["note"])]
            text.facts(fact for fact in facts if fact[1])
        else:
            text.note("This row has not been reviewed.")
        return
    # A key that is pressed twice must not reach the next row, and another viewer's mark must show.
    key = f"{review.plan.keys[row_id][-16:]}_{None if mark is None else hash(tuple(mark))}"
    pressed = f"{review.plan.keys[row_id][-16:]}_{None if mark is None else mark['verdict']}"
    given, is_multi_label = run.task.name(row["label"]), run.task.multi_label
    others = [name for name in run.task.label_classes if name != given or is_multi_label]

    noted, labelled = "" if mark is None else mark["note"], _likeliest_label(review, row_id, others)

    def store(verdict: Verdict, *, advance: bool = True) -> None:
        # A quick key can overtake the drawing of the boxes.
        label = st.session_state.get(f"label_{key}", labelled) if verdict == "wrong_label" else None
        note, now = st.session_state.get(f"note_{key}", noted), review.reread()
        try:
            # If the verdict is no longer the one shown, the key was meant for the next row, or a colleague came first.
            if is_as_shown := now.marks["verdict"].get(row_id) == (None if mark is None else mark["verdict"]):
                now.mark(row_id, verdict, label=label, note=note)
        except UserError as error:
            st.session_state[PROBLEM] = error.message.after("The mark was not stored. ")
            return
        if not is_as_shown:
            st.toast(
                f"{review.plan.row_title(row_id)} was marked a moment ago, and that mark stays.", icon=":material/info:"
            )
        elif then is None:  # The buttons may be out of sight.
            st.toast(f"{review.plan.row_title(row_id)}: {review.VERDICTS[verdict].lower()}", icon=":material/check:")
        if then is not None and advance:
            then()

    def amend() -> None:
        if mark is not None:
            store(mark["verdict"], advance=False)

    def clear() -> None:
        try:
            review.unmark(row_id)
        except UserError as error:
            st.session_state[PROBLEM] = error.message.after("The mark was not cleared. ")

    right_label: Verdict = "model_error" if row["wrong"] else "correct"
    verdicts: dict[Verdict, str] = {right_label: "E", "wrong_label": "W", "ambiguous": "A"}
    with st.container(horizontal=True, gap="xsmall"):
        for verdict, shortcut in verdicts.items():
            chosen = mark is not None and mark["verdict"] == verdict
            st.button(
                review.VERDICTS[verdict],
                key=f"{verdict}_{pressed}",
                shortcut=shortcut,
                type="primary" if chosen else "secondary",
                on_click=store,
                args=(verdict,),
            )
        if mark is not None:
            st.button("Clear", key=f"clear_{key}", type="tertiary", on_click=clear)
    with st.container(horizontal=True):
        kept: dict[str, Any] = {"key": f"label_{key}", "on_change": amend, "persist_state": "session"}
        if is_multi_label:
            st.multiselect("If wrong, they should be", others, labelled, placeholder="No label", **kept)
        elif len(others) > 1:
            st.selectbox("If wrong, it should be", others, others.index(labelled), **kept)
        st.text_input(
            "Note",
            noted,
            max_chars=MAX_NOTE_CHARACTERS,
            placeholder="A note, stored with the verdict",
            label_visibility="visible" if len(others) > 1 else "collapsed",
            key=f"note_{key}",
            on_change=amend,
            persist_state="session",
        )
    if problem := st.session_state.pop(PROBLEM, None):
        text.notice([problem], warning=True)


def suite_switch(suite: Suite, row_id: int) -> None:
    def change(is_wanted: bool) -> None:
        try:
            (suite.add if is_wanted else suite.remove)([row_id])
        except UserError as error:
            st.session_state[PROBLEM] = error.message.after("The suite was not changed. ")

    is_held = suite.holds(row_id)
    bound = controls.showing(f"suite_{suite.run.identities[suite.run.rows.index.get_loc(row_id)]}", is_held, change)
    st.toggle("Must stay right", is_held, help=HELP["suite"], disabled=access.is_read_only(), **bound)


def _likeliest_label(review: Review, row_id: int, others: list[str]) -> Any:
    marked = review.marks["label"].get(row_id)
    if review.run.task.multi_label:
        is_corrected = review.marks["verdict"].get(row_id) == "wrong_label"
        return labels_named(marked if is_corrected else review.plan.alternative(row_id))
    return str(marked) if marked in others else review.plan.alternative(row_id) if len(others) > 1 else others[0]


def neighbour_panel(run: BaseRun, row_id: int, most: int) -> None:
    if not run.has("embeddings"):
        return
    nearest, twins = browsing.neighbour_listing(run, row_id, most), browsing.conflicting_rows(run, row_id)
    with panel("Nearest neighbours", name="neighbours", numbers=lambda: nearest, help=HELP["neighbours"]):
        if len(twins):
            text.note("The same text with another label:")
            row_cards(run, twins.head(most))
            text.note("Other texts:")
        row_cards(run, nearest)
