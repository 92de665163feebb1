"""How SUE does at each of its settings: the paper's Figures 3 to 5."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from secondguess.reporting.style import BLUE, GREY, MARKERS, ORANGE, SERIES_COLOURS, finish, named_axis, translucent

SKIPPED = "–"


def penalty_by_atoms(cells: pd.DataFrame, split: str) -> go.Figure:
    """From the table of a sweep: a heatmap for each `sue_share`, one below another and on one scale."""
    penalties, column = sorted(cells["sue_penalty"].unique()), f"{split}_e_aurc"
    cells = cells.sort_values(["sue_share", "sue_atoms"], kind="stable")
    lines = list(dict.fromkeys(zip(cells["sue_share"], cells["sue_atoms"], strict=True)))
    values, hovers = np.full((len(lines), len(penalties)), np.nan), np.full((len(lines), len(penalties)), "", object)
    figure, places = go.Figure(), []
    for cell in cells.itertuples():
        y, x = lines.index((cell.sue_share, cell.sue_atoms)), penalties.index(cell.sue_penalty)
        values[y, x] = 100 * getattr(cell, column)
        hovers[y, x] = f"Dev {100 * cell.dev_e_aurc:.3f}, test {100 * cell.test_e_aurc:.3f}"
        places.append((x, y, SKIPPED if cell.skipped else f"{values[y, x]:.2f}"))
        if cell.chosen:
            box = {"x0": x - 0.48, "x1": x + 0.48, "y0": y - 0.46, "y1": y + 0.46}
            figure.add_shape(type="rect", line={"color": ORANGE, "width": 3}, **box)
    figure.add_heatmap(
        z=values,
        colorscale=[[0, translucent(BLUE, 0.42)], [1, translucent(BLUE, 0.05)]],
        showscale=False,
        text=hovers,
        hoverinfo="text",
        hoverongaps=False,
        xgap=2,
        ygap=2,
    )
    across, down, labels = zip(*places, strict=True)
    figure.add_scatter(x=across, y=down, text=labels, mode="text", textfont_size=13, hoverinfo="skip")
    for y in (y for y in range(1, len(lines)) if lines[y][0] != lines[y - 1][0]):
        figure.add_shape(type="line", x0=0, x1=1, xref="paper", y0=y - 0.5, y1=y - 0.5, line={"color": GREY})
    return finish(
        figure,
        height=max(100 + 26 * len(lines), 340),
        xaxis=named_axis([f"{penalty:g}" for penalty in penalties])
        | {"title": f"λ. Cells: {split} e-AURC ×100, lower is better"},
        yaxis=named_axis([f"Share {share:.0%}, K = {atoms}" for share, atoms in lines], downwards=True),
    )


def dev_against_test(cells: pd.DataFrame) -> go.Figure:
    """From the table of a sweep: a point for each setting that was tried."""
    tried, figure = cells[cells["skipped"] == ""], go.Figure()
    for number, (atoms, group) in enumerate(tried.groupby("sue_atoms")):
        colour, symbol = SERIES_COLOURS[number % len(SERIES_COLOURS)], MARKERS[number % len(MARKERS)]
        figure.add_scatter(
            name=f"K = {atoms}",
            x=(100 * group["dev_e_aurc"]).tolist(),
            y=(100 * group["test_e_aurc"]).tolist(),
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 9, "opacity": 0.8},
            hovertext=[f"λ = {one.sue_penalty:g}, share {one.sue_share:.0%}" for one in group.itertuples()],
            hovertemplate="%{hovertext}<br>Dev %{x:.3f}, test %{y:.3f}<extra></extra>",
        )
    if len(chosen := tried[tried["chosen"]]):
        figure.add_scatter(
            name="Best on dev",
            x=(100 * chosen["dev_e_aurc"]).tolist(),
            y=(100 * chosen["test_e_aurc"]).tolist(),
            mode="markers",
            marker={"color": ORANGE, "symbol": "circle-open", "size": 20, "line_width": 3},
            hoverinfo="skip",
        )
    return finish(
        figure,
        height=400,
        legend=True,
        xaxis={"title": "e-AURC ×100 on dev", "showgrid": True},
        yaxis={"title": "e-AURC ×100 on test"},
    )
