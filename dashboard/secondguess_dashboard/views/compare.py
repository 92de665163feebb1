"""Compare: is the new run worse anywhere, and how do these runs differ?"""

import streamlit as st

from secondguess.checks import findings
from secondguess.checks.result import Check
from secondguess.comparison.figures import reliability_curves, risk_curves
from secondguess.comparison.side_by_side import Comparison
from secondguess.shift.results import measured_sets
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import CompareView
from secondguess_dashboard.widgets import adding, check, controls, text
from secondguess_dashboard.widgets.panels import chart, panel, table_panel
from secondguess_dashboard.widgets.run_choice import choose_runs


def tables(compared: Comparison, view: CompareView) -> None:
    is_narrow = compared.lineup["task"].nunique() <= 2 and compared.lineup["model"].nunique() <= 3
    left, right = st.columns([4, 5]) if is_narrow else (st.container(), st.container())
    with left:
        table_panel(compared.estimators(), name="estimators", help=HELP["e_aurc"])
    with right:
        table_panel(compared.scores(), name="scores", help=f"{HELP['accuracy']}\n\n{HELP['macro_f1']}")
        keys = {title: key for key, title in compared.shifts.items()}
        place = st.container()
        shift = keys[controls.select(view, "set", "Shifted texts", list(keys), width=320)] if len(keys) > 1 else None
        with place:
            table_panel(compared.calibration(shift), name="calibration", help=f"{HELP['ece']}\n\n{HELP['brier']}")
        attackable = [run for run in compared.runs if run.has("model")]
        if len(attackable) > 1 and not all("shared" in measured_sets(run) for run in attackable):
            first, *others = attackable
            text.note("These runs have no adversarial texts in common, which a fair comparison under attack needs.")
            command = first.command("attack", *(f"--with={run.name}" for run in others))
            adding.offer(first, "Attack them together", command)


def curves(compared: Comparison, view: CompareView) -> None:
    left, right = st.columns(2)
    keys = {run.estimator_name(key): key for run in compared.runs for key in run.estimators}
    with left, panel("Risk and coverage", name="risks", numbers=lambda: risks, help="A lower curve is better."):
        hint = "Each run's recommended estimator"
        name = controls.select_any(view, "by", "Estimator", list(keys), placeholder=hint, label_visibility="collapsed")
        risks = compared.risk_curves(keys.get(name or ""))
        chart(risk_curves(risks), name="risks", has_texts=False, alt="Each run's error rate at each coverage")
    bins = compared.reliability_curves()
    with right, panel("Reliability", name="reliabilities", numbers=bins.copy, help="Nearer the diagonal is better."):
        figure = reliability_curves(bins)
        chart(figure, name="reliabilities", has_texts=False, alt="Each run's accuracy at each confidence")


def main() -> None:
    if not (offered := [run for run in cache.all_runs() if run.has("labels")]):
        text.lead("There is no run with labels to compare. Each analysis of a labelled file adds one.")
        return
    view, summary = CompareView.read(), st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = choose_runs(view, "Runs", offered, alike=True, resets=["set", "from", "to", *check.OF_A_PAIR])
        seeds = controls.switch(view, "seeds", "Average over seeds", help=HELP["seeds"])
    if not names:
        text.lead("Choose the runs to compare.")
        return
    compared = cache.comparison(names, seeds=seeds)
    view_state.be_about(compared.runs)
    found = check.chosen_check(compared, view) if len(names) > 1 else None
    if isinstance(found, Check):
        with summary:
            text.lead(findings.verdict(found))
            text.note(" ".join(findings.changes(found)))
        check.verdict_section(found, view)
        st.header("The runs side by side")
        summary = st.container()
    elif found:
        text.note(found.message)
    with summary:
        text.lead(" ".join(compared.findings()))
    if compared.warnings:
        text.notice(compared.warnings, warning=True)
    if len(names) == 1:
        text.note("That is one run. Analyse the same file with another model or seed, and choose that run too.")
    tables(compared, view)
    curves(compared, view)
    with st.expander("Which runs are behind each figure"):
        st.dataframe(
            compared.lineup.reset_index(names="run").rename(columns=str.capitalize), hide_index=True, alt="The runs"
        )


main()
