"""The page's title, the choice of run, and news of work that is still going on."""

from pathlib import Path
from typing import Any

import streamlit as st

from secondguess.analysis import findings, reports
from secondguess.analysis.features import resume_command
from secondguess.run import Run
from secondguess.serving import access
from secondguess.serving.jobs import job_in
from secondguess.store.activity import read_activity
from secondguess.store.workspace import Workspace
from secondguess_dashboard import address, cache, view_state
from secondguess_dashboard.page_views import OF_ANY_RUN, RunView
from secondguess_dashboard.widgets import adding, controls, panels, text
from secondguess_dashboard.wording import for_browser

POLL_SECONDS = 2
LAST_RUN = "last_run"
"""For an address that names none, such as that of a tab."""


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
        _watch(folder, cache.stamp(folder), set(names), was_active=(is_working := _is_working(folder)))
        adding.show_failure(folder)
        if cache.stamp(folder) is None and is_working:
            return False
        view_state.be_about([run := cache.current_run()])
        if run.status == "stopped" and not is_working:
            text.notice([findings.unfinished(run) or ""], warning=True)
            adding.offer(run, "Resume", resume_command(run))
    return True


def runless_header(question: str) -> bool:
    """For a page that needs no run, and outlives them all."""
    with _title(question):
        _choose_image_format()
    return True


def missing_estimators(run: Run) -> None:
    """Say which estimators the run lacks, why, and how to add them."""
    sentences = [*findings.left_out(run.record.left_out, is_tatu=run.is_tatu), findings.unfinished(run)]
    if note := " ".join(for_browser(sentence) for sentence in sentences if sentence):
        text.note(note)
    can_sample = run.has("model") and "dropout" not in run.stage("outputs").info.get("lacks", {})
    if run.record.settings.mc_passes == 0 and can_sample:
        adding.offer(run, "Add MC dropout", reports.repeat_command(run, with_mc_dropout=True))


def _title(question: str) -> Any:
    """It gives the place for the controls next to it."""
    line = st.container(horizontal=True, vertical_alignment="center", key="title")
    line.title(question, anchor=False)
    return line.container(horizontal=True, horizontal_alignment="right", wrap=False, width="content")


def _choose_image_format() -> None:
    with st.popover(":material/photo_camera:", help="Chart images"):
        label = "The camera on a chart saves it as"
        st.segmented_control(
            label, ["PNG", "SVG"], default="PNG", required=True, key=panels.IMAGE_FORMAT_KEY, persist_state="session"
        )


def _choose_run(names: list[str]) -> str:
    def open_run(name: str) -> None:
        address.move_to({"run": [name]} | {key: value for key, value in address.query().items() if key in OF_ANY_RUN})

    linked, last = RunView.read().run, st.session_state.get(LAST_RUN)
    name = st.session_state[LAST_RUN] = next(one for one in (linked, last, names[0]) if one in names)
    if linked is None:
        address.move_to({"run": [name]} | address.query())
    elif linked != name:
        st.toast("The run in this link is not in the workspace, so another is shown.", icon=":material/info:")
        open_run(name)
    shown = controls.showing("run", name, open_run)
    st.selectbox(
        "Run", names, names.index(name), label_visibility="collapsed", icon=":material/folder:", width=260, **shown
    )
    return str(name)


@st.fragment(run_every=POLL_SECONDS)
def _watch(folder: Path, shown: tuple[int, int] | None, names: set[str], *, was_active: bool) -> None:
    """Show an analysis's progress, and draw the page again when it starts, has results or stops, or a run appears."""
    if _is_working(folder) != was_active or cache.stamp(folder) != shown or set(Workspace().names()) != names:
        st.rerun()
    if not was_active:
        return
    description, share = read_activity(folder) or ("Starting", 0.0)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.progress(share, width=220)
        text.note(f"{description}: {share:.0%} done. New results and runs appear by themselves.")
        if (job := job_in(folder)) and job.status == "running" and not access.is_read_only():
            st.button("Cancel", type="tertiary", on_click=job.cancel)


def _is_working(folder: Path) -> bool:
    return read_activity(folder) is not None or ((job := job_in(folder)) is not None and job.status == "running")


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
