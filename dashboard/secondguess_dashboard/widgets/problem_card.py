"""One problem: its size, its cause, what to do, and the rows that show it."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from secondguess.analysis.base_run import BaseRun
from secondguess.diagnosis.findings import CAUSES
from secondguess.diagnosis.hypotheses import UNKEPT
from secondguess.diagnosis.presenter import facts_of, problem_exhibit
from secondguess.diagnosis.problem import Problem
from secondguess.phrasing import count
from secondguess_dashboard import navigation
from secondguess_dashboard.page_views import ProblemsView
from secondguess_dashboard.widgets import keeping, text
from secondguess_dashboard.widgets.row_table import one_line, row_cards


def problem_card(
    problem: Problem, view: ProblemsView, *, is_open: bool, extras: Callable[[], None] | None = None
) -> None:
    """`extras` adds buttons to its links."""
    with st.container(border=True, key=f"problem_{problem.id}", gap="xsmall"):
        text.heading("Test" if problem.id == UNKEPT else problem.id, problem.name)
        left, right = st.columns([2, 3], gap="medium")
        with left:
            text.facts(facts_of(problem)[:3])
            text.point("", problem.sentence)
            text.note(problem.confirmation)
        with right:
            if problem.confirmed:
                text.point(f"Cause: {CAUSES[problem.finding.cause.kind].lower()}.", problem.cause["explanation"])
                text.point("What to do.", problem.advice)
            else:
                text.point("Not confirmed.", problem.advice)
        with st.container(horizontal=True, vertical_alignment="center"):
            _links(problem)
            if problem.errors and problem.id != UNKEPT:
                label, icon = ("Hide the examples", "expand_less") if is_open else ("Show examples", "expand_more")
                chosen = {"problem": "none" if is_open else problem.id}
                st.button(
                    label,
                    icon=f":material/{icon}:",
                    type="tertiary",
                    key=f"examples_{problem.id}",
                    on_click=view.change,
                    kwargs=chosen,
                )
            if extras:
                extras()
            if problem.id != UNKEPT:
                keeping.button(f"problem_{problem.id}", lambda: problem_exhibit(problem))
        if is_open and problem.errors:
            _examples(problem)


def _links(problem: Problem) -> None:
    cause = problem.finding.cause
    if problem.id == UNKEPT:
        return
    navigation.link("failures", f"Its {count(problem.errors, 'error')}", problem=problem.id)
    navigation.link("failures", "All its rows", problem=problem.id, show="All")
    if cause.kind == "training_labels":
        label = f"Review the {count(len(cause.training_rows), 'training row')}"
        navigation.link("review", label, file="Training rows", problem=problem.id)
    elif cause.kind == "test_labels":
        navigation.link("review", "Review their labels", problem=problem.id)


def _examples(problem: Problem) -> None:
    run, training = problem.run, problem.nearest_training
    columns = st.columns(3 if len(training) else 2, gap="medium")
    sides = ("Typical errors", problem.typical_errors), ("Similar rows that it gets right", problem.similar_correct)
    for column, (title, rows) in zip(columns, sides, strict=False):
        with column:
            text.point(title, "")
            row_cards(run, rows)
    if len(training):
        with columns[2]:
            text.point("Nearest training rows", "")
            _training_rows(run, training.head(5))


def _training_rows(run: BaseRun, rows: pd.DataFrame) -> None:
    text.entries(
        (
            passage,
            [("label", row.label)],
            f"Row {row.row}",
            navigation.address_in(run, "review", file="Training rows", row=row.Index),
        )
        for row, passage in zip(rows.itertuples(), one_line(rows, 240), strict=True)
    )
