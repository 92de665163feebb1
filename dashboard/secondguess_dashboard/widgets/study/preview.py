"""A study as its raters will see it, text by text."""

import streamlit as st

from secondguess.studies import findings
from secondguess.studies.rating.pages import still_pages
from secondguess.studies.study import Study, exclude_texts
from secondguess_dashboard.page_views import StudiesView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.actions import Action
from secondguess_dashboard.widgets.row_table import one_line


def preview(study: Study, view: StudiesView) -> None:
    if warnings := study.warnings:
        text.notice(warnings, warning=True)
    texts = study.texts
    uses = texts["outcome"].mask(texts["practice"], "practice").mask(texts["excluded"], "excluded")
    labels = {0: "Instructions and consent"} | (
        "Text " + texts.index.astype(str) + " (" + uses + "): " + one_line(texts, 70)
    ).to_dict()
    number, action = view.text if view.text in labels else 1, Action("preview")

    def open_text(chosen: int) -> None:
        view.change(*([] if chosen else ["condition"]), text=chosen)

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        listed = controls.showing("preview_text", number, open_text)
        st.selectbox(
            "Screen",
            list(labels),
            list(labels).index(number),
            labels.__getitem__,
            label_visibility="collapsed",
            **listed,
        )
        for step, side, name in ((-1, "left", "Previous text"), (1, "right", "Next text")):
            other = (number + step) % len(labels)
            st.button(
                "", icon=f":material/chevron_{side}:", help=name, key=f"step_{side}", on_click=open_text, args=(other,)
            )
        excluded = bool(number and texts.at[number, "excluded"])
        action.button(
            "Put it back" if excluded else "Exclude this text",
            lambda: exclude_texts(study.database, study.name, [number], excluded=not excluded),
            icon=":material/undo:" if excluded else ":material/block:",
            disabled=study.is_locked or not number,
            help="The texts are fixed, since raters have been invited." if study.is_locked else None,
        )
    action.show_problem()

    pages = still_pages(study, number)
    aside, screen = st.columns([1, 3])
    with aside, st.card("Only you see this", height="content"):
        shown = controls.select(view, "condition", "Condition", list(pages), disabled=not number)
        design = study.design
        text.facts(
            [
                ("true class", "shown" if design.show_label else "hidden"),
                ("highlighted", f"top {design.top_words} words" if design.top_words else "all evidence"),
                ("seed", str(design.seed)),
            ]
        )
        text.note("To go through it with the keys and buttons:")
        adding.in_a_terminal(findings.command(study, "preview"))
    with screen, st.container(border=True):
        st.iframe(pages[shown], height="content", alt="What a rater sees")
