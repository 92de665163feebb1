"""How uncertainty moves under shift."""

import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import (
    GREY,
    add_interval,
    add_margin_note,
    estimator_colour,
    finish,
    literal,
    named_axis,
    translucent,
)


def score_movement(table: pd.DataFrame) -> go.Figure:
    """From each `estimator` with its `name`, the quartiles `low`, `median` and `high`, and its error AUROCs."""
    figure = go.Figure()
    figure.add_vrect(x0=25, x1=75, fillcolor=translucent(GREY, 0.14), line_width=0, layer="below")
    figure.add_vline(x=50, line={"color": GREY, "dash": "dash", "width": 1.5}, layer="below")
    figure.add_annotation(x=50, y=1, yref="paper", yanchor="bottom", text="Clean texts", showarrow=False)
    add_margin_note(figure, 1, "Error AUROC", yref="paper", yanchor="bottom")
    for position, line in enumerate(table.itertuples()):
        low, median, high = 100 * line.low, 100 * line.median, 100 * line.high
        hover = f"{literal(line.name)}: median {median:.0f}, middle half {low:.0f} to {high:.0f}"
        add_interval(figure, position, (low, median, high), estimator_colour(line.estimator), hover)
        aurocs = (line.error_auroc_clean, line.error_auroc_shifted)
        add_margin_note(figure, position, " → ".join("–" if pd.isna(value) else f"{value:.2f}" for value in aurocs))
    return finish(
        figure,
        height=90 + 32 * len(table),
        margin_r=96,
        xaxis={"title": "Percentile among clean texts (higher is less certain)", "range": [0, 101], "dtick": 25},
        yaxis=named_axis(table["name"].tolist(), downwards=True),
    )
