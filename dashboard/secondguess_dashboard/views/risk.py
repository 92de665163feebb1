"""Risk and coverage: which estimator ranks errors best, and where do I set the threshold?"""

from typing import Any

import streamlit as st

from secondguess.analysis import findings, out_of_scope, reports
from secondguess.phrasing import percent
from secondguess.reporting.charts.selective import risk_coverage_curves
from secondguess.run import Run
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import RiskView
from secondguess_dashboard.widgets import controls, frame, text
from secondguess_dashboard.widgets.gate import gate_section
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.sweep import sweep_section


def comparison(run: Run, coverage: float) -> None:
    tooltips = {title: HELP[metric] for metric, title in reports.METRICS.items()}
    tooltips |= {"Against SR": HELP["against_sr"], "Estimator": HELP["estimators"]}
    errors_left = f"Errors left at {coverage:.0%}"
    tooltips[errors_left] = HELP["errors_left"]
    table = reports.estimator_table(run).copy()
    points = (reports.operating_point(run, key, coverage) for key in reports.ranked_estimators(run))
    table[errors_left] = [
        f"{point.errors_accepted:,} in {point.accepted:,}" if point.accepted else "none accepted" for point in points
    ]
    caption = "On the test rows, best first, with 95% bootstrap intervals."
    if len(caught := out_of_scope.catch_table(run)["caught"]):
        tooltips["Out of scope caught"] = HELP["caught"]
        table.insert(2, "Out of scope caught", [percent(caught[key], 0) for key in reports.ranked_estimators(run)])
        caption += " The areas leave out the rows that are out of scope; the curves and the errors left count them."
    with panel(
        "The estimators compared",
        name="estimators",
        caption=caption,
        numbers=lambda: reports.estimator_numbers(run),
    ):
        st.dataframe(
            table,
            column_config={title: st.column_config.TextColumn(help=tooltip) for title, tooltip in tooltips.items()},
            hide_index=True,
            height="content",
            alt="The estimators' metrics",
        )
        frame.missing_estimators(run)


def main() -> None:
    run, view = cache.current_run(), RiskView.read()
    summary = st.container(gap="xsmall")
    left, right = st.columns([1, 3])
    with left, st.card("Hand-over"):
        keys, usual = {run.estimator_name(key): key for key in run.estimators}, run.recommendation.estimator
        hints: dict[str, Any] = {
            "placeholder": f"{run.estimator_name(usual)} (recommended)",
            "help": HELP["estimators"],
        }
        key = keys.get(controls.select_any(view, "estimator", "Estimator", list(keys), **hints) or "", usual)
        coverage = controls.slider(view, "coverage", "Coverage", 0, 100, format="%d%%", help=HELP["coverage"]) / 100
        point = reports.operating_point(run, key, coverage)
        first, second = st.columns(2)
        first.metric("To a person", f"{point.deferred:,}", help=HELP["deferred"])
        second.metric("Errors left", f"{point.errors_accepted:,}", help=HELP["errors_left"])
        st.metric("Error rate of the rest", "–" if point.risk is None else percent(point.risk), help=HELP["risk"])
        st.metric("Threshold", f"{point.threshold:.4g}" if point.accepted else "–", help=HELP["threshold"])
    with summary:
        text.lead(findings.hand_over(run, key, point))
        text.lead(findings.best_estimator(run))

    curves = reports.curves(run)
    with (
        right,
        panel(
            "Risk and coverage",
            name="risk_coverage",
            numbers=curves.reset_index,
            help="A lower curve is better. The oracle puts every error last.",
        ),
    ):
        names = {key: run.estimator_name(key) for key in run.estimators}
        figure = risk_coverage_curves(curves, names, chosen=key, coverage=point.coverage, risk=point.risk)
        chart(figure, name="risk_coverage", has_texts=False, alt="The error rate at each coverage, for each estimator")
    gate_section(run, view)
    comparison(run, coverage)
    sweep_section(run, view)


main()
