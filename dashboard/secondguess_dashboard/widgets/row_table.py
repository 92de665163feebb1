"""A page of rows in which one can be picked."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from secondguess.phrasing import percent, shorten
from secondguess_dashboard.glossary import HELP

PAGE_ROWS = 12
ROW_HEIGHT = 66  # Streamlit wraps a cell's text only in rows taller than 4 rem.
CONFIDENCE_WIDTH = 80


def one_line(listing: pd.DataFrame, characters: int) -> pd.Series:
    """Each row's text, with its pair if it has one, in about that many characters."""
    lines = []
    for text, pair in zip(listing["text"], listing["text_pair"], strict=True):
        second = f" ‖ {shorten(pair, max(characters // 2, characters - len(text)))}" if pair else ""
        lines.append(shorten(text, characters - len(second)) + second)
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
    ids = listing.index.tolist()

    def picked() -> None:
        selection = st.session_state[key]["selection"]
        if positions := [cell[0] for cell in selection["cells"]] or selection["rows"]:
            on_pick(ids[positions[0]])

    st.session_state[key] = {
        "selection": {"rows": [] if selected is None else [ids.index(selected)], "columns": [], "cells": []}
    }
    longest = max(map(len, [*listing["label"], *listing["prediction"]]))
    class_width = min(max(6 * longest + 24, 80), width // 4)
    text_width = width - 2 * class_width - CONFIDENCE_WIDTH
    shown = pd.DataFrame(
        {
            "text": one_line(listing, _capacity(text_width)),
            **{
                name: listing[name].map(lambda c: shorten(c, _capacity(class_width)))
                for name in ("label", "prediction")
            },
            "confidence": listing["confidence"].map(lambda value: percent(value, 2)),
        }
    )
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
            "label": st.column_config.TextColumn("True", width=class_width),
            "prediction": st.column_config.TextColumn("Predicted", width=class_width),
            "confidence": st.column_config.TextColumn(
                confidence_title, width=CONFIDENCE_WIDTH, help=HELP["confidence"], alignment="right"
            ),
        },
    )


def pager(total: int, page: int, *, key: str, on_turn: Callable[[int], None], rows: int = PAGE_ROWS) -> None:
    """Pages count from 0."""
    first = page * rows
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.caption(f"{first + 1:,}–{min(first + rows, total):,} of {total:,}", width="content")
        if total > rows:
            st.session_state[key] = page + 1
            st.pagination(-(-total // rows), key=key, on_change=lambda: on_turn(st.session_state[key] - 1))


def _capacity(pixels: int) -> int:
    """How many characters fit in a cell's three lines."""
    return 3 * (pixels - 16) // 7 - 6
