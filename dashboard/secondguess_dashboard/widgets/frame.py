"""The page's title, the choice of run, and news of work that is still going on."""

from pathlib import Path
from typing import Any

import streamlit as st

from secondguess import access
from secondguess.runs import findings, reports
from secondguess.runs.activity import read_activity
from secondguess.runs.run import Run
from secondguess.runs.workspace import Workspace
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.widgets import panels, text

POLL_SECONDS = 2


def header(question: str) -> bool:
    """Draw the top of the page, and say whether there is a run to show below it."""
    workspace = Workspace()
    names = workspace.names()
    if not names:
        _welcome(workspace)
        return False

    with _title(question):
        name = _choose_run(names)
        _choose_image_format()

    folder = workspace.folder(name)
    # Always there, so that the page below does not shift and redraw when news comes or goes.
    with st.container(key="news", gap="xsmall"):
        _watch(folder, cache.stamp(folder), set(names), was_active=read_activity(folder) is not None)
        if cache.stamp(folder) is None and read_activity(folder):
            return False
        view_state.be_about([run := cache.current_run()])
        if run.status == "stopped":
            text.notice([findings.unfinished(run) or ""], warning=True)
            if line := reports.resume_command(run):
                text.command(line)
    return True


def runless_header(question: str) -> bool:
    """For a page that needs no run, and outlives them all."""
    with _title(question):
        _choose_image_format()
    return True


def missing_estimators(run: Run) -> None:
    """Say which estimators the run lacks, why, and how to add them."""
    if sentences := [
        *findings.left_out(run.manifest["left_out"], is_tatu=run.is_tatu),
        *filter(None, [findings.unfinished(run)]),
    ]:
        text.note(" ".join(sentences))
    if run.manifest["settings"]["mc_passes"] == 0 and (line := reports.repeat_command(run, with_mc_dropout=True)):
        text.note("This adds MC dropout, and keeps all that is already computed:")
        text.command(line)


def _title(question: str) -> Any:
    """It gives the place for the controls beside it."""
    title, controls = st.columns([3, 2], vertical_alignment="center")
    title.title(question, anchor=False)
    return controls.container(horizontal=True, horizontal_alignment="right", wrap=False)


def _choose_image_format() -> None:
    with st.popover(":material/photo_camera:", help="Chart images"):
        label = "The camera on a chart saves it as"
        st.segmented_control(label, ["PNG", "SVG"], default="PNG", required=True, key=panels.IMAGE_FORMAT_KEY)


def _choose_run(names: list[str]) -> str:
    if st.session_state.get(cache.RUN_KEY) not in names:
        linked = st.query_params.get(cache.RUN_KEY)
        if linked is not None and linked not in names:
            st.toast("The run in this link is not in the workspace, so the newest is shown.", icon=":material/info:")
        # Before the widget first exists only the URL can be set, and afterwards only the widget.
        holder = st.session_state if cache.RUN_KEY in st.session_state else st.query_params
        holder[cache.RUN_KEY] = linked if linked in names else names[0]
    # It has no default, since a default stays out of the URL and the newest run keeps changing.
    name = st.selectbox(
        "Run",
        names,
        index=None,
        required=True,
        key=cache.RUN_KEY,
        bind="query-params",
        persist_state="session",
        on_change=view_state.leave_run,
        label_visibility="collapsed",
        icon=":material/folder:",
        width=340,
    )
    if name is None:  # The Back button led to an address that names no run.
        st.rerun()
    return name


@st.fragment(run_every=POLL_SECONDS)
def _watch(folder: Path, shown: tuple[int, int] | None, names: set[str], *, was_active: bool) -> None:
    """Show an analysis's progress, and draw the page again when it starts, has results or stops, or a run appears."""
    activity = read_activity(folder)
    if (activity is not None) != was_active or cache.stamp(folder) != shown or set(Workspace().names()) != names:
        st.rerun()
    if activity:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.progress(activity.share_done, width=220)
            text.note(
                f"{activity.description}: {activity.share_done:.0%} done. New results and runs appear by themselves."
            )


@st.fragment(run_every=POLL_SECONDS)
def _welcome(workspace: Workspace) -> None:
    if workspace.names():
        st.rerun()
    st.title("No runs yet", anchor=False)
    text.lead("A run is one classifier analysed on one file. It appears here as soon as it has results.")
    if access.is_read_only():
        return
    st.page_link("views/new_analysis.py", label="Upload a file, and name a model", icon=":material/arrow_forward:")
    with st.card("See the demo", caption="A film-review model meets product reviews and editorials.", height="content"):
        text.command("secondguess demo --no-serve")
    with st.card(
        "Or analyse your own in a terminal",
        caption="A Hugging Face name or a folder, and a CSV, TSV, JSON, Parquet or Excel file.",
        height="content",
    ):
        text.command("secondguess analyze MODEL DATA")
    text.note(f"Run it in {workspace.root}, or name that folder with --workspace.")
