"""Studies: what did the experts find helpful?"""

from dataclasses import replace
from typing import Any

import streamlit as st

from secondguess.serving import access
from secondguess.studies import findings
from secondguess.studies.results import StudyResults
from secondguess.studies.study import purge_study, study_names
from secondguess_dashboard import address, cache, view_state
from secondguess_dashboard.page_views import StudiesView
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.study import creating, letting_in, preview, raters, results

POLL_SECONDS = 5
PARTS = ("Preview", "Raters", "Results")
OF_A_PART = ("text", "condition", "comparison")
NEW = "new"


@st.fragment(run_every=POLL_SECONDS)
def watch(shown: object) -> None:
    """Draw the page again when an answer has come."""
    if cache.database().stamp() != shown:
        st.rerun()


def open_view(**view: str) -> None:
    address.move_to(address.as_query(view))


def new_study(names: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        purpose = "In a study, experts rate saliency maps without knowing which method made them."
        text.lead(purpose if names else f"There is no study yet. {purpose}")
        if names:
            st.button("Back to the studies", icon=":material/arrow_back:", type="tertiary", on_click=open_view)
    if created := creating.new_study():
        open_view(study=created.name, view="Preview")
        st.rerun()


def choices(view: StudiesView, names: list[str]) -> tuple[StudyResults, str]:
    """The study, and which part of it is open."""
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    name = controls.select(view, "study", "Study", names, resets=["view", *OF_A_PART], width=230, **hidden)
    found = cache.study_results(name)
    usual = "Results" if len(found.scores) else "Raters" if found.study.is_locked else "Preview"
    part = "Results" if access.is_read_only() else view.view if view.view in PARTS else usual
    # In the address, so that a new study or a first answer does not move the viewer elsewhere.
    view.change(study=name, view=part)
    if not access.is_read_only():
        controls.segments(replace(view, view=part), "view", "View", PARTS, resets=OF_A_PART, **hidden)
        st.space("stretch")
        st.button("New study", icon=":material/add:", on_click=open_view, kwargs={"view": NEW})

        def erase() -> None:
            letting_in.close(name)
            purge_study(cache.database(), name)
            open_view()

        warning, icon = findings.purge_notice(found.study, None), ":material/delete:"
        Action("study").confirm("Delete", warning, "Erase the study", erase, icon=icon, type="tertiary")
    return found, part


def main() -> None:
    view, stamp, names = StudiesView.read(), cache.database().stamp(), study_names(cache.database())
    if access.is_read_only() and not names:
        text.lead("There is no study in this workspace.")
        return
    if not access.is_read_only() and (not names or view.view == NEW):
        new_study(names)
        return
    summary = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        found, part = choices(view, names)
    Action("study").show_problem()
    view_state.be_about([], found.study.name)
    with summary:
        if part == "Preview":
            text.lead(findings.description(found.study))
        else:
            text.lead(findings.headline(found) if part == "Results" and len(found.scores) else findings.progress(found))
    if part == "Preview":
        preview.preview(found.study, view)
    elif part == "Raters":
        raters.raters(found)
    else:
        results.results(found, view)
    watch(stamp)


main()
