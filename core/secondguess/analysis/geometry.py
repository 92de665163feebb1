"""Where rows lie in the model's embedding: their neighbours, and a flat map of them all."""

import math
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.arrays import in_pieces, take_rows, unit_rows
from secondguess.caching import cached

Layout = Literal["pca", "tsne"]

ROWS_PER_CHUNK = 8192
MAP_ROWS = {"pca": 6_000, "tsne": 3_000}
"""The most that a layout is fitted on. PCA places the others too."""
DRAWN_ROWS = 2_000
"""A selection holds all that are placed."""
FLOAT32_ERROR = 1e-5
TSNE_WIDTH = 30
MAX_CORNERS = 40


class Region(NamedTuple):
    """A polygon on a map, whose coordinates run from -1 to 1."""

    layout: Layout
    corners: tuple[tuple[float, float], ...]

    @classmethod
    def of_outline(cls, layout: Layout, xs: list[float], ys: list[float]) -> "Region":
        """From a lasso, or from the two corners of a box."""
        if len(xs) == 2:
            xs, ys = [*xs, *xs[::-1]], [ys[0], ys[0], ys[1], ys[1]]
        corners = [(round(x, 4), round(y, 4)) for x, y in zip(xs, ys, strict=True)]
        return cls(layout, tuple(corners[:: math.ceil(len(corners) / MAX_CORNERS)]))

    @classmethod
    def parse(cls, text: str) -> "Region | None":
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


@cached(2)
def project(run: BaseRun, layout: Layout) -> pd.DataFrame:
    """`x`, `y` and whether it is `drawn`, by id, for each row that the layout places."""
    shuffled = np.random.default_rng(run.record.seed).permutation(len(run.rows))
    sample, drawn = np.sort(shuffled[: MAP_ROWS[layout]]), shuffled[:DRAWN_ROWS]
    points = unit_rows(take_rows(run.embeddings, sample).astype(np.float64))
    centre = points.mean(axis=0)
    axes = main_axes(points - centre)
    if layout == "tsne" and len(sample) > 4 and np.ptp(points, axis=0).any():
        flat, placed = tsne_layout((points - centre) @ axes[:, :TSNE_WIDTH]), sample
    else:
        products = np.concatenate([piece @ axes[:, :2] for piece in in_pieces(run.embeddings)])
        flat = products / _lengths(run)[:, None] - centre @ axes[:, :2]
        placed = np.arange(len(flat))
    flat /= np.maximum(np.abs(flat).max(axis=0), 1e-12)
    return pd.DataFrame({"x": flat[:, 0], "y": flat[:, 1], "drawn": np.isin(placed, drawn)}, run.rows.index[placed])


def main_axes(centred: np.ndarray) -> np.ndarray:
    """The leading principal axes as columns, largest first."""
    if TSNE_WIDTH < len(centred) < centred.shape[1]:  # The rows' Gram matrix is then the smaller one.
        axes = unit_rows(np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, :TSNE_WIDTH].T @ centred).T
    else:
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :TSNE_WIDTH]
    # An axis has no sign of its own, and a link must mean the same on every machine.
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]) if axes.size else axes


def tsne_layout(components: np.ndarray, rounds: int = 500) -> np.ndarray:
    """From the rows' principal components."""
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, (len(components) - 1) / 3), max_iter=rounds, random_state=0)
    return tsne.fit_transform(components[:, :TSNE_WIDTH]).astype(np.float64)


@cached(32)
def neighbours(run: BaseRun, row_id: int, most: int) -> pd.Series:
    """The cosine similarity of the nearest rows with other texts, by id, nearest first.

    One product in float32 finds the candidates, which float64 then tells apart.
    """
    position, texts = run.rows.index.get_loc(row_id), run.rows["text_id"].to_numpy()
    own = unit_rows(run.embeddings[position].astype(np.float64))
    rough = np.asarray(run.embeddings) @ own.astype(np.float32) / _lengths(run)
    rough[texts == texts[position]] = -np.inf
    bar = np.partition(rough, -(rank := min(most, len(rough))))[-rank] - FLOAT32_ERROR
    near = np.flatnonzero((rough >= bar) & np.isfinite(rough))
    pieces = np.array_split(near, len(near) // ROWS_PER_CHUNK + 1)
    exact = np.concatenate([unit_rows(run.embeddings[piece].astype(np.float64)) @ own for piece in pieces])
    return pd.Series(exact, run.rows.index[near]).nlargest(most)


@cached()
def _lengths(run: BaseRun) -> np.ndarray:
    squares = np.concatenate([np.einsum("ij,ij->i", piece, piece) for piece in in_pieces(run.embeddings)])
    return np.sqrt(np.where(squares > 0, squares, 1))
