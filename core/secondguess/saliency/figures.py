"""Figures about saliency methods and the words that they point at."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.phrasing import signed
from secondguess.reporting.style import AMBER, BLUE, GREY, MARKERS, ORANGE, finish, literal, named_axis, translucent

MAX_HEAD_WORDS = 28
MAX_ERROR_WORDS = 12


def deletion_curves(table: pd.DataFrame, *, x_title: str) -> go.Figure:
    """From each method's `name` and `colour`, and its `probability`, `low` and `high` at each `percent`."""
    figure = go.Figure()
    for number, (name, line) in enumerate(table.groupby("name", sort=False)):
        colour, x = line["colour"].iloc[0], line["percent"].tolist()
        figure.add_scatter(
            x=x + x[::-1],
            y=[*line["high"], *line["low"][::-1]],
            fill="toself",
            fillcolor=translucent(colour, 0.1),
            mode="none",
            hoverinfo="skip",
            showlegend=False,
            legendgroup=str(number),
        )
        figure.add_scatter(
            x=x,
            y=line["probability"].tolist(),
            name=literal(str(name)),
            mode="lines+markers",
            line={"color": colour, "width": 2.5, "dash": "dot" if colour == GREY else "solid"},
            marker={"symbol": MARKERS[number % len(MARKERS)], "size": 7},
            hovertemplate="%{y:.2f}",
            legendgroup=str(number),
        )
    return finish(
        figure,
        height=350,
        legend=True,
        hovermode="x unified",
        xaxis={"title": x_title, "ticksuffix": "%"},
        yaxis={"title": "Probability of the prediction"},
    )


def agreement_matrix(table: pd.DataFrame) -> go.Figure:
    """From the `agreement`, `low` and `high` of each `first` and `second` method. Each two are shown once."""
    names = table["first"].unique().tolist()
    grids = {
        column: table.pivot(index="first", columns="second", values=column).loc[names[1:], names[:-1]].to_numpy()
        for column in ("agreement", "low", "high")
    }
    shown = np.where(np.tri(len(names) - 1, dtype=bool), grids["agreement"], np.nan)
    figure = go.Figure()
    figure.add_heatmap(
        z=shown,
        zmin=-1,
        zmax=1,
        colorscale=[[0, translucent(ORANGE, 0.8)], [0.5, translucent(GREY, 0.08)], [1, translucent(BLUE, 0.8)]],
        customdata=np.dstack([grids["low"], grids["high"]]),
        hovertemplate="%{z:.2f}, with a 95% interval of %{customdata[0]:.2f} to %{customdata[1]:.2f}<extra></extra>",
        hoverongaps=False,
        showscale=False,
        xgap=3,
        ygap=3,
    )
    for line, column in np.argwhere(np.isfinite(shown)).tolist():
        label = signed(shown[line, column])
        figure.add_annotation(x=column, y=line, text=label, showarrow=False, font_size=15)
    across = named_axis(names[:-1])
    across |= {"ticktext": [name.replace(" ", "<br>") for name in across["ticktext"]], "tickangle": 0}
    return finish(figure, height=330, xaxis=across, yaxis=named_axis(names[1:], downwards=True))


def head_attention(words: list[str], heads: np.ndarray, *, strongest: float) -> go.Figure:
    """`heads` has each head's weight on each word. A long text shows the words that get most, in their order."""
    shown = np.sort(np.argsort(-heads.max(axis=0), kind="stable")[:MAX_HEAD_WORDS])
    labels = [words[position] for position in shown]
    figure = go.Figure()
    figure.add_heatmap(
        z=heads[:, shown],
        zmin=0,
        zmax=strongest,
        colorscale=[[0, translucent(GREY, 0.07)], [0.35, translucent(AMBER, 0.75)], [1, "#C2410C"]],
        text=[[f"Head {head + 1} on {literal(label, 40)}" for label in labels] for head in range(len(heads))],
        hovertemplate="%{text}: %{z:.1%}<extra></extra>",
        colorbar={"thickness": 10, "tickformat": ".0%", "outlinewidth": 0, "xpad": 4},
        xgap=1,
        ygap=1,
    )
    return finish(
        figure,
        height=150 + 15 * min(max(len(heads), 6), 16),
        xaxis=named_axis(labels, width=13) | {"tickangle": -55, "ticklabeloverflow": "allow"},
        yaxis=named_axis([str(head + 1) for head in range(len(heads))], downwards=True) | {"title": "Head"},
    )


def word_bars(table: pd.DataFrame) -> go.Figure:
    """From each `word`, the `rows` that it leads, and any `errors` among them. A bar's custom data is its position."""
    table, grey = table.head(MAX_ERROR_WORDS), translucent(GREY, 0.45)
    figure, bars = go.Figure(), [("Rows", table["rows"], grey)]
    if "errors" in table:
        bars = [("Errors", table["errors"], ORANGE), ("Correct rows", table["rows"] - table["errors"], grey)]
    for name, lengths, colour in bars:
        figure.add_bar(
            name=name,
            x=lengths.tolist(),
            y=list(range(len(table))),
            orientation="h",
            width=0.7,
            marker_color=colour,
            customdata=[[position] for position in range(len(table))],
            hovertemplate=f"{name}: %{{x}}<extra></extra>",
        )
    return finish(
        figure,
        height=110 + 19 * max(len(table), 4),
        legend=True,
        barmode="stack",
        legend_traceorder="normal",
        xaxis={"title": "Rows in which it is one of the top three words", "tickformat": "d"}
        | ({"dtick": 1} if table["rows"].max() < 8 else {}),
        yaxis=named_axis(table["word"].tolist(), downwards=True),
    )
