"""Charts and tables in titled panels, each with its downloads."""

import codecs
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from secondguess.data.formats.writers import spreadsheet_csv
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.tables import Table
from secondguess_dashboard.widgets import keeping, text

IMAGE_FORMAT_KEY = "image"

_latest: ContextVar[tuple[str, Any]] = ContextVar("panel")
"""The title and the header of the panel that a chart is drawn in."""


def csv_file(table: pd.DataFrame) -> bytes:
    """Without the mark in front, Excel takes UTF-8 for the machine's own code page."""
    return codecs.BOM_UTF8 + spreadsheet_csv(table)


def panel(
    title: str,
    *,
    name: str,
    numbers: Callable[[], pd.DataFrame],
    help: str | None = None,
    caption: str | None = None,
) -> Any:
    """A card whose numbers download as `name`.csv. The title and caption are Markdown, so never a user's text."""
    card = st.card(title, help=help, caption=caption, key=f"{name}_panel")
    card.header_extras.download_button(
        "CSV",
        lambda: csv_file(numbers()),
        file_name=f"{name}.csv",
        mime="text/csv",
        icon=":material/download:",
        type="tertiary",
        on_click="ignore",
        key=f"{name}_csv",
    )
    _latest.set((title, card.header_extras))
    return card


def table_panel(table: Table, *, name: str, help: str | None = None) -> Any:
    card = panel(table.title, name=name, numbers=lambda: table.numbers, help=help)
    options: dict[str, Any] = {"icon": ":material/download:", "type": "tertiary", "on_click": "ignore"}
    for label, suffix, content in (("Markdown", "md", table.to_markdown), ("LaTeX", "tex", table.to_latex)):
        card.header_extras.download_button(label, content, f"{name}.{suffix}", key=f"{name}_as_{suffix}", **options)
    with card:
        st.html(table.to_html())
        text.note(table.caption)
    return card


def chart(
    figure: go.Figure,
    *,
    name: str,
    alt: str,
    has_texts: bool = True,
    on_click: Callable[[list[Any]], None] | None = None,
    on_outline: Callable[[list[float], list[float]], None] | None = None,
) -> None:
    """Draw a figure. `on_click` is given the custom data of a point that is clicked, and `on_outline` the x and y
    of a lasso or a box. A pin that `has_texts` is left out of a report without texts."""
    title, header = _latest.get()
    with header:
        keeping.button(name, lambda: Exhibit.of_chart(title, figure, has_texts=has_texts))
    image = {"format": st.session_state.get(IMAGE_FORMAT_KEY, "PNG").lower(), "filename": name, "scale": 2}
    tools = ["lasso2d", "select2d", "zoom2d", "resetScale2d"] if on_outline else []
    config = {"modeBarButtons": [[*tools, "toImage"]], "displaylogo": False, "toImageButtonOptions": image}
    # A chart remembers its selection, and would ignore a second click on that point. So a click gets it a new key.
    clicks = f"{name}_clicks"
    key = f"{st.session_state.get(clicks, 0)}-{name}_chart"

    def clicked() -> None:
        if key not in st.session_state:
            return
        selection = st.session_state[key]["selection"]
        points = [point for point in selection["points"] if "customdata" in point]
        if on_outline and (outlines := [*selection["lasso"], *selection["box"]]):
            on_outline(outlines[0]["x"], outlines[0]["y"])
        st.session_state[clicks] = st.session_state.get(clicks, 0) + 1
        if points and on_click:
            data = points[0]["customdata"]
            on_click(list(data.values()) if isinstance(data, dict) else data)

    selecting: Any = clicked if on_click or on_outline else "ignore"
    st.container(key=f"{name}_chart").plotly_chart(
        figure,
        key=key,
        height=figure.layout.height,
        config=config,
        alt=alt,
        on_select=selecting,
        selection_mode=["lasso", "box"] if on_outline else "points",
    )
