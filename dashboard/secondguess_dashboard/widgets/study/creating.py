"""The form for a new study."""

from typing import Any

import streamlit as st

from secondguess.analysis import browsing
from secondguess.errors import UserError
from secondguess.limits import LARGEST_SEED
from secondguess.saliency.stored import possible_methods, usual_method
from secondguess.studies import options as usual
from secondguess.studies.making import Condition, draft_study, freeze
from secondguess.studies.options import Design, Layout
from secondguess.studies.study import Study
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import controls, text
from secondguess_dashboard.widgets.on_demand import progress_bar

LAYOUTS: dict[str, Layout] = {"One map at a time": "single", "Two side by side": "pair"}
WORDS_A_TEXT = 25


def new_study() -> Study | None:
    """The study, once it has been created."""
    if not (runs := [run for run in cache.all_runs() if run.has("labels") and run.has("model")]):
        text.notice(["A study takes its texts and maps from runs, and none will do. Analyse a model on labelled rows."])
        return None
    offered = {one.name: one for one in (Condition(run, method) for run in runs for method in possible_methods(run))}
    first = next((run for run in runs if run.is_tatu), runs[0])
    other = browsing.counterpart(first, runs) or first
    suggested = [
        Condition(first, usual_method(first)).name,
        *(Condition(other, key).name for key in ("shap", "random")),
    ]
    suggested = [name for name in suggested if name in offered]

    left, right = st.columns(2)
    with left, st.card("The items"):
        name = st.text_input("Name", placeholder="Raters never see it", **controls.kept("study_name"))
        chosen = st.multiselect(
            "Conditions", list(offered), suggested, help=HELP["conditions"], **controls.kept("study_conditions")
        )
        options: dict[str, Any] = {"default": next(iter(LAYOUTS)), "required": True, "on_change": _follow_layout}
        layout = LAYOUTS[st.segmented_control("Design", list(LAYOUTS), **options, **controls.kept("study_layout"))]
        with st.container(horizontal=True):
            texts = st.number_input(
                "Texts",
                2,
                usual.MAX_TEXTS,
                20,
                2,
                help="Half correct predictions, half wrong.",
                width=115,
                **controls.kept("study_texts"),
            )
            practice = st.number_input(
                "For practice", 0, usual.MAX_PRACTICE, 2, width=115, **controls.kept("study_practice")
            )
            top_words = st.number_input(
                "Words to highlight",
                1,
                100,
                None,
                placeholder="All",
                help=HELP["top_words"],
                width=150,
                **controls.kept("study_words"),
            )
            seed = st.number_input("Seed", 0, LARGEST_SEED, 0, width=80, **controls.kept("study_seed"))
        show_label = st.checkbox("Show the true class", True, **controls.kept("study_label"))
        agreeing = st.checkbox(
            "Only texts on which the models agree",
            True,
            help="Then only the map differs.",
            **controls.kept("study_agreeing"),
        )
        stored_only = st.checkbox(
            "Only texts whose maps are stored",
            help="It needs no model, but has fewer to choose from.",
            **controls.kept("study_stored"),
        )
    with right, st.card("What raters read"):
        question = st.text_input("Question", _wording(layout)["question"], **controls.kept("study_question"))
        scale = st.text_input(
            "Labels of 1 to 5, with | between them", _wording(layout)["scale"], **controls.kept("study_scale")
        )
        instructions = st.text_area(
            "Instructions", usual.INSTRUCTIONS, height=150, **controls.kept("study_instructions")
        )
        consent = st.text_area("Consent", usual.CONSENT, height=95, **controls.kept("study_consent"))

    try:
        wording = question, scale.split("|"), instructions, consent
        design = Design(layout, texts, practice, *wording, show_label, top_words, agreeing, seed, stored_only)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            pressed = st.button("Create and preview", type="primary")
            minutes = design.minutes([WORDS_A_TEXT] * texts, [WORDS_A_TEXT] * practice, len(chosen))
            items = texts * len(design.showings(len(chosen)))
            text.note(f"{items:,} items for each rater: about {minutes} minutes, if a text is one sentence.")
        if not pressed:
            return None
        conditions = [Condition(cache.named_run(offered[one].run.name), offered[one].method) for one in chosen]
        draft = draft_study(cache.database(), name, conditions, design)
        advance = progress_bar("Gathering the maps")
        return freeze(cache.database(), draft, lambda run, *which: cache.live_model(run).measured(run, *which), advance)
    except UserError as error:
        text.notice([error.message], warning=True)
        return None


def _wording(layout: Layout) -> dict[str, str]:
    return {"question": usual.QUESTIONS[layout], "scale": " | ".join(usual.SCALES[layout])}


def _follow_layout() -> None:
    """Our own wording changes with the design. The lead's stays."""
    for name, wording in _wording(LAYOUTS[st.session_state["study_layout"]]).items():
        if st.session_state.get(f"study_{name}") in [_wording(layout)[name] for layout in LAYOUTS.values()]:
            st.session_state[f"study_{name}"] = wording
