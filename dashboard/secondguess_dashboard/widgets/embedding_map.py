"""The map of the embeddings. A selection on it opens Failures."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from secondguess.analysis import browsing
from secondguess.analysis.geometry import Layout, Region
from secondguess.caching import cached
from secondguess.reporting.charts import atoms as figures
from secondguess.run import Run
from secondguess.serving import access
from secondguess_dashboard import navigation
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import AtomsView
from secondguess_dashboard.widgets import controls
from secondguess_dashboard.widgets.panels import chart, panel
from secondguess_dashboard.widgets.row_table import one_line

LAYOUTS: dict[str, Layout] = {"PCA": "pca", "t-SNE": "tsne"}
AXES = {"pca": ("First principal component", "Second principal component"), "tsne": ("t-SNE 1", "t-SNE 2")}


def embedding_map(run: Run, view: AtomsView) -> None:
    run.require("embeddings", "The map")
    colours = (["Correctness"] if run.has("labels") else []) + ["Uncertainty"]
    layouts = ["PCA"] if access.is_read_only() else list(LAYOUTS)
    caption = "Draw round some rows to list them in Failures."
    card = panel("Map of the embeddings", name="map", numbers=lambda: points.reset_index(drop=True), caption=caption)
    with card:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            colour = controls.segments(view, "colour", "Colour by", colours)
            name = controls.segments(view, "layout", "Layout", layouts, help=HELP["layout"])
        layout = LAYOUTS[name]
        with st.spinner("Laying out the rows"):
            points, figure = _drawn(run, layout, shaded=colour == "Uncertainty")

        def selected(xs: list[float], ys: list[float]) -> None:
            navigation.go("failures", region=str(Region.of_outline(layout, xs, ys)), show="All")

        chart(figure, name="map", alt="Each row's place in the model's embedding", on_outline=selected)
        if len(points) < len(run.rows):
            places_all = len(run.embedding_map(layout)) > len(points)
            reach = "A selection takes in the others too." if places_all else "A selection lists only these."
            st.caption(f"A random {len(points):,} of the {len(run.rows):,} rows are drawn. {reach}")


@cached(4)
def _drawn(run: Run, layout: Layout, *, shaded: bool) -> tuple[pd.DataFrame, go.Figure]:
    placed, key = run.embedding_map(layout), run.recommendation.estimator
    ids = placed.index[placed["drawn"]]
    rows, shades = browsing.row_listing(run, ids), 100 * run.scores[key].rank(pct=True)
    points = placed.loc[ids, ["x", "y"]].assign(
        row=rows["row"], text=one_line(rows, 90), wrong=run.rows["wrong"], shade=shades
    )
    title = f"Uncertainty by {run.estimator_name(key)}, percentile" if shaded else None
    figure = figures.embedding_map(points, axes=AXES[layout], shade_title=title)
    return points, figure.update_layout(showlegend=run.has("labels"))
