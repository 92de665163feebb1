"""The words that drive each class and its errors, over the whole file."""

import pandas as pd
import streamlit as st

from secondguess.run import Run
from secondguess.saliency import drivers
from secondguess.saliency.figures import word_bars
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.results import sample_ids
from secondguess.saliency.stored import DISTILLED, impossible_methods, unsupported_methods, usual_method
from secondguess_dashboard import navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import SaliencyView
from secondguess_dashboard.widgets import adding, controls, text
from secondguess_dashboard.widgets.panels import chart, panel

UNPROVEN = "The distilled map has not been shown to beat attention on this run, so take these words as hints."


def driving_words(run: Run, view: SaliencyView) -> None:
    if Distilled.key in impossible_methods(run) | unsupported_methods(run):
        return
    st.header("Which words decide, over the whole file?", anchor="words")
    if not run.has_stage(DISTILLED):
        text.note("That takes the distilled map, which is taught once on this run's texts and then covers every row.")
        same_rows = [f"--rows={len(sample_ids(run))}"] if run.saliency else []
        adding.offer(run, "Map every row", run.command("explain", f"--methods={Distilled.key}", *same_rows))
        return
    table = drivers.driver_table(run)
    text.note(" ".join([drivers.finding(run), *([] if usual_method(run) == Distilled.key else [UNPROVEN])]))
    if table.empty:
        return
    classes, worst = table["class"].unique().tolist(), drivers.misleading(table) if run.has("labels") else table[:0]
    start = classes.index(worst["class"].iloc[0]) if len(worst) else 0
    name = controls.select(view, "words_of", "Rows predicted as", classes, start=start, width=280)
    left, right = st.columns(2) if run.has("labels") else (st.container(), None)
    with left:
        _bars(run, "Words that drive this class", "class_words", table[table["class"] == name], show="All")
    if right:
        with right:
            _bars(run, "Words that drive its errors", "class_error_words", worst[worst["class"] == name], show="Errors")


def _bars(run: Run, title: str, name: str, table: pd.DataFrame, *, show: str) -> None:
    def list_rows(data: list[int]) -> None:
        line = table.iloc[int(data[0])]
        navigation.go("failures", search=line["word"], predicted=line["class"], show=show)

    with panel(title, name=name, numbers=table.copy, help=HELP[name]):
        if table.empty:
            text.note("No word drives two or more of its errors, beyond what the class's error rate explains.")
        else:
            chart(word_bars(table), name=name, alt=title, on_click=list_rows)
