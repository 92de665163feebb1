"""Figures of a gate's batches over time."""

import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import AMBER, BLUE, GREY, ORANGE, RED, TEAL, finish, literal, named_axis

SHARES = {
    "accepted": ("Accepted", BLUE, ""),
    "uncertain": ("Uncertain", GREY, ""),
    "unfamiliar_topic": ("Unfamiliar topic", AMBER, ""),
    "unfamiliar_language": ("Unfamiliar language", ORANGE, "/"),
    "too_long": ("Too long", TEAL, ""),
    "empty": ("Empty", TEAL, "/"),
}
MOST_NAMES = 12


def risk_over_time(batches: pd.DataFrame) -> go.Figure:
    """From each one's `id`, `name`, `kind`, `in_doubt`, `risk` from `low` to `high`, and `promised` risk."""
    figure, batches = go.Figure(), batches.reset_index(drop=True)
    ends = [place + side for place in batches.index for side in (-0.5, 0.5)]
    line = {"color": GREY, "dash": "dash", "width": 2}
    figure.add_scatter(
        x=ends, y=batches["promised"].repeat(2).tolist(), name="Promised", mode="lines", line=line, hoverinfo="skip"
    )
    is_scored = batches["kind"] == "scored"
    for rows, name, colour, symbol in (
        (batches[is_scored & ~batches["in_doubt"]], "Estimated", BLUE, "circle"),
        (batches[is_scored & batches["in_doubt"]], "Estimated, in doubt", RED, "triangle-up"),
        (batches[~is_scored], "Measured on labels", TEAL, "diamond"),
    ):
        if len(rows := rows.dropna(subset="risk")):
            gaps = {
                "array": (rows["high"] - rows["risk"]).tolist(),
                "arrayminus": (rows["risk"] - rows["low"]).tolist(),
            }
            figure.add_scatter(
                x=rows.index.tolist(),
                y=rows["risk"].tolist(),
                error_y=gaps | {"color": colour, "thickness": 2, "width": 0},
                name=name,
                mode="markers",
                marker={"color": colour, "size": 12, "symbol": symbol},
                customdata=[[one] for one in rows["id"]],
                hovertext=[
                    f"{literal(one.name, 60)}: {one.risk:.1%} ({one.low:.1%} to {one.high:.1%})"
                    for one in rows.itertuples()
                ],
                hoverinfo="text",
            )
    risks = {"title": "Errors among accepted rows", "tickformat": ".0%", "rangemode": "tozero"}
    return finish(figure, height=320, legend=True, xaxis=_batch_axis(batches), yaxis=risks)


def decisions_over_time(batches: pd.DataFrame) -> go.Figure:
    """From each one's `id` and `name`, and the share of its rows under each key of `SHARES`."""
    figure = go.Figure()
    for key, (name, colour, pattern) in SHARES.items():
        if batches[key].any():
            figure.add_bar(
                x=list(range(len(batches))),
                y=batches[key].tolist(),
                name=name,
                marker={"color": colour, "pattern": {"shape": pattern, "size": 6}},
                customdata=[[one] for one in batches["id"]],
                hovertemplate=f"{name}: %{{y:.1%}}<extra></extra>",
                width=0.6,
            )
    shares = {"title": "Share of the rows", "tickformat": ".0%", "range": [0, 1]}
    return finish(
        figure,
        height=320,
        legend=True,
        legend_traceorder="normal",
        barmode="stack",
        xaxis=_batch_axis(batches),
        yaxis=shares,
    )


def _batch_axis(batches: pd.DataFrame) -> dict[str, object]:
    axis, step = named_axis(batches["name"].tolist(), width=16), len(batches) // MOST_NAMES + 1
    return axis | {"tickvals": axis["tickvals"][::step], "ticktext": axis["ticktext"][::step]}
