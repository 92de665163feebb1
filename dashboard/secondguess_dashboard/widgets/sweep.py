"""What a sweep found."""

import streamlit as st

from secondguess.run import Run
from secondguess.sweeps import results as sweeps
from secondguess.sweeps.figures import dev_against_test, penalty_by_atoms
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import RiskView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.panels import chart, panel, table_panel


def sweep_section(run: Run, view: RiskView) -> None:
    st.header("Would other settings do better?", anchor="sweep")
    if not run.split_sizes["dev"]:
        text.note("Settings are chosen on dev rows, and this run has none.")
        return
    if run.sweep.empty:
        text.note(
            "No other setting has been tried. A sweep tries the SUE paper's grid, and up to 50 passes of MC dropout."
        )
        adding.offer(run, "Sweep the settings", run.command("sweep"))
        return
    text.findings(sweeps.findings(run))
    if (cells := run.sweep[run.sweep["estimator"] == "sue"])["dev_e_aurc"].notna().any():
        left, right = st.columns(2)
        with left, panel("SUE at each setting", name="sweep_grid", numbers=cells.copy, help=HELP["sweep_grid"]):
            split = controls.segments(
                view, "sweep_on", "Split", ["Dev", "Test"], size="small", label_visibility="collapsed"
            )
            figure = penalty_by_atoms(cells, split.lower())
            chart(figure, name="sweep_grid", has_texts=False, alt="SUE's e-AURC at each lambda and K")
        with right, panel("Dev against test", name="sweep_scatter", numbers=cells.copy, help=HELP["sweep_scatter"]):
            figure = dev_against_test(cells)
            chart(figure, name="sweep_scatter", has_texts=False, alt="Each setting's e-AURC on dev and on test")
    if (passes := sweeps.passes_table(run)) is not None:
        table_panel(passes, name="sweep_passes")
    if sweeps.is_adopted(run):
        text.note("The chosen settings are the run's own.")
    elif sweeps.chosen_settings(run):
        adding.offer(run, "Adopt the chosen settings", sweeps.repeat_sweep(run, adopt=True))
