"""Choosing several runs."""

from collections.abc import Sequence

import streamlit as st

from secondguess.runs.run import Run
from secondguess_dashboard import cache

KEY, MOST_AT_FIRST = "runs", 8


def choose_runs(label: str, offered: list[Run], *, alike: bool = False, also: Sequence[str] = ()) -> list[str]:
    """It starts with the run that the viewer had open, any in `also`, and if `alike` the others on its data."""
    names = [run.name for run in offered]
    if KEY not in st.session_state and KEY not in st.query_params:
        wanted = st.query_params.get(cache.RUN_KEY) or st.session_state.get(cache.RUN_KEY)
        newest = max(offered, key=lambda run: run.manifest["updated"])
        own = next((run for run in offered if run.name == wanted), newest)
        others = [run for run in offered if run is not own and alike]
        same = [run for run in others if _data(run) == _data(own)] or others
        first = [run.name for run in (own, *same)][:MOST_AT_FIRST]
        st.session_state[KEY] = list(dict.fromkeys([*first, *(name for name in also if name in names)]))
    return st.multiselect(label, names, key=KEY, bind="query-params", placeholder="Choose runs")


def _data(run: Run) -> str:
    data = run.manifest["data"]
    return data["name"] if run.manifest.get("command") else data["hash"]
