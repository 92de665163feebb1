"""New analysis: how does a model do on my file?"""

from pathlib import Path
from typing import Any

import streamlit as st

from secondguess.options import Settings
from secondguess.phrasing import listing
from secondguess.serving import estimate, jobs
from secondguess.store.workspace import Workspace
from secondguess_dashboard.page_views import NewAnalysisView
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.launch import job_list, label_choice, model_choice, upload
from secondguess_dashboard.widgets.launch.draft import Draft, start_afresh

MC_HELP = "Three more estimators, for ten more passes. The other results show first."


def start_card(
    draft: Draft, file: upload.Upload, model: model_choice.Choice, labels: dict[str, Any], training: Path | None
) -> None:
    workspace, action = Workspace(), Action("start")
    with st.card("3. Start", height="content"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            usual = draft.name or workspace.unused_name(file.path.name.partition(".")[0])
            name = st.text_input("Name of the run", placeholder=usual, width=260, **draft.kept("name")).strip() or usual
            wanted = bool(model.config) and st.checkbox(
                "Add MC dropout", bool(draft.options.get("mc_passes")), help=MC_HELP, **draft.kept("mc")
            )
        passes = Settings.mc_passes * wanted
        if model.config:
            readings = len(model.classes) if model.options.get("zero_shot") else 1
            text.note(estimate.sentence(*estimate.seconds_needed(file.dataset, model.config, passes, readings)))
        elif "endpoint" in model.options:
            text.note(estimate.requests_sentence(file.dataset, Settings(**model.options)))
        if name == draft.name:
            text.note("It takes the place of the earlier analysis, and uses what that has computed.")

        def start() -> None:
            options = file.options | model.options | labels | {"mc_passes": passes}
            jobs.start_job(
                workspace, name, model.name, file.path, options, training=training, replacing=name == draft.name
            )
            start_afresh()
            NewAnalysisView().change("mend")

        action.button("Start the analysis", start, type="primary", icon=":material/play_arrow:")
        action.show_problem()


def main() -> None:
    draft = Draft.of(NewAnalysisView.read().mend)
    if draft.name:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.lead(
                f"The form has the file and the choices of {listing([draft.name])}. Change them, and start again."
            )
            st.button("Empty the form", type="tertiary", on_click=NewAnalysisView().change, args=("mend",))
    else:
        text.lead("Upload texts, name a classifier, and see where it fails.")
    job_list.job_list()
    left, right = st.columns([3, 2])
    with right, (model_card := st.card("2. The model", height="content")):
        model = model_choice.choose_model(draft)
    with left, st.card("1. The file", height="content"):
        file = upload.choose_file(draft, model)
        training = upload.choose_training_file(draft) if file and file.dataset.columns.label else None
    if not (file and model):
        return
    with model_card:
        labels = label_choice.choose_labels(draft, file.dataset, model)
    if labels is not None:
        with right:
            start_card(draft, file, model, labels, training)


main()
