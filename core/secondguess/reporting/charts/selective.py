"""Figures that compare the estimators."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import (
    GREY,
    add_earlier_marks,
    add_interval,
    estimator_colour,
    estimator_dash,
    finish,
    literal,
    named_axis,
    translucent,
)

REFERENCES = {"random": ("Random", "dot"), "oracle": ("Oracle", "dash")}


def risk_coverage_curves(
    curves: pd.DataFrame, names: dict[str, str], *, chosen: str, coverage: float, risk: float | None
) -> go.Figure:
    """From a column of risks for each estimator, `oracle` and `random`, indexed by coverage."""
    figure = go.Figure()
    for key in curves:
        name, dash = REFERENCES.get(key, (literal(names.get(key, key)), estimator_dash(key)))
        figure.add_scatter(
            x=curves.index,
            y=curves[key],
            name=name,
            mode="lines",
            line={"color": estimator_colour(key), "dash": dash, "width": 4 if key == chosen else 2},
            zorder=1 if key == chosen else 0,
            hovertemplate="%{y:.1%}",
        )
    if coverage < 1:
        figure.add_vrect(x0=coverage, x1=1, fillcolor=translucent(GREY, 0.14), line_width=0, layer="below")
    if coverage <= 0.88:
        figure.add_annotation(
            x=(1 + coverage) / 2, y=1, yref="paper", yanchor="top", text="To a person", showarrow=False
        )
    if risk is not None:
        figure.add_scatter(
            x=[coverage],
            y=[risk],
            mode="markers",
            marker={"size": 13, "color": estimator_colour(chosen), "line": {"color": "white", "width": 2}},
            showlegend=False,
            hoverinfo="skip",
            zorder=2,
        )
    # One early error makes a spike that would flatten everything else.
    top = max(curves[curves.index >= 0.05].to_numpy().max(), risk or 0, 0.01) * 1.15
    return finish(
        figure,
        height=400,
        legend=True,
        legend_orientation="v",
        legend_x=1.01,
        legend_yanchor="top",
        hovermode="x unified",
        xaxis={
            "title": "Coverage: share of rows accepted, most certain first",
            "tickformat": ".0%",
            "hoverformat": ".1%",
            "range": [0, 1],
        },
        yaxis={
            "title": "Risk: error rate among accepted rows",
            "tickformat": ".1~%",
            "range": [-top / 60, min(top, 1.02)],
        },
    )


def estimator_ranking(numbers: pd.DataFrame) -> go.Figure:
    """From each `estimator` with its `e_aurc`, `e_aurc_low`, `e_aurc_high` and verdict `against_sr`, in order."""
    figure, end = go.Figure(), max(135 * numbers["e_aurc_high"].max(), 0.1)
    for position, line in enumerate(numbers.itertuples()):
        value, low, high = 100 * line.e_aurc, 100 * line.e_aurc_low, 100 * line.e_aurc_high
        hover = f"{literal(line.name)}: {value:.2f} ({low:.2f} to {high:.2f})"
        add_interval(figure, position, (low, value, high), estimator_colour(line.estimator), hover)
        remark = {"better": "better than SR", "worse": "worse than SR", "within noise": "within noise of SR"}
        words = remark.get(line.against_sr, "ranks as SR does" if line.estimator != "sr" else "baseline")
        is_far = low > end / 2  # Its words would run off a narrow chart.
        figure.add_annotation(
            x=min(low, value) if is_far else max(high, value),
            y=position,
            xanchor="right" if is_far else "left",
            xshift=-10 if is_far else 10,
            showarrow=False,
            text=f"<b>{value:.2f}</b>  {words}",
        )
    return finish(
        figure,
        height=80 + 30 * len(numbers),
        xaxis={
            "title": "e-AURC ×100 with its 95% interval (lower is better)",
            "range": [0, end],
            "showgrid": True,
        },
        yaxis=named_axis(numbers["name"].tolist(), downwards=True),
    )


def uncertainty_percentiles(table: pd.DataFrame) -> go.Figure:
    """From each `estimator` with its `name`, a text's `score` and `percentile`, and optionally that `before`."""
    percentiles = 100 * table["percentile"]
    figure = go.Figure()
    figure.add_bar(
        x=percentiles,
        y=np.arange(len(table)),
        orientation="h",
        width=0.6,
        marker_color=[estimator_colour(key) for key in table["estimator"]],
        text=[f"{value:.1f}" for value in percentiles],
        textposition="none" if "before" in table else "outside",
        showlegend=False,
        cliponaxis=False,
        constraintext="none",
        customdata=table["score"],
        hovertemplate="Score %{customdata:.4g}<br>Less certain than %{x:.1f}% of test rows<extra></extra>",
    )
    if "before" in table:
        add_earlier_marks(figure, 100 * table["before"], 100 * table["percentile"], "{:.1f}")
    return finish(
        figure,
        height=75 + (24 if "before" in table else 20) * len(table),
        legend="before" in table,
        margin_r=96 if "before" in table else 16,
        xaxis={
            "title": "Percentile among test rows (0 is the most certain)",
            "range": [0, 108],
            "dtick": 25,
            "showgrid": True,
        },
        yaxis=named_axis(table["name"].tolist(), downwards=True),
    )
