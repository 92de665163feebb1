"""What all figures share."""

import html
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from secondguess.estimators import ESTIMATORS
from secondguess.phrasing import shorten

# Blue against red or orange stays distinct under the common kinds of colour blindness.
BLUE = "#2B7BBA"
RED = "#D6455D"
ORANGE = "#E07B28"
AMBER = "#E6A700"
TEAL = "#1B9E8F"
GREY = "#8A919C"
SERIES_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#A8743B", GREY)
LARGE_TYPE = 18
MARKERS = ("circle", "square", "diamond", "triangle-up", "x")
"""So that series differ by more than their colour."""


def literal(text: str, width: int = 200) -> str:
    """A user's text, shortened, in a form that Plotly shows as it is and not as markup or LaTeX."""
    return html.escape(shorten(text, width), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def estimator_colour(key: str) -> str:
    return ESTIMATORS[key].colour if key in ESTIMATORS else GREY


def estimator_dash(key: str) -> str:
    return ESTIMATORS[key].dash if key in ESTIMATORS else "solid"


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.lstrip("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def named_axis(names: list[str], *, width: int = 28, downwards: bool = False) -> dict[str, Any]:
    """An axis with a name at 0, 1, 2... A category axis would merge names that are equal once shortened."""
    span = [-0.5, len(names) - 0.5]
    return {
        "tickmode": "array",
        "tickvals": list(range(len(names))),
        "ticktext": [literal(name, width) for name in names],
        "range": span[::-1] if downwards else span,
        "showgrid": False,
        "zeroline": False,
    }


def add_interval(figure: go.Figure, line: int, values: tuple[float, float, float], colour: str, hover: str) -> None:
    """A dot with its range, from the low, middle and high value. With no range it is hollow, lest it look exact."""
    low, middle, high = values
    marker = {"color": colour, "size": 13, "symbol": "circle-open" if pd.isna(low) else "circle"}
    figure.add_scatter(x=[low, high], y=[line] * 2, mode="lines", line={"color": colour, "width": 3}, hoverinfo="skip")
    figure.add_scatter(x=[middle], y=[line], mode="markers", marker=marker, hovertext=hover, hoverinfo="text")


def add_earlier_marks(figure: go.Figure, before: pd.Series, now: pd.Series, form: str) -> None:
    """Mark where each bar ended before an edit, and write both values in the right margin."""
    figure.add_scatter(
        x=before.tolist(),
        y=list(range(len(before))),
        name="Original",
        mode="markers",
        marker={"symbol": "diamond", "size": 11, "color": "#1F2430", "line": {"color": "white", "width": 1.5}},
        cliponaxis=False,
        hoverinfo="skip",
    )
    for line, values in enumerate(zip(before, now, strict=True)):
        add_margin_note(figure, line, " → ".join("…" if pd.isna(value) else form.format(value) for value in values))


def add_margin_note(figure: go.Figure, line: float, note: str, **options: Any) -> None:
    """To the right of the plot."""
    figure.add_annotation(x=1, xref="paper", xanchor="left", xshift=10, y=line, text=note, showarrow=False, **options)


def finish(figure: go.Figure, *, height: int, legend: bool = False, **layout: Any) -> go.Figure:
    """`layout` may have `margin_NAME` and `legend_NAME`. Whole parts are set, which is far quicker than updating."""
    parts: dict[str, Any] = {
        "margin": {"l": 8, "r": 16, "t": 24, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"align": "left"},
        "hovermode": "closest",
        "dragmode": False,
    }
    for name, value in layout.items():
        part, _, inner = name.partition("_")
        if part.startswith(("xaxis", "yaxis")):
            title = {"text": value.get("title"), "standoff": 12}
            value = value | {"automargin": True, "title": title, "tickfont": {"size": 12.5}}
        parts[part] = parts[part] | {inner: value} if inner else value
    for name, value in (parts | {"height": height, "showlegend": legend}).items():
        figure.layout[name] = value
    return figure


def enlarged(figure: go.Figure, *, height: int) -> go.Figure:
    """For the back of a room."""
    margins = {side: 1.5 * (figure.layout.margin[side] or 0) for side in "lrtb"}
    figure.update_layout(
        height=height, margin=margins, dragmode=False, font_size=LARGE_TYPE, legend_font_size=LARGE_TYPE
    )
    for update in (figure.update_xaxes, figure.update_yaxes):
        update(tickfont_size=LARGE_TYPE, title_font_size=LARGE_TYPE + 2)
    for kind in ("bar", "scatter"):
        figure.for_each_trace(
            lambda trace: trace.update(textfont_size=1.4 * (trace.textfont.size or 13)), {"type": kind}
        )
    return figure.update_annotations(font_size=LARGE_TYPE)
