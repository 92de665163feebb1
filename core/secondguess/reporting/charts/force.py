"""SUE's force plots."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import BLUE, GREY, RED, finish, literal, named_axis

LABELLED_SHARE = 0.06
"""A bar shows its atom's number if it takes up this much of the plot."""
PLOT_CHARACTERS = 62
"""About how many fit across the plot."""


def force_layout(terms: pd.DataFrame) -> pd.DataFrame:
    """Add each row's `score`, and where each bar `start`s.

    Bars towards uncertainty lie left of the score and push right. Bars towards confidence lie right of it
    and push left. The strongest of each side touches the score.
    """
    bars = terms.assign(length=terms["contribution"].abs(), uncertain=terms["contribution"] > 0)
    bars = bars.sort_values("length", ascending=False, kind="stable")
    score = bars.groupby("id")["contribution"].transform("sum")
    reach = bars.groupby(["id", "uncertain"])["length"].cumsum()
    return bars.assign(score=score, start=np.where(bars["uncertain"], score - reach, score + reach - bars["length"]))


def force_plot(terms: pd.DataFrame, rows: pd.Series, words: pd.Series) -> go.Figure:
    """One line for each of `rows`, which are captions indexed by id, from `id`, `atom`, `weight` and `contribution`.

    `words` has a list for each atom.
    """
    bars = force_layout(terms)
    scores = bars.groupby("id")["score"].first().reindex(rows.index).fillna(0.0)
    edges = [0.0, *bars["start"], *(bars["start"] + bars["length"])]
    span = max(np.ptp(edges), 1e-6)
    single = len(rows) == 1

    figure = go.Figure()
    for uncertain, name, colour in (
        (True, "Towards uncertainty →", BLUE),
        (False, "← Towards confidence", RED),
    ):
        side = bars[bars["uncertain"] == uncertain]
        figure.add_bar(
            name=name,
            base=side["start"].tolist(),
            x=side["length"].tolist(),
            y=rows.index.get_indexer(side["id"]).tolist(),
            orientation="h",
            width=0.56 if single else 0.68,
            marker={"color": colour, "line": {"color": "rgba(255,255,255,0.75)", "width": 1}},
            text=[
                _label(atom, words[atom], length / span, stacked=single)
                for atom, length in zip(side["atom"], side["length"], strict=True)
            ],
            hovertext=[literal(", ".join(words[atom][:6]) or "no distinctive words") for atom in side["atom"]],
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
            textfont={"color": "white", "size": 11},
            customdata=side[["atom", "weight", "contribution"]].to_numpy().tolist(),
            hovertemplate=(
                "<b>Atom %{customdata[0]}</b>: %{hovertext}<br>"
                "Weight %{customdata[1]:.3f}<br>Adds %{customdata[2]:+.4f}<extra></extra>"
            ),
        )
    figure.add_scatter(
        name="Score",
        x=scores.tolist(),
        y=list(range(len(rows))),
        mode="markers",
        marker={
            "symbol": "diamond",
            "size": 12,
            "color": "#1F2430",
            "line": {"color": "white", "width": 1.5},
        },
        hovertemplate="SUE score %{x:+.4f}<extra></extra>",
    )
    zero = {"type": "line", "x0": 0, "x1": 0, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
    figure.layout.shapes = [zero | {"line": {"color": GREY, "dash": "dot", "width": 1}}]
    if single:
        label = f"<b>{scores.iloc[0]:+.3f}</b>".replace("-", "−")
        figure.add_annotation(x=scores.iloc[0], y=-0.28, yanchor="bottom", showarrow=False, text=label)
    return finish(
        figure,
        height=185 if single else 100 + 30 * len(rows),
        legend=True,
        barmode="overlay",
        xaxis={
            "title": "SUE score (lower is more confident)",
            "range": [min(edges) - span / 14, max(edges) + span / 14],
            "zeroline": False,
        },
        yaxis=named_axis(rows.tolist(), width=60, downwards=True)
        | ({"visible": False, "range": [0.35, -0.6]} if single else {}),
    )


def _label(atom: int, words: list[str], share: float, *, stacked: bool) -> str:
    """The atom's number, and as many of its words as the bar has room for."""
    room = share * PLOT_CHARACTERS - (0 if stacked else len(f"{atom} "))
    fitting = [joined for most in (3, 2, 1) if 0 < len(joined := ", ".join(words[:most])) <= room]
    if fitting:
        return f"{atom}{'<br>' if stacked else ' '}{literal(fitting[0])}"
    return str(atom) if share > LABELLED_SHARE else ""
