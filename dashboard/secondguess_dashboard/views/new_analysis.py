"""New analysis: how does a model do on my file?"""

from typing import Any

import streamlit as st

from secondguess import access
from secondguess.errors import UserError
from secondguess.launching import estimate, jobs
from secondguess.pipeline.request import flags_of
from secondguess.pipeline.settings import Settings
from secondguess.runs.workspace import Workspace
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.launch import job_list, model_choice, upload

MC_HELP = "Three more estimators, for ten more passes. The other results show first."


def start_card(file: upload.Upload, model: model_choice.Choice, labels: dict[str, Any]) -> None:
    workspace = Workspace()
    with st.card("3. Start", height="content"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name of the run", workspace.unused_name(file.path.name.partition(".")[0]), width=340)
            passes = Settings.mc_passes * st.checkbox("Add MC dropout", help=MC_HELP)
        text.note(estimate.sentence(*estimate.seconds_needed(file.dataset, model.config, passes)))
        if not st.button("Start the analysis", type="primary", icon=":material/play_arrow:"):
            return
        options: dict[str, Any] = file.options | model.options | labels | {"mc_passes": passes}
        try:
            jobs.start_job(workspace, name.strip(), model.name, file.path, flags_of(options))
        except UserError as error:
            text.notice([str(error)], warning=True)
            return
    upload.forget()
    st.rerun()


def main() -> None:
    access.require_writable()
    job_list.job_list()
    left, right = st.columns([3, 2])
    with right, (model_card := st.card("2. The model", height="content")):
        model = model_choice.choose_model()
    with left, st.card("1. The file", height="content"):
        file = upload.choose_file(model.options.get("target") if model else None)
    if not (file and model):
        return
    with model_card:
        labels = model_choice.choose_labels(file.dataset, model)
    if labels is not None:
        with right:
            start_card(file, model, labels)


main()
