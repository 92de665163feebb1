"""Adding to a run what it lacks, in a process of its own."""

import shlex
from pathlib import Path

import streamlit as st

from secondguess.analysis.base_run import BaseRun
from secondguess.serving import access, jobs
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.actions import Action


def offer(run: BaseRun, label: str, command: str | None) -> None:
    """A button that carries out the command, where a page may."""
    if access.is_read_only():
        return
    if command is None:
        text.note("This run was made in Python, from objects in memory, so it can be added to only there.")
        return
    action = Action(label)
    with st.container(horizontal=True, vertical_alignment="center"):
        words = shlex.split(command)[1:]
        if run.record.model.kind == "chat" and words[0] in ("explain", "attack"):
            text.note("That can take many thousands of requests, so it is left to a command, which says how many.")
        elif jobs.may_start(words) and not run.runs_own_code:
            is_busy = (job := jobs.job_in(run.folder)) is not None and job.status == "running"
            action.button(label, lambda: jobs.add_to_run(run, command), icon=":material/play_arrow:", disabled=is_busy)
            if is_busy:
                text.note("This run is being worked on. The top of the page shows how far that has come.")
        in_a_terminal(command)
    action.show_problem()


def in_a_terminal(command: str) -> None:
    with st.popover("In a terminal", type="tertiary", icon=":material/terminal:"):
        text.command(command)


def show_failure(run_folder: Path) -> None:
    if (job := jobs.job_in(run_folder)) and job.status == "failed" and not access.is_read_only():
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            text.notice([job.problem], warning=True)
            if job.has_results:
                st.button("Dismiss", type="tertiary", on_click=job.dismiss)
