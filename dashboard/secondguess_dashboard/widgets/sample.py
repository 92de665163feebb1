"""One row, opened."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from secondguess.analysis import browsing, findings
from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached
from secondguess.phrasing import listing
from secondguess.reporting import shading
from secondguess.reporting.charts.classes import class_probabilities
from secondguess.reporting.charts.force import force_plot
from secondguess.reporting.charts.selective import uncertainty_percentiles
from secondguess.reporting.facts import outcome_facts
from secondguess.run import Run
from secondguess.saliency.methods import METHODS
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.presenter import map_line, sample_exhibit
from secondguess.saliency.stored import method_name, one_pass_map, possible_methods, stored_flip, usual_method
from secondguess.serving import access
from secondguess_dashboard import navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import FailuresView
from secondguess_dashboard.widgets import controls, keeping, text
from secondguess_dashboard.widgets.on_demand import OnDemand
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.row_picker import row_links

COLUMNS_SHOWN = 8


def sample_text(run: Run, view: FailuresView, row_id: int, on_demand: OnDemand) -> None:
    card = st.card(run.row_title(row_id), key="sample", height="content", help=HELP["methods"])
    with card:
        with card.header_extras:
            row_links(run, row_id, "saliency", "try_it")
            keeping.button("sample", lambda: sample_exhibit([run], row_id))
        if run.has("model"):
            _shaded_text(run, view, row_id, on_demand)
        elif run.has("texts"):
            for passage in run.texts_of(row_id):
                text.passage(passage)
        row_facts(run, row_id)


def shaded_passages(run: BaseRun, row_id: int) -> None:
    """By the distilled map where that deserves belief, and else plain."""
    key = usual_method(run)
    found = one_pass_map(run, run.rows.index.get_loc(row_id), key) if key == Distilled.key else None
    if found is None:
        for passage in run.texts_of(row_id):
            text.passage(passage)
        return
    for passage in shading.highlighted(map_line(key, method_name(run, key), found)):
        st.html(passage)
    text.note("The shading shows the words that decided the model's prediction.")


def row_facts(run: BaseRun, row_id: int, *, judging: bool = False) -> None:
    """While the label is being judged, the file's other columns could sway the verdict."""
    row = run.rows.loc[row_id]
    columns = list(browsing.row_columns(run, row_id).items())[: 0 if judging else COLUMNS_SHOWN]
    text.facts(
        [
            *outcome_facts(run, row_id, judging=judging),
            *([("split", row["split"])] if run.has("labels") else []),
            *columns,
        ]
    )
    if row["truncated"]:
        text.note("This text is longer than the model can read, so it saw only a part.")
    if len(twins := browsing.conflicting_rows(run, row_id)):
        text.notice(
            [f"The same text is also labelled {listing(twins['label'].unique())}, in row {listing(twins['row'], 5)}."],
            warning=True,
        )


def _shaded_text(run: Run, view: FailuresView, row_id: int, on_demand: OnDemand) -> None:
    keys = {method_name(run, key): key for key in possible_methods(run) if key != "random"}
    start = list(keys.values()).index(usual) if (usual := usual_method(run)) in keys.values() else 0
    name = controls.segments(
        view, "method", "Shaded by", list(keys), start=start, size="small", label_visibility="collapsed"
    )
    key, texts, predicted = keys[name], run.texts_of(row_id), browsing.class_at_fault(run, row_id)
    if run.task.multi_label and METHODS[key].depends_on_class:
        hint = "The label that is most surely wrong" if run.rows.at[row_id, "wrong"] else "The likeliest label"
        chosen = controls.select_any(view, "class_", "Evidence for", run.classes, placeholder=hint)
        predicted = predicted if chosen is None else run.classes.index(chosen)
    # Any other map is looked up by `on_demand`, which computes a damaged one again.
    position = run.rows.index.get_loc(row_id)
    stored = run.saliency_map(position, key) if key == "attention" else one_pass_map(run, position, key)
    if key == "attention" and stored is None:
        line = map_line(key, name, f"This run has no attention maps: {run.why_no_attention}.")
    else:
        line = map_line(key, name, stored or on_demand.saliency(run, texts, key, predicted))
    if isinstance(line.found, str):
        for passage in texts:
            text.passage(passage)
        text.note(line.found)
    else:
        for passage in shading.highlighted(line):
            st.html(passage)
        strongest = shading.far_words(line)
        if notes := ([f"Strongest: {strongest}."] if strongest else []) + shading.remarks(line):
            text.note(" ".join(notes))
        of_class = run.classes[predicted] if METHODS[key].depends_on_class else None
        text.legend(of_class, truncated=bool(run.rows.at[row_id, "truncated"]))
    if run.rows.at[row_id, "wrong"] and (stored_flip(run, row_id) or may_search(run)):
        text.note(on_demand.flip(run, row_id))
    on_demand.reserve()


def may_search(run: Run) -> bool:
    """A chat model is paid by the request, so only the Saliency page offers it the search for a deletion."""
    return run.record.model.kind != "chat" and not access.is_read_only()


def force_panel(run: Run, rows: pd.Series, *, title: str, name: str, terms: pd.DataFrame | None = None) -> None:
    """`rows` are captions, by id. Their `terms` are the run's own unless given."""
    if "sue" not in run.estimators:
        with st.card(title, height="content"):
            text.notice([findings.why_missing(run, "sue")])
        return
    if terms is None:
        terms, figure = _own_forces(run, tuple(rows.items()))
    else:
        figure = force_plot(terms, rows, run.atoms["words"])
    with panel(title, name=name, numbers=lambda: terms, help=HELP["force"]):
        chart(
            figure,
            name=name,
            alt="The atoms that add up to the SUE score",
            on_click=lambda bar: navigation.go("atoms", atom=int(bar[0])),
        )


@cached(16)
def _own_forces(run: Run, captions: tuple[tuple[int, str], ...]) -> tuple[pd.DataFrame, go.Figure]:
    """Picking another row of a page leaves its stacked plots as they are."""
    rows = pd.Series(dict(captions))
    terms = browsing.force_terms(run, rows.index)
    return terms, force_plot(terms, rows, run.atoms["words"])


def percentile_panel(run: Run, row_id: int) -> None:
    table = browsing.percentiles(run, run.scores.loc[row_id])
    with panel("Uncertainty under each estimator", name="percentiles", numbers=lambda: table, help=HELP["estimators"]):
        chart(
            uncertainty_percentiles(table),
            name="percentiles",
            has_texts=False,
            alt="The row's percentile under each estimator",
        )


def probability_panel(run: Run, row_id: int) -> None:
    table = browsing.row_probabilities(run, row_id)
    with panel("Probabilities", name="probabilities", numbers=lambda: table):
        chart(
            class_probabilities(table),
            name="probabilities",
            has_texts=False,
            alt="The probabilities of the likeliest classes",
        )
