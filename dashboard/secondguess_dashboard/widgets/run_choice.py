"""Choosing several runs."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from secondguess.checks.earlier import analysed_at
from secondguess.run import Run
from secondguess_dashboard.page_views import RunsView, RunView
from secondguess_dashboard.widgets import controls
from secondguess_dashboard.widgets.frame import LAST_RUN

MOST_AT_FIRST = 8


def choose_runs(
    view: RunsView,
    label: str,
    offered: list[Run],
    *,
    alike: bool = False,
    also: Sequence[str] = (),
    resets: Sequence[str] = (),
) -> list[str]:
    """It starts with the run that was open, any in `also`, and if `alike` the others on its data, oldest first."""
    names = [run.name for run in offered]
    if view.runs is None:
        wanted = RunView.read().run or st.session_state.get(LAST_RUN)
        newest = max(offered, key=lambda run: run.record.updated)
        own = next((run for run in offered if run.name == wanted), newest)
        others = [run for run in offered if run is not own and alike]
        same = _sharing("hash", own, others) or _sharing("name", own, others) or others
        first = [run.name for run in sorted([own, *same][:MOST_AT_FIRST], key=analysed_at)]
        view = replace(view, runs=tuple(dict.fromkeys([*first, *(name for name in also if name in names)])))
        view.change("run", runs=view.runs)
    with st.container(key="run_boxes"):
        return controls.several(view, "runs", label, names, resets=resets, placeholder="Choose runs")


def _sharing(field: str, own: Run, others: list[Run]) -> list[Run]:
    return [run for run in others if getattr(run.record.data, field) == getattr(own.record.data, field)]
