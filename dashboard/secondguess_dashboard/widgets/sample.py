"""One row, opened."""

import pandas as pd
import streamlit as st

from secondguess.figures.classes import class_probabilities
from secondguess.figures.force import force_plot
from secondguess.figures.selective import uncertainty_percentiles
from secondguess.phrasing import listing, percent
from secondguess.runs import browsing, findings
from secondguess.runs.run import Run
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.panels import chart, panel

COLUMNS_SHOWN = 8
WORDS_IN_VIEW = 70


def sample_text(run: Run, row_id: int) -> None:
    row = run.rows.loc[row_id]
    with st.card(f"Row {row['row']}", key="sample", height="content"):
        if reason := run.why_no_attention:
            for passage in filter(None, (row["text"], row["text_pair"])):
                text.passage(passage)
            text.note(f"This run has no attention maps: {reason}.")
        else:
            text.highlighted(saliency := run.attention(run.rows.index.get_loc(row_id)))
            if len(saliency.scores) > WORDS_IN_VIEW:
                text.note(f"Strongest: {listing(word.text for word in saliency.top(6))}.")
            source = "TATU's map" if run.is_tatu else "raw attention"
            st.caption(f"Shaded by {source}: the stronger, the more weight.", help=HELP["attention"])
        text.facts(
            [
                ("true", run.classes[row["label"]], "right"),
                ("predicted", run.classes[row["prediction"]], "wrong" if row["wrong"] else "right"),
                ("confidence", percent(row["confidence"], 2)),
                ("split", row["split"]),
                *list(browsing.row_columns(run, row_id).items())[:COLUMNS_SHOWN],
            ]
        )
        if row["truncated"]:
            text.note("This text is longer than the model can read, so it saw only a part.")
        if len(twins := browsing.conflicting_rows(run, row_id)):
            text.notice(
                [
                    f"The same text is also labelled {listing(twins['label'].unique())}, in row "
                    f"{listing(twins['row'], 5)}."
                ],
                warning=True,
            )


def force_panel(run: Run, rows: pd.Series, *, title: str, name: str) -> None:
    """`rows` are captions, by id."""
    if "sue" not in run.estimators:
        with st.card(title, height="content"):
            text.notice(findings.left_out({"sue": run.manifest["left_out"]["sue"]}))
        return
    terms = browsing.force_terms(run, rows.index)
    with panel(title, name=name, numbers=lambda: terms, help=HELP["force"]):
        chart(force_plot(terms, rows), name=name, alt="The atoms that add up to the SUE score")


def percentile_panel(run: Run, row_id: int) -> None:
    table = browsing.row_percentiles(run, row_id)
    with panel("Uncertainty under each estimator", name="percentiles", numbers=lambda: table, help=HELP["estimators"]):
        chart(
            uncertainty_percentiles(table),
            name="percentiles",
            alt="The row's percentile under each estimator",
        )


def probability_panel(run: Run, row_id: int) -> None:
    table = browsing.row_probabilities(run, row_id)
    with panel("Probabilities", name="probabilities", numbers=lambda: table):
        chart(class_probabilities(table), name="probabilities", alt="The probabilities of the likeliest classes")
