"""A run's errors by class, or for a multi-label model by label and by row."""

from typing import Any

import streamlit as st

from secondguess.analysis import findings, reports
from secondguess.analysis.stray_answers import stray_answers
from secondguess.phrasing import shorten
from secondguess.reporting.charts.classes import MAX_CLASSES, confusion_matrix, label_errors, row_errors
from secondguess.run import Run
from secondguess.task import NO_ANSWER
from secondguess_dashboard import navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.panels import chart, panel

ANSWERS_SHOWN = 5


def class_errors(run: Run) -> None:
    left, right = st.columns(2)
    with left:
        (by_label if run.task.multi_label else confusion)(run)
    with right:
        (by_row if run.task.multi_label else classes)(run)
    if run.task.multi_label:
        classes(run)


def answers_of_no_class(run: Run) -> None:
    if (answers := stray_answers(run)).empty:
        return
    table = answers.value_counts().rename("rows").reset_index()
    with panel("Answers that are no class", name="stray_answers", numbers=lambda: table, caption="Commonest first."):
        shown = table.head(ANSWERS_SHOWN)
        st.dataframe(
            {"Rows": shown["rows"], "Answer": [shorten(answer, 200) or "(nothing)" for answer in shown["answer"]]},
            column_config={
                "Rows": st.column_config.NumberColumn(width=60),
                "Answer": st.column_config.TextColumn(width=1000),
            },
            hide_index=True,
            height="content",
            alt="The commonest answers that are no class",
        )
        navigation.link("failures", "See those rows", predicted=NO_ANSWER)


def by_label(run: Run) -> None:
    table = reports.class_table(run)
    scope = f"The {MAX_CLASSES} of {len(table):,} with most mistakes. " if len(table) > MAX_CLASSES else ""
    caption = f"{scope}Click a bar to see its test rows."
    with panel(
        "Errors by label", name="label_errors", caption=caption, numbers=lambda: table[["class", "missed", "added"]]
    ):
        chart(
            label_errors(table),
            name="label_errors",
            has_texts=False,
            alt="How often each label is missed and added",
            on_click=lambda bar: navigation.go("failures", mistaken=run.classes[int(bar[0])], split="test"),
        )


def by_row(run: Run) -> None:
    table, caption = reports.row_errors(run), "A row counts as right only if every one of its labels is."
    with panel("Errors by row", name="row_errors", caption=caption, numbers=lambda: table):
        chart(
            row_errors(table), name="row_errors", has_texts=False, alt="How many rows have each number of wrong labels"
        )


def confusion(run: Run) -> None:
    counts = reports.confusion(run)
    scope = (
        f"The {MAX_CLASSES} most confused of {len(run.classes):,} classes. " if len(run.classes) > MAX_CLASSES else ""
    )
    names = dict(enumerate(run.classes))

    def open_cell(cell: list[Any]) -> None:
        label, prediction = (run.classes[int(position)] for position in cell)
        show = "Correct" if label == prediction else None
        navigation.go("failures", true=label, predicted=prediction, split="test", show=show)

    with panel(
        "Confusion matrix",
        name="confusion",
        caption=f"{scope}Click a cell to see its test rows.",
        numbers=lambda: counts.assign(label=counts["label"].map(names), prediction=counts["prediction"].map(names)),
    ):
        chart(
            confusion_matrix(counts, run.classes),
            name="confusion",
            has_texts=False,
            alt="Confusion matrix",
            on_click=open_cell,
        )


def classes(run: Run) -> None:
    table = reports.class_table(run).sort_values("recall", kind="stable")
    columns = st.column_config

    def share(title: str, key: str) -> Any:
        return columns.NumberColumn(title, help=HELP[key], format="%.1f%%")

    def number(title: str, key: str, form: str) -> Any:
        return columns.NumberColumn(title, help=HELP[key], format=form)

    shares = ["precision", "recall", "majority_recall"]
    shown = ["threshold", *shares[:2], "f1", "average_precision", "ece"] if run.task.multi_label else shares
    with panel(
        "Precision and recall",
        name="classes",
        caption="On the test rows, weakest class first.",
        numbers=lambda: table,
    ):
        st.dataframe(
            table.assign(**(100 * table[shares])),
            column_order=["class", "rows", *shown] + (["note"] if table["note"].any() else []),
            column_config={
                "class": columns.TextColumn("Label" if run.task.multi_label else "Class", width=190),
                "rows": columns.NumberColumn("Rows", format="localized", width=55),
                "precision": share("Precision", "precision"),
                "recall": share("Recall", "recall"),
                "majority_recall": share("Baseline recall", "majority_recall"),
                "threshold": number("Threshold", "label_threshold", "%.2f"),
                "f1": number("F1", "f1", "%.3f"),
                "average_precision": number("Average precision", "average_precision", "%.3f"),
                "ece": number("ECE", "ece", "%.3f"),
                "note": "Note",
            },
            hide_index=True,
            placeholder="–",
            height="content" if len(table) <= MAX_CLASSES else 460,
            alt="Precision and recall of each class",
        )
        text.note(findings.majority_baseline(run))
