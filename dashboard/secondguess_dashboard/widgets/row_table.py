"""A page of rows in which one can be picked."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from secondguess.analysis.base_run import BaseRun
from secondguess.phrasing import percent, shorten
from secondguess_dashboard import navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.widgets import controls, text

PAGE_ROWS = 12
ROW_HEIGHT = 66  # Streamlit wraps a cell's text only in rows taller than 4 rem.
CONFIDENCE_WIDTH = 80


def one_line(listing: pd.DataFrame, characters: int) -> pd.Series:
    """Each row's text, with its pair if it has one, in about that many characters."""
    lines = []
    for first, pair in zip(listing["text"], listing["text_pair"], strict=True):
        second = f" ‖ {shorten(pair, max(characters // 2, characters - len(first)))}" if pair else ""
        lines.append(shorten(first, characters - len(second)) + second)
    return pd.Series(lines, index=listing.index)


def row_table(
    listing: pd.DataFrame,
    *,
    key: str,
    selected: int | None,
    on_pick: Callable[[int], None],
    width: int,
    confidence_title: str = "Confidence",
) -> None:
    """A click anywhere on a line gives its id to `on_pick`. `width` is the least that the columns share."""
    longest = max(map(len, [*listing["label"], *listing["prediction"]]))
    class_width = min(max(6 * longest + 24, 80), width // 4)
    labelled = bool((listing["label"] != "").any())
    text_width = width - (1 + labelled) * class_width - CONFIDENCE_WIDTH
    classes = listing[["label", "prediction"]]
    if 7 * longest > class_width:  # The grid breaks a line at a space, or else in the middle of a word.
        classes = classes.map(lambda name: name.replace("_", " "))
    shown = pd.DataFrame(
        {
            "text": one_line(listing, _capacity(text_width)),
            **{name: classes[name].map(lambda c: shorten(c, _capacity(class_width))) for name in classes},
            "confidence": listing["confidence"].map(lambda value: percent(value, 2)),
        }
    )
    st.dataframe(
        shown,
        **picking(listing.index.tolist(), key=key, selected=selected, on_pick=on_pick),
        row_height=ROW_HEIGHT,
        column_order=[name for name in shown if name != "label" or labelled],
        alt="Rows",
        column_config={
            "text": st.column_config.TextColumn("Text", width=text_width),
            "label": st.column_config.TextColumn("True", width=class_width),
            "prediction": st.column_config.TextColumn("Predicted", width=class_width),
            "confidence": st.column_config.TextColumn(
                confidence_title, width=CONFIDENCE_WIDTH, help=HELP["confidence"], alignment="right"
            ),
        },
    )


def picking(ids: list[int], *, key: str, selected: int | None, on_pick: Callable[[int], None]) -> dict[str, Any]:
    """The options of a table in which a click anywhere on a line gives its id to `on_pick`."""

    # The browser goes on reporting the last click until it is told otherwise, so a table that shows something else
    # than that click asked for is replaced.
    picked_as = controls.key_for(f"{key}_showing", (ids, selected))
    key = picked_as.replace("_showing", "")

    def picked() -> None:
        nonlocal selected
        selection = st.session_state[key]["selection"]
        positions = [cell[0] for cell in selection["cells"]] or selection["rows"]
        # The browser also reports the selection that it was given, and that may come after the view has moved on.
        if positions and ids[positions[0]] != selected:
            st.session_state[picked_as] = ids, (selected := ids[positions[0]])
            on_pick(selected)

    st.session_state[key] = {
        "selection": {"rows": [] if selected is None else [ids.index(selected)], "columns": [], "cells": []}
    }
    # Selectable columns switch off sorting, which would reorder only this page.
    modes = ["single-row", "single-cell", "single-column"]
    return {"key": key, "on_select": picked, "selection_mode": modes, "hide_index": True, "height": "content"}


def row_cards(run: BaseRun, listing: pd.DataFrame) -> None:
    """A few rows to read, each with a link that opens it."""
    if listing.empty:
        text.note("There are none.")
        return
    entries = []
    for line, passage in zip(listing.itertuples(), one_line(listing, 240), strict=True):
        facts: list[text.Fact] = [("label", line.label)] if line.label else []
        facts += (
            [("predicted", line.prediction, "wrong" if line.label else "")] if line.prediction != line.label else []
        )
        facts += [("similarity", f"{line.similarity:.3f}")] if "similarity" in listing else []
        link = navigation.address_in(run, "failures", show="All", row=line.Index)
        entries.append((passage, facts, run.row_title(line.Index), link))
    text.entries(entries)


def pager(total: int, page: int, *, key: str, on_turn: Callable[[int], None], rows: int = PAGE_ROWS) -> None:
    """Pages count from 0."""
    first = page * rows
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.caption(f"{first + 1:,}–{min(first + rows, total):,} of {total:,}", width="content")
        if total > rows:
            shown = controls.showing(key, page + 1, lambda number: on_turn(number - 1))
            st.pagination(-(-total // rows), default=page + 1, **shown)


def _capacity(pixels: int) -> int:
    """How many characters fit in a cell's three lines."""
    return 3 * (pixels - 16) // 7 - 6
