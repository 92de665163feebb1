"""The analyses that were started from a browser: any viewer's, since they outlive the tab."""

import streamlit as st

from secondguess.launching.jobs import Job, list_jobs
from secondguess.runs.workspace import Workspace
from secondguess_dashboard import navigation
from secondguess_dashboard.widgets import text

POLL_SECONDS = 1.5
LISTED = 4
OUTCOMES = {"done": "Finished.", "stopped": "Stopped before it finished."}


def job_list() -> None:
    with st.container(key="jobs"):
        if found := list_jobs(Workspace()):
            is_running = any(job.status == "running" for job in found)
            st.fragment(_jobs, run_every=POLL_SECONDS if is_running else None)(was_running=is_running)


def _jobs(*, was_running: bool) -> None:
    found = list_jobs(Workspace())
    if was_running != any(job.status == "running" for job in found):
        st.rerun()
    for job in found[:LISTED]:
        with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            _line(job)


def _line(job: Job) -> None:
    status = job.status
    text.facts([("run", job.name, {"done": "right", "failed": "wrong"}.get(status, ""))], width="content")
    if status == "running":
        description, share = job.progress
        st.progress(share, width=220)
        text.note(f"{description}{f': {share:.0%} done' * bool(share)}. It goes on if you close this tab.")
    else:
        text.note(OUTCOMES.get(status) or job.problem)
    if job.has_results and st.button("Open", type="primary", key=f"open {job.name}"):
        navigation.open_run(job.name)
    if status == "running":
        st.button("Cancel", key=f"cancel {job.name}", on_click=job.cancel)
    else:
        removal = "The run stays." if job.has_results else "Its uploaded file is deleted."
        st.button("Dismiss", key=f"dismiss {job.name}", help=removal, on_click=job.dismiss)
