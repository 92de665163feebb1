"""Figures about the classes."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.phrasing import percent
from secondguess.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    TEAL,
    add_earlier_marks,
    finish,
    literal,
    named_axis,
    translucent,
)

MAX_CLASSES = 12
BY_LABEL_HEIGHT = 400


def most_confused(counts: pd.DataFrame, total: int) -> list[int]:
    """Every class if they fit in a matrix, and otherwise those in the commonest confusions."""
    if total <= MAX_CLASSES:
        return list(range(total))
    errors_first = counts.sort_values("rows", ascending=False, kind="stable")
    errors_first = errors_first.iloc[np.argsort(errors_first["label"] == errors_first["prediction"], kind="stable")]
    return pd.unique(errors_first[["label", "prediction"]].to_numpy().ravel())[:MAX_CLASSES].tolist()


def confusion_matrix(counts: pd.DataFrame, classes: list[str]) -> go.Figure:
    """From the `rows` of each `label` and `prediction`. A point's custom data starts with those two."""
    shown = most_confused(counts, len(classes))
    matrix = counts.pivot(index="label", columns="prediction", values="rows").reindex(index=shown, columns=shown)
    matrix = matrix.fillna(0).to_numpy(dtype=int)
    totals = counts.groupby("label")["rows"].sum().reindex(shown).fillna(1).to_numpy()
    shares = matrix / totals[:, None]
    true, predicted = (positions.ravel() for positions in np.indices(matrix.shape))

    figure = go.Figure()
    figure.add_heatmap(
        # The root lifts small shares, which is where the errors are.
        z=np.sqrt(shares) * np.where(np.eye(len(shown)), 1, -1),
        zmin=-1,
        zmax=1,
        colorscale=[
            [0, translucent(ORANGE, 0.65)],
            [0.499, translucent(ORANGE, 0.06)],
            [0.5, translucent(GREY, 0.07)],
            [0.501, translucent(BLUE, 0.06)],
            [1, translucent(BLUE, 0.5)],
        ],
        showscale=False,
        hoverinfo="skip",
        xgap=3,
        ygap=3,
    )
    # A heatmap's cells cannot be selected, so each has an unseen point that can.
    figure.add_scatter(
        x=predicted,
        y=true,
        mode="markers+text",
        marker={"opacity": 0, "size": 24, "symbol": "square"},
        text=[f"{rows:,}" if rows or len(shown) <= 5 else "" for rows in matrix.ravel()],
        textfont={"size": 18 if len(shown) <= 5 else 12},
        customdata=[[shown[t], shown[p]] for t, p in zip(true, predicted, strict=True)],
        hovertext=[
            f"True: {literal(classes[shown[t]], 60)}<br>Predicted: {literal(classes[shown[p]], 60)}<br>"
            f"{matrix[t, p]:,} rows, {percent(shares[t, p])} of the true class"
            for t, p in zip(true, predicted, strict=True)
        ],
        hoverinfo="text",
    )
    names = [classes[position] for position in shown]
    return finish(
        figure,
        height=260 if len(shown) <= 5 else 190 + 26 * len(shown),
        hoverdistance=-1,
        xaxis=named_axis(names, width=22)
        | {"title": "Predicted class", "ticklabeloverflow": "allow"}
        | ({"tickangle": -50} if len(shown) > 5 else {}),
        yaxis=named_axis(names, width=26, downwards=True) | {"title": "True class"},
    )


def class_probabilities(table: pd.DataFrame) -> go.Figure:
    """From each `class`, its `probability` and whether it `is_label`."""
    figure = go.Figure()
    figure.add_bar(
        x=table["probability"],
        y=np.arange(len(table)),
        orientation="h",
        width=0.72,
        marker_color=np.where(table["is_label"], TEAL, GREY),
        text=[
            percent(probability, 2) + (" · true class" if is_label else "")
            for probability, is_label in zip(table["probability"], table["is_label"], strict=True)
        ],
        textposition=np.where(table["probability"] > 0.6, "inside", "outside"),
        insidetextfont_color="white",
        constraintext="none",
        hovertext=[literal(name) for name in table["class"]],
        hoverinfo="text",
    )
    return finish(
        figure,
        height=85 + 26 * len(table),
        xaxis={"title": "Probability", "range": [0, 1], "tickformat": ".0%"},
        yaxis=named_axis(table["class"].tolist(), downwards=True),
    )


def probability_change(table: pd.DataFrame) -> go.Figure:
    """From each `class` and its `probability`, and optionally that `before` an edit."""
    figure = class_probabilities(table.assign(is_label=False)).update_traces(marker_color=BLUE, showlegend=False)
    if "before" in table:
        add_earlier_marks(figure.update_traces(textposition="none"), table["before"], table["probability"], "{:.1%}")
        figure.update_layout(showlegend=True, margin_r=110)
    return figure.update_layout(height=110 + 34 * len(table))


def predicted_classes(table: pd.DataFrame) -> go.Figure:
    """From each `class` with its `rows`, `share` and mean `confidence`, commonest first."""
    shown, figure = table.head(MAX_CLASSES), go.Figure()
    figure.add_bar(
        x=shown["rows"].tolist(),
        y=list(range(len(shown))),
        orientation="h",
        width=0.6,
        marker_color=BLUE,
        text=shown["share"].map(percent).tolist(),
        textposition="outside",
        constraintext="none",
        cliponaxis=False,
        customdata=shown["confidence"].tolist(),
        hovertemplate="%{x:,} rows, with a mean confidence of %{customdata:.1%}<extra></extra>",
    )
    scope = f", in the {MAX_CLASSES} commonest of {len(table):,} classes" if len(table) > MAX_CLASSES else ""
    return finish(
        figure,
        height=330,
        margin_r=48,
        xaxis={"title": f"Rows{scope}"},
        yaxis=named_axis(shown["class"].tolist(), downwards=True),
    )


def confidence_histogram(counts: pd.DataFrame) -> go.Figure:
    """From the `rows` in each bin from `low` to `high`."""
    figure = go.Figure()
    figure.add_bar(
        x=((counts["low"] + counts["high"]) / 2).tolist(),
        y=counts["rows"].tolist(),
        width=(0.92 * (counts["high"] - counts["low"])).tolist(),
        marker_color=BLUE,
        hovertemplate="%{y:,} rows<extra></extra>",
    )
    return finish(figure, height=330, xaxis={"title": "Raw confidence", "tickformat": ".0%"}, yaxis={"title": "Rows"})


def label_errors(table: pd.DataFrame) -> go.Figure:
    """From how often each `class` is `missed` and `added`. A bar's custom data is the class's position."""
    mistakes = table["missed"] + table["added"]
    shown, figure = table.loc[mistakes.sort_values(ascending=False, kind="stable").index[:MAX_CLASSES]], go.Figure()
    for column, name, colour in (("missed", "Missed", ORANGE), ("added", "Added wrongly", BLUE)):
        figure.add_bar(
            x=shown[column].tolist(),
            y=list(range(len(shown))),
            name=name,
            orientation="h",
            width=0.68,
            marker_color=colour,
            customdata=[[int(position)] for position in shown.index],
            hovertemplate=f"{name} in %{{x:,}} rows<extra></extra>",
        )
    return finish(
        figure,
        height=BY_LABEL_HEIGHT,
        legend=True,
        barmode="stack",
        legend_traceorder="normal",
        xaxis={"title": "Test rows"},
        yaxis=named_axis(shown["class"].tolist(), downwards=True),
    )


def row_errors(table: pd.DataFrame) -> go.Figure:
    """From the `rows` that have each number of `wrong_labels`."""
    figure = go.Figure()
    figure.add_bar(
        x=table["wrong_labels"].tolist(),
        y=table["rows"].tolist(),
        marker_color=np.where(table["wrong_labels"] == 0, TEAL, GREY),
        text=(table["rows"] / table["rows"].sum()).map(percent).tolist(),
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{y:,} rows<extra></extra>",
    )
    axis = {"title": "Labels that are missed or added", "dtick": len(table) // 15 + 1}
    return finish(figure, height=BY_LABEL_HEIGHT, margin_t=24, xaxis=axis, yaxis={"title": "Test rows"})
