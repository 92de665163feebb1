"""Overview: how far can this model be trusted, and where should I look first?"""

import streamlit as st

from secondguess.analysis import findings, reports, slices
from secondguess.diagnosis.results import headline as problem_headline
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.phrasing import percent
from secondguess.reporting.catalogue import LISTED_SLICES
from secondguess.reporting.charts import atoms as figures
from secondguess.reporting.charts.classes import confidence_histogram, predicted_classes
from secondguess.reporting.charts.selective import estimator_ranking
from secondguess.run import Run
from secondguess_dashboard import cache, navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import filters, frame, text
from secondguess_dashboard.widgets.class_errors import answers_of_no_class, class_errors
from secondguess_dashboard.widgets.panels import chart, panel


def headline(run: Run) -> None:
    found = run.evaluation
    sentences, numbers = st.columns([5, 2])
    with sentences:
        first, *rest = findings.overview(run)
        has_problems = run.has_stage(PROBLEMS) and run.stage(PROBLEMS).is_whole()
        text.findings([first, *([problem_headline(run)] if has_problems else []), *rest])
        with st.container(horizontal=True):
            if run.has("texts"):
                navigation.link("problems", "See the problems")
            if level := findings.confident_level(run):
                navigation.link("failures", "See the confident failures", confidence=(round(100 * level), 100))
            elif run.rows["wrong"].any():
                navigation.link("failures", "See the failures")
            if (weakest := findings.weakest_of(run)) is not None:
                navigation.link("failures", "See the weakest class", true=weakest["class"], split="test", show="All")
    with numbers, st.container(border=True):
        left, right = st.columns(2)
        low, high = map(percent, found["accuracy_interval"])
        title, about = ("Exact match", HELP["exact_match"]) if run.task.multi_label else ("Accuracy", HELP["accuracy"])
        left.metric(title, percent(found["accuracy"]), help=f"{about} 95% interval: {low} to {high}.")
        if run.task.multi_label:
            right.metric("Micro-F1", f"{found['micro_f1']:.3f}", help=HELP["micro_f1"])
        else:
            right.metric("Baseline", percent(found["majority_accuracy"]), help=HELP["majority"])
        left.metric("Macro-F1", f"{found['macro_f1']:.3f}", help=HELP["macro_f1"])
        right.metric("ECE", f"{found['calibration']['raw']['ece']:.3f}", help=HELP["ece"])


def warnings(run: Run) -> None:
    if run.record.warnings:
        text.notice(run.record.warnings, warning=True)


def predictions(run: Run) -> None:
    """The page of a run with no labels."""
    text.findings(findings.overview(run))
    warnings(run)
    navigation.link("failures", "See the least certain rows")
    answers_of_no_class(run)
    table, (left, right) = reports.prediction_table(run), st.columns(2)
    with left, panel("Predictions", name="predictions", numbers=lambda: table):
        chart(predicted_classes(table), name="predictions", has_texts=False, alt="How often each class is predicted")
    counts = reports.confidence_counts(run)
    with right, panel("Confidence", name="confidences", numbers=lambda: counts, help=HELP["confidence"]):
        chart(
            confidence_histogram(counts), name="confidences", has_texts=False, alt="How many rows have each confidence"
        )


def weak_slices(run: Run) -> None:
    weak = slices.weakest(run, LISTED_SLICES)
    caption = "Most extra errors first. Click a dot to see them." if len(weak) else None
    with panel(
        "Weak slices",
        name="slices",
        caption=caption,
        numbers=lambda: run.slices.drop(columns="conditions"),
        help=HELP["slices"],
    ):
        text.lead(slices.finding(run))
        if len(weak):
            chart(
                figures.weak_slices(weak, 1 - run.evaluation["accuracy"]),
                name="slices",
                alt="The error rate of each weak slice",
                on_click=lambda dot: navigation.go("failures", **filters.view_of(weak.at[dot[0], "conditions"])),
            )


def estimators(run: Run) -> None:
    numbers = reports.estimator_numbers(run)
    with panel(
        "Which estimator puts the errors last?",
        name="estimators",
        numbers=lambda: numbers,
        help=f"{HELP['e_aurc']}\n\n{HELP['estimators']}",
    ):
        chart(estimator_ranking(numbers), name="estimators", has_texts=False, alt="The estimators, ranked by e-AURC")
        frame.missing_estimators(run)


@st.fragment
def provenance(run: Run) -> None:
    # Filled only when open: a command makes the browser load a syntax highlighter, which delays the charts.
    expander = st.expander("How this run was made", key="provenance", on_change="rerun")
    if not expander.open:
        return
    with expander:
        text.facts(reports.provenance(run).items())
        if mapping := list(run.record.data.label_mapping.items())[:20]:
            text.note("Labels: " + ", ".join(f"{label} → {name}" for label, name in mapping))
        if line := reports.repeat_command(run):
            text.command(line)


def main() -> None:
    run = cache.current_run()
    text.note(f"{run.record.model.name} on {run.record.data.name}")
    if not run.has("labels"):
        predictions(run)
        provenance(run)
        return
    headline(run)
    warnings(run)
    class_errors(run)
    answers_of_no_class(run)
    weak_slices(run)
    estimators(run)
    provenance(run)


main()
