"""Figures of a rating study's results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.phrasing import signed
from secondguess.reporting.style import (
    BLUE,
    GREY,
    MARKERS,
    SERIES_COLOURS,
    add_interval,
    add_margin_note,
    finish,
    literal,
    named_axis,
)

SCALE_COLOURS = ("#C2570F", "#F0B27F", "#C4C9D1", "#8DBBE0", "#1F6AA5")


def rating_distribution(table: pd.DataFrame, labels: Sequence[str]) -> go.Figure:
    """From each `condition` with its `mean` and its `counts` of the five answers."""
    counts = np.array(table["counts"].tolist())
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = go.Figure()
    for step, (label, colour) in enumerate(zip(labels, SCALE_COLOURS, strict=True)):
        figure.add_bar(
            name=literal(label, 26),
            x=shares[:, step].tolist(),
            y=list(range(len(table))),
            orientation="h",
            width=0.62,
            marker_color=colour,
            text=[str(n) if share > 0.04 else "" for n, share in zip(counts[:, step], shares[:, step], strict=True)],
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
            textfont_color="white" if step in (0, 4) else "#1F2430",
            hovertemplate=f"{literal(label, 80)}: %{{x:.0%}}<extra></extra>",
        )
    add_margin_note(figure, 1, "Mean", yref="paper", yanchor="bottom")
    for line, mean in enumerate(table["mean"]):
        add_margin_note(figure, line, "–" if np.isnan(mean) else signed(mean))
    return finish(
        figure,
        height=120 + 42 * len(table),
        legend=True,
        legend_traceorder="normal",
        barmode="stack",
        margin_r=56,
        xaxis={"title": "Share of the answers", "tickformat": ".0%", "range": [0, 1]},
        yaxis=named_axis(table["condition"].tolist(), width=44, downwards=True),
    )


def difference_intervals(table: pd.DataFrame, *, x_title: str) -> go.Figure:
    """From each line's `name`, `mean`, `low` and `high`, and whether it `is_rater`."""
    figure = go.Figure()
    figure.add_vline(x=0, line={"color": GREY, "dash": "dash", "width": 1.5}, layer="below")
    for position, line in enumerate(table.itertuples()):
        interval = "no interval" if np.isnan(line.low) else f"from {line.low:.2f} to {line.high:.2f}"
        hover = f"{literal(line.name)}: {line.mean:.2f}, {interval}"
        add_interval(figure, position, (line.low, line.mean, line.high), GREY if line.is_rater else BLUE, hover)
    ends = np.nan_to_num([0, *table["low"], *table["mean"], *table["high"]])
    return finish(
        figure,
        height=100 + 28 * len(table),
        xaxis={"title": x_title, "range": [ends.min() - 0.25, ends.max() + 0.25], "zeroline": False},
        yaxis=named_axis(table["name"].tolist(), downwards=True),
    )


def helpfulness_scatter(table: pd.DataFrame, conditions: Sequence[str], *, y_title: str, scale: range) -> go.Figure:
    """From each map's `text_number`, `condition`, mean `score` and `comprehensiveness`."""
    figure = go.Figure()
    for number, name in enumerate(conditions):
        maps = table[table["condition"] == name]
        figure.add_scatter(
            name=literal(name, 44),
            x=maps["comprehensiveness"].tolist(),
            y=maps["score"].tolist(),
            mode="markers",
            marker={
                "color": SERIES_COLOURS[number],
                "symbol": MARKERS[number % len(MARKERS)],
                "size": 9,
                "opacity": 0.8,
            },
            customdata=maps["text_number"].tolist(),
            hovertemplate="Text %{customdata}: %{y:.2f} at %{x:.2f}<extra></extra>",
        )
    return finish(
        figure,
        height=340,
        legend=True,
        xaxis={"title": "Comprehensiveness of the map (higher is more faithful)", "zeroline": False},
        yaxis={"title": y_title, "range": [scale[0] - 0.2, scale[-1] + 0.2], "dtick": 1, "zeroline": False},
    )
