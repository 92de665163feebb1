"""Where rows lie in the model's embedding: their neighbours, and a flat map of them all."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from secondguess.arrays import unit_rows

if TYPE_CHECKING:
    from secondguess.runs.run import Run

Layout = Literal["pca", "tsne"]

ROWS_PER_CHUNK = 8192
MAP_ROWS = {"pca": 10_000, "tsne": 3_000}
"""The most that are drawn. PCA places the others too, so a selection holds them."""
TSNE_WIDTH = 30
MAX_CORNERS = 40


class Region(NamedTuple):
    """A polygon on a map, whose coordinates run from -1 to 1."""

    layout: Layout
    corners: tuple[tuple[float, float], ...]

    @classmethod
    def of_outline(cls, layout: Layout, xs: list[float], ys: list[float]) -> Region:
        """From a lasso, or from the two corners of a box."""
        if len(xs) == 2:
            xs, ys = [*xs, *xs[::-1]], [ys[0], ys[0], ys[1], ys[1]]
        corners = [(round(x, 4), round(y, 4)) for x, y in zip(xs, ys, strict=True)]
        return cls(layout, tuple(corners[:: math.ceil(len(corners) / MAX_CORNERS)]))

    @classmethod
    def parse(cls, text: str) -> Region | None:
        """The inverse of `str`."""
        layout, *parts = text.split("_")
        try:
            numbers = np.array(parts, dtype=float).reshape(-1, 2)
        except ValueError:
            return None
        if layout not in MAP_ROWS or not 3 <= len(numbers) <= MAX_CORNERS or not np.isfinite(numbers).all():
            return None
        return cls("pca" if layout == "pca" else "tsne", tuple(map(tuple, numbers.tolist())))

    def __str__(self) -> str:
        return "_".join([self.layout, *(f"{value:g}" for corner in self.corners for value in corner)])

    def holds(self, points: pd.DataFrame) -> np.ndarray:
        """By the even-odd rule."""
        x, y, inside = points["x"].to_numpy(), points["y"].to_numpy(), np.zeros(len(points), dtype=bool)
        for (x1, y1), (x2, y2) in zip(self.corners, (*self.corners[1:], self.corners[0]), strict=True):
            if y1 != y2:
                inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
        return inside


def project(run: Run, layout: Layout) -> pd.DataFrame:
    """`x`, `y` and whether it is `drawn`, by id, for each row that the layout places."""
    sample = np.sort(np.random.default_rng(run.manifest["seed"]).permutation(len(run.rows))[: MAP_ROWS[layout]])
    points = unit_rows(run.embeddings[sample].astype(np.float64))
    centre = points.mean(axis=0)
    axes = np.linalg.eigh((points - centre).T @ (points - centre))[1][:, ::-1]
    # An axis has no sign of its own, and a link must mean the same on every machine.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    if layout == "tsne" and len(sample) > 4 and np.ptp(points, axis=0).any():
        from sklearn.manifold import TSNE

        tsne = TSNE(perplexity=min(30, (len(sample) - 1) / 3), max_iter=500, random_state=0)
        flat, placed = tsne.fit_transform((points - centre) @ axes[:, :TSNE_WIDTH]).astype(np.float64), sample
    else:
        flat = np.concatenate([(chunk - centre) @ axes[:, :2] for chunk in unit_embeddings(run)])
        placed = np.arange(len(flat))
    flat /= np.maximum(np.abs(flat).max(axis=0), 1e-12)
    return pd.DataFrame({"x": flat[:, 0], "y": flat[:, 1], "drawn": np.isin(placed, sample)}, run.rows.index[placed])


def neighbours(run: Run, row_id: int, most: int) -> pd.Series:
    """The cosine similarity of the nearest rows with other texts, by id, nearest first."""
    own = unit_rows(run.embeddings[run.rows.index.get_loc(row_id)].astype(np.float64))
    similarity = pd.Series(np.concatenate([chunk @ own for chunk in unit_embeddings(run)]), run.rows.index)
    return similarity[run.rows["text_id"] != run.rows.at[row_id, "text_id"]].nlargest(most)


def unit_embeddings(run: Run) -> Iterator[np.ndarray]:
    for start in range(0, len(run.rows), ROWS_PER_CHUNK):
        yield unit_rows(run.embeddings[start : start + ROWS_PER_CHUNK].astype(np.float64))
