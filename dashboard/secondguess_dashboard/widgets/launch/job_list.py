"""The analyses that were started from a browser: any viewer's, since they outlive the tab."""

import streamlit as st

from secondguess.serving.jobs import Job, list_jobs
from secondguess.store.deleting import delete_run
from secondguess.store.workspace import Workspace
from secondguess_dashboard import navigation
from secondguess_dashboard.page_views import NewAnalysisView
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.actions import Action

POLL_SECONDS = 1.5
LISTED = 4
OUTCOMES = {"done": "Finished.", "stopped": "Stopped before it finished.", "failed": "It could not be done."}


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
        with st.container(border=True, gap="xsmall"):
            _line(job)


def _line(job: Job) -> None:
    status, action = job.status, Action(f"job {job.name}")
    with st.container(horizontal=True, vertical_alignment="center"):
        text.facts([("run", job.name, {"done": "right", "failed": "wrong"}.get(status, ""))], width="content")
        if status == "running":
            description, share = job.progress
            st.progress(share, width=220)
            text.note(f"{description}{f': {share:.0%} done' if share else ''}. It goes on if you close this tab.")
        else:
            text.note(OUTCOMES[status])
        if job.has_results:
            navigation.link("overview", "Open", run=job.name)
        if status == "running":
            action.button("Cancel", job.cancel)
            return
        if status != "done" and job.arguments:
            action.button("Resume" if status == "stopped" else "Try again", job.resume, icon=":material/play_arrow:")
        if job.form:
            action.button("Change the form", lambda: NewAnalysisView().change(mend=job.name), icon=":material/edit:")
        if job.form and job.has_results:
            warning = "This deletes the run and its uploaded file. Its marks, pins and studies stay."
            action.confirm(
                "Delete", warning, "Delete the run", lambda: delete_run(Workspace(), job.name), type="tertiary"
            )
        removal = "The run stays." if job.has_results else "Its uploaded file is deleted."
        action.button("Dismiss", job.dismiss, help=removal, type="tertiary")
    if status == "failed":
        text.notice([job.problem], warning=True)
    action.show_problem()
