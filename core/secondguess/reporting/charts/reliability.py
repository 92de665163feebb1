"""Reliability diagrams."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.phrasing import percent
from secondguess.reporting.style import GREY, finish, translucent


def reliability_diagram(
    table: pd.DataFrame, *, colour: str, selected: int | None = None, one_class: bool = False, start: float = 1.0
) -> go.Figure:
    """From a reliability table: each bin's outcome with its interval, above its count. Custom data is the bin.

    The axis reaches down to `start` at least, so that two diagrams can share it.
    """
    claimed, outcome = ("Probability of the class", "Share in the class") if one_class else ("Confidence", "Accuracy")
    shared = {
        "customdata": [[number] for number in table["bin"].tolist()],
        "hoverinfo": "text",
        "hovertext": [
            f"Bin {line.bin + 1}: {percent(line.lower, 2)} to {percent(line.upper, 2)}<br>{line.rows:,} rows<br>"
            f"{claimed}: {percent(line.confidence)}<br>{outcome}: {percent(line.accuracy)} "
            f"({percent(line.accuracy_low)} to {percent(line.accuracy_high)})"
            for line in table.itertuples()
        ],
        "unselected": {"marker": {"opacity": 1}},
    }
    chosen = (table["bin"] == selected).to_numpy()
    start = min(table["lower"].min(), start, 0.9)

    figure = go.Figure()
    figure.add_scatter(
        x=[start, 1],
        y=[start, 1],
        mode="lines",
        name="Perfect calibration",
        line={"color": GREY, "dash": "dash", "width": 1.5},
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=table["confidence"],
        y=table["accuracy"],
        name="Bin, with its 95% interval",
        mode="lines+markers",
        line={"color": translucent(colour, 0.5), "width": 1.5},
        marker={"color": colour, "size": np.where(chosen, 17, 10), "opacity": 1, "line_width": 0},
        error_y={
            "array": table["accuracy_high"] - table["accuracy"],
            "arrayminus": table["accuracy"] - table["accuracy_low"],
            "color": translucent(colour, 0.6),
            "width": 3,
        },
        **shared,
    )
    figure.add_bar(
        x=(table["lower"] + table["upper"]) / 2,
        y=table["rows"],
        width=np.maximum((table["upper"] - table["lower"]) * 0.92, 0.002),
        yaxis="y2",
        marker_color=[translucent(colour, 1 if is_chosen else 0.45) for is_chosen in chosen],
        text=[f"{rows:,}" for rows in table["rows"]],
        # Counts over narrow bins would run into each other.
        textposition=np.where(table["upper"] - table["lower"] > (1 - start) / 22, "outside", "none"),
        textfont_size=10,
        constraintext="none",
        showlegend=False,
        **shared,
    )
    return finish(
        figure,
        height=345,
        legend=True,
        hoverdistance=40,
        xaxis={"title": claimed, "tickformat": ".0%", "range": [start - 0.015, 1.015], "anchor": "y2"},
        yaxis={
            "title": outcome,
            "tickformat": ".0%",
            "range": [-0.03, 1.04],
            "domain": [0.27, 1],
            "zeroline": False,
        },
        yaxis2={
            "title": "Rows",
            "domain": [0, 0.22],
            "range": [0, table["rows"].max() * 1.4],
            "showticklabels": False,
            "showgrid": False,
        },
    )
