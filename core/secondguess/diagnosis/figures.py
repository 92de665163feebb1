"""Figures of a run's problems."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import (
    GREY,
    MARKERS,
    ORANGE,
    SERIES_COLOURS,
    add_margin_note,
    finish,
    literal,
    named_axis,
)

COLOURS = SERIES_COLOURS[:-1]


def problem_rates(problems: pd.DataFrame) -> go.Figure:
    """From each problem's `id`, `name`, `rows`, `errors`, `error_rate` and `expected_rate`."""
    figure, lines = go.Figure(), list(range(len(problems)))
    for line, found in enumerate(problems.itertuples()):
        ends = {"x": [found.expected_rate, found.error_rate], "y": [line] * 2}
        figure.add_scatter(**ends, mode="lines", line={"color": GREY, "width": 2}, hoverinfo="skip", showlegend=False)
        add_margin_note(figure, line, f"<b>{found.errors:,}</b> errors in {found.rows:,} rows")
    for column, name, colour, symbol in (
        ("expected_rate", "Expected", GREY, "diamond"),
        ("error_rate", "Found", ORANGE, "circle"),
    ):
        figure.add_scatter(
            x=problems[column].tolist(),
            y=lines,
            name=name,
            mode="markers",
            marker={"color": colour, "size": 12, "symbol": symbol},
            hovertemplate=f"{name}: %{{x:.1%}}<extra></extra>",
            cliponaxis=False,
        )
    return finish(
        figure,
        height=110 + 30 * len(problems),
        legend=True,
        margin_r=190,
        xaxis={"title": "Error rate", "tickformat": ".0%", "rangemode": "tozero", "showgrid": True},
        yaxis=named_axis((problems["id"] + " " + problems["name"]).tolist(), width=56, downwards=True),
    )


def problem_map(points: pd.DataFrame, names: dict[str, str]) -> go.Figure:
    """From each row's `x`, `y`, `text`, `problem` and whether it is `wrong`. A point's data is its id."""
    figure = go.Figure()
    groups = [(points["problem"].isna(), "In no problem", GREY, "circle")]
    for place, (key, name) in enumerate(names.items()):
        groups.append((points["problem"] == key, f"{key} {name}", COLOURS[place % len(COLOURS)], MARKERS[place % 4]))
    for place, (belongs, name, colour, symbol) in enumerate(groups):
        rows = points[belongs].sort_values("wrong", ascending=False, kind="stable")
        symbols = np.where(rows["wrong"], symbol, f"{symbol}-open")
        figure.add_scatter(
            x=rows["x"].round(4).tolist(),
            y=rows["y"].round(4).tolist(),
            name=literal(name, 48),
            mode="markers",
            marker={
                "color": colour,
                "symbol": symbols.tolist(),
                "size": 8 if place else 5,
                "opacity": 0.9 if place else 0.4,
            },
            customdata=[[row] for row in rows.index],
            hovertext=[literal(text, 90) for text in rows["text"]],
            hoverinfo="text",
        )
    plain = {"showticklabels": False, "showgrid": False, "zeroline": False}
    return finish(figure, height=500, legend=True, legend_itemsizing="constant", xaxis=plain, yaxis=plain)
