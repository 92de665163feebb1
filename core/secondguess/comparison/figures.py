"""Several runs' curves in one chart. The seeds of one model share a colour and a line in the legend."""

import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import GREY, SERIES_COLOURS, finish, literal

DASHES = ("solid", "6px,3px", "2px,2px")


def risk_curves(table: pd.DataFrame) -> go.Figure:
    """From the `risk` at each `coverage`, for each `run` and its `series`."""
    top = max(table.loc[table["coverage"] >= 0.05, "risk"].max(), 0.01) * 1.15
    return _finish(
        _overlay(go.Figure(), table, "coverage", "risk", "lines"),
        table,
        xaxis={"title": "Coverage: share of rows accepted", "tickformat": ".0%", "range": [0, 1]},
        yaxis={"title": "Risk: error rate among them", "tickformat": ".1~%", "range": [-top / 60, min(top, 1.02)]},
    )


def reliability_curves(table: pd.DataFrame) -> go.Figure:
    """From the `accuracy` at each `confidence`, for each `run` and its `series`."""
    figure, start = go.Figure(), min(table["confidence"].min(), 0.9) - 0.02
    line = {"color": GREY, "dash": "dash", "width": 1.5}
    figure.add_scatter(x=[start, 1], y=[start, 1], mode="lines", line=line, showlegend=False, hoverinfo="skip")
    return _finish(
        _overlay(figure, table, "confidence", "accuracy", "lines+markers"),
        table,
        xaxis={"title": "Raw confidence, in bins of equal count", "tickformat": ".0%", "range": [start, 1.01]},
        yaxis={"title": "Accuracy", "tickformat": ".0%"},
    )


def _overlay(figure: go.Figure, table: pd.DataFrame, x: str, y: str, mode: str) -> go.Figure:
    for number, (series, runs) in enumerate(table.groupby("series", sort=False)):
        turn, colour = divmod(number, len(SERIES_COLOURS))
        for seed, (run, curve) in enumerate(runs.groupby("run", sort=False)):
            figure.add_scatter(
                x=curve[x].to_numpy(),
                y=curve[y].to_numpy(),
                name=literal(str(series), 50),
                legendgroup=str(number),
                showlegend=seed == 0,
                mode=mode,
                line={"color": SERIES_COLOURS[colour], "dash": DASHES[turn % len(DASHES)], "width": 2},
                hovertemplate=f"{literal(str(run), 60)}<br>%{{y:.1%}} at %{{x:.1%}}<extra></extra>",
            )
    return figure


def _finish(figure: go.Figure, table: pd.DataFrame, **axes: object) -> go.Figure:
    height = 330 + 20 * min(table["series"].nunique(), 10)
    return finish(figure, height=height, legend=True, legend_tracegroupgap=0, **axes)
