"""Studies: what did the experts find helpful?"""

from typing import Any

import streamlit as st

from secondguess import access
from secondguess.judgements import findings
from secondguess.judgements.study import study_names
from secondguess_dashboard import cache, view_state
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.study import creating, preview, raters, results

POLL_SECONDS = 5
VIEWS = ("Preview", "Raters", "Results")
NEW = "new"


@st.fragment(run_every=POLL_SECONDS)
def watch(shown: object) -> None:
    """Draw the page again when an answer has come."""
    if cache.database().stamp() != shown:
        st.rerun()


def open_view(**view: str) -> None:
    for key in ("view", "text"):
        st.query_params.pop(key, None)
    st.query_params.update(view)


def main() -> None:
    stamp, names = cache.database().stamp(), study_names(cache.database())
    if access.is_read_only() and not names:
        text.lead("There is no study in this workspace.")
        return
    if not access.is_read_only() and (not names or st.query_params.get("view") == NEW):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            purpose = "In a study, experts rate saliency maps without knowing which method made them."
            text.lead(purpose if names else f"There is no study yet. {purpose}")
            if names:
                st.button("Back to the studies", icon=":material/arrow_back:", type="tertiary", on_click=open_view)
        if created := creating.new_study():
            open_view(study=created.name)
            st.rerun()
        return

    state = st.session_state
    state["study_list"] = name = st.query_params["study"] if st.query_params.get("study") in names else names[0]
    found = cache.study_results(name)
    view_state.be_about([], name)
    usual = "Results" if len(found.scores) else "Raters" if found.study.is_locked else "Preview"
    state["study_view"] = view = st.query_params["view"] if st.query_params.get("view") in VIEWS else usual
    view = "Results" if access.is_read_only() else view
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        shared: dict[str, Any] = {"label_visibility": "collapsed"}
        st.selectbox(
            "Study",
            names,
            key="study_list",
            on_change=lambda: open_view(study=state["study_list"]),
            width=300,
            **shared,
        )
        if not access.is_read_only():
            st.segmented_control(
                "View",
                VIEWS,
                required=True,
                key="study_view",
                on_change=lambda: open_view(study=name, view=state["study_view"]),
                **shared,
            )
            st.space("stretch")
            st.button("New study", icon=":material/add:", on_click=open_view, kwargs={"view": NEW})
    # Pinned, so that a new study or a first answer does not move the viewer elsewhere.
    if (st.query_params.get("study"), st.query_params.get("view")) != (name, view):
        st.query_params.update({"study": name, "view": view})

    if view == "Preview":
        text.lead(findings.description(found.study))
        preview.preview(found.study)
    elif view == "Raters":
        text.lead(findings.progress(found))
        raters.raters(found)
    else:
        results.results(found)
    watch(stamp)


main()
