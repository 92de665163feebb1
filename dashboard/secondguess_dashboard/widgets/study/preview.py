"""A study as its raters will see it, text by text."""

import streamlit as st

from secondguess.judgements import findings
from secondguess.judgements.study import Study, exclude_texts
from secondguess.rating.pages import still_pages
from secondguess_dashboard import view_state
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.row_table import one_line


def preview(study: Study) -> None:
    if warnings := study.warnings:
        text.notice(warnings, warning=True)
    texts = study.texts
    uses = texts["outcome"].mask(texts["practice"], "practice").mask(texts["excluded"], "excluded")
    labels = {0: "Instructions and consent"} | (
        "Text " + texts.index.astype(str) + " (" + uses + "): " + one_line(texts, 70)
    ).to_dict()
    linked = view_state.whole_number("text")
    st.session_state["preview_text"] = number = linked if linked is not None and linked in labels else 1

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.selectbox(
            "Screen",
            list(labels),
            format_func=labels.__getitem__,
            key="preview_text",
            on_change=lambda: _open(st.session_state["preview_text"]),
            label_visibility="collapsed",
        )
        for step, side, name in ((-1, "left", "Previous text"), (1, "right", "Next text")):
            other = (number + step) % len(labels)
            st.button(
                "", icon=f":material/chevron_{side}:", help=name, key=f"text_{side}", on_click=_open, args=(other,)
            )
        excluded = bool(number and texts.at[number, "excluded"])
        if st.button(
            "Put it back" if excluded else "Exclude this text",
            icon=":material/undo:" if excluded else ":material/block:",
            disabled=study.is_locked or not number,
            help="The texts are fixed, since raters have been invited." if study.is_locked else None,
        ):
            exclude_texts(study.database, study.name, [number], excluded=not excluded)
            st.rerun()

    pages = still_pages(study, number)
    aside, screen = st.columns([1, 3])
    with aside, st.card("Only you see this", height="content"):
        shown = st.selectbox("Condition", list(pages), disabled=not number, key="preview_condition")
        design = study.design
        text.facts(
            [
                ("true class", "shown" if design.show_label else "hidden"),
                ("highlighted", f"top {design.top_words} words" if design.top_words else "all evidence"),
                ("seed", str(design.seed)),
            ]
        )
        text.note("To go through it with the keys and buttons:")
        text.command(findings.command(study, "preview"))
    with screen, st.container(border=True):
        st.iframe(pages[shown], height="content", alt="What a rater sees")


def _open(number: int) -> None:
    st.query_params["text"] = str(number)
