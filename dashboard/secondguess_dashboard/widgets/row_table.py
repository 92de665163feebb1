"""A page of rows in which one can be picked."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from secondguess.phrasing import percent, shorten
from secondguess_dashboard.glossary import HELP

PAGE_ROWS = 10
ROW_HEIGHT = 66  # Streamlit wraps a cell's text only in rows taller than 4 rem.
TEXT_CHARACTERS = 400


def one_line(listing: pd.DataFrame) -> pd.Series:
    """Each row's text, with its pair if it has one."""
    lines = [
        f"{shorten(text, 70)} ‖ {shorten(pair, TEXT_CHARACTERS)}" if pair else shorten(text, TEXT_CHARACTERS)
        for text, pair in zip(listing["text"], listing["text_pair"], strict=True)
    ]
    return pd.Series(lines, index=listing.index)


def row_table(
    listing: pd.DataFrame,
    *,
    key: str,
    selected: int | None,
    on_pick: Callable[[int], None],
    text_width: int,
    confidence_title: str = "Confidence",
) -> None:
    """A click anywhere on a line gives its id to `on_pick`."""
    ids = listing.index.tolist()

    def picked() -> None:
        selection = st.session_state[key]["selection"]
        if positions := [cell[0] for cell in selection["cells"]] or selection["rows"]:
            on_pick(ids[positions[0]])

    st.session_state[key] = {
        "selection": {"rows": [] if selected is None else [ids.index(selected)], "columns": [], "cells": []}
    }
    shown = listing[["label", "prediction"]].assign(confidence=[percent(value, 2) for value in listing["confidence"]])
    shown.insert(0, "text", one_line(listing))
    st.dataframe(
        shown,
        key=key,
        on_select=picked,
        # Selectable columns switch off sorting, which would reorder only this page.
        selection_mode=["single-row", "single-cell", "single-column"],
        hide_index=True,
        row_height=ROW_HEIGHT,
        height="content",
        alt="Rows",
        column_config={
            "text": st.column_config.TextColumn("Text", width=text_width),
            "label": st.column_config.TextColumn("True", width=80),
            "prediction": st.column_config.TextColumn("Predicted", width=80),
            "confidence": st.column_config.TextColumn(
                confidence_title, width=80, help=HELP["confidence"], alignment="right"
            ),
        },
    )


def pager(total: int, page: int, *, key: str, on_turn: Callable[[int], None]) -> None:
    """Pages count from 0."""
    first = page * PAGE_ROWS
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.caption(f"{first + 1:,}–{min(first + PAGE_ROWS, total):,} of {total:,}", width="content")
        if total > PAGE_ROWS:
            st.session_state[key] = page + 1
            st.pagination(-(-total // PAGE_ROWS), key=key, on_change=lambda: on_turn(st.session_state[key] - 1))
