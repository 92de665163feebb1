"""Figures on what the failures share."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import BLUE, GREY, ORANGE, add_interval, add_margin_note, finish, literal, named_axis

MIX_CLASSES = 6


def class_mix(mix: pd.DataFrame) -> go.Figure:
    """From each `class` with its `correct` and `wrong` rows, commonest first."""
    if len(mix) > MIX_CLASSES:
        rest = mix[["correct", "wrong"]].iloc[MIX_CLASSES - 1 :]
        others = pd.DataFrame([{"class": f"{len(rest):,} other classes", **rest.sum()}])
        mix = pd.concat([mix.iloc[: MIX_CLASSES - 1], others])
    figure = go.Figure()
    for column, colour in (("wrong", ORANGE), ("correct", BLUE)):
        figure.add_bar(
            x=mix[column].tolist(),
            y=list(range(len(mix))),
            orientation="h",
            width=0.7,
            name=column.capitalize(),
            marker_color=colour,
            hovertemplate=f"%{{x:,}} {column}<extra></extra>",
        )
    return finish(
        figure,
        height=100 + 24 * len(mix),
        legend=True,
        legend_traceorder="normal",
        barmode="stack",
        xaxis={"title": "Rows that use the atom, by true class"},
        yaxis=named_axis(mix["class"].tolist(), downwards=True),
    )


def weak_slices(slices: pd.DataFrame, overall: float) -> go.Figure:
    """From each slice's `name`, `rows`, `errors` and `error_rate` from `low` to `high`. A point's data is its index."""
    figure = go.Figure()
    for line, found in enumerate(slices.itertuples()):
        hover = f"{literal(found.name)}<br>{found.error_rate:.1%} wrong ({found.low:.1%} to {found.high:.1%})"
        add_interval(figure, line, (found.low, found.error_rate, found.high), ORANGE, hover)
        figure.data[-1].customdata = [[found.Index]]
        add_margin_note(figure, line, f"<b>{found.errors:,}</b> errors in {found.rows:,} rows")
    figure.add_vline(x=overall, line={"color": GREY, "dash": "dash", "width": 1.5}, layer="below")
    figure.add_annotation(x=overall, y=1, yref="paper", yanchor="bottom", showarrow=False, text="All test rows")
    return finish(
        figure,
        height=90 + 30 * len(slices),
        margin_r=190,
        xaxis={
            "title": "Error rate with its 95% interval",
            "tickformat": ".0%",
            "range": [0, min(1.1 * slices["high"].max(), 1.02)],
            "showgrid": True,
        },
        yaxis=named_axis(slices["name"].tolist(), width=50, downwards=True),
    )


def embedding_map(points: pd.DataFrame, *, axes: tuple[str, str], shade_title: str | None = None) -> go.Figure:
    """From each row's `x`, `y`, `text` and whether it is `wrong`. With `shade_title`, its `shade` gives the colour."""
    figure = go.Figure()
    for wrong, name, colour, symbol in ((False, "Correct", BLUE, "circle"), (True, "Wrong", ORANGE, "x")):
        side = points[points["wrong"] == wrong]
        marker = {"symbol": symbol, "size": 6 if wrong else 5, "opacity": 0.85 if wrong or shade_title else 0.35}
        shading = {"color": side["shade"].to_numpy(), "coloraxis": "coloraxis"} if shade_title else {"color": colour}
        figure.add_scatter(
            x=side["x"].to_numpy(dtype=np.float32),
            y=side["y"].to_numpy(dtype=np.float32),
            name=name,
            mode="markers",
            marker=marker | shading,
            hovertext=[literal(text, 90) for text in side["text"]],
            hoverinfo="text",
        )
    plain = {"showticklabels": False, "showgrid": False, "zeroline": False}
    bar = {"title": {"text": literal(shade_title or ""), "side": "right"}, "thickness": 12}
    return finish(
        figure,
        height=520,
        legend=True,
        legend_itemsizing="constant",
        dragmode="lasso",
        coloraxis={"colorscale": "Viridis", "cmin": 0, "cmax": 100, "colorbar": bar},
        xaxis={"title": axes[0], **plain},
        yaxis={"title": axes[1], **plain},
    )
