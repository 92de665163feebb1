"""The estimator that asks the nearest labelled rows."""

from typing import Any, Self

import numpy as np

from secondguess.arrays import Array, as_float64, is_tensor, namespace, on_device_of, to_numpy, unit_rows
from secondguess.errors import NotEnoughDataError, UserError
from secondguess.estimators.base import Estimator, Outputs, checked_labels

MIN_ROWS = 10
CELLS_PER_CHUNK = 4_000_000


class NearestNeighbours(Estimator):
    """The share of the `neighbours` nearest fitted rows, by cosine, whose label differs from the prediction.

    Parameters
    ----------
    neighbours : int
        How many rows vote.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :2], points), points[:, 1] + points[:, 2] > points[:, 0]
    >>> NearestNeighbours(neighbours=10).fit(outputs, labels).score(outputs).shape
    (300,)
    """

    key = "knn"
    name = "kNN"
    description = "The share of the 50 nearest calibration rows whose label differs from the prediction."
    colour = "#17A2B8"
    dash = "9px,3px"
    needs = ("logits", "embeddings")
    learns = True

    def __init__(self, *, neighbours: int = 50) -> None:
        if neighbours < 1:
            raise UserError(f"kNN needs at least 1 neighbour, not {neighbours}.")
        self.neighbours = neighbours

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        if len(outputs) < MIN_ROWS:
            raise NotEnoughDataError(f"it needs {MIN_ROWS} rows to fit on, and there are {len(outputs)}")
        return self._fit(outputs, checked_labels(outputs, labels))

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        return type(self)(**self.options())._fit(outputs.take(keep), labels[keep])

    def score(self, outputs: Outputs) -> Array:
        self.require_fitted()
        points = self._points(outputs)
        xp = namespace(points)
        points = xp.astype(points - on_device_of(points, self.centre_), xp.float32)
        known, labels = on_device_of(points, self.points_), on_device_of(points, self.labels_)
        half_squares, most = xp.sum(known * known, axis=1) / 2, min(self.neighbours, len(known))
        predictions, step = xp.argmax(outputs.logits, axis=1), max(CELLS_PER_CHUNK // len(known), 1)
        differing = []
        for start in range(0, max(len(points), 1), step):
            # On vectors of length 1, the smallest distance is the largest cosine.
            closeness = points[start : start + step] @ known.T
            closeness -= half_squares
            nearest = _largest(closeness, most)
            differing.append(xp.sum(labels[nearest] != predictions[start : start + step, None], axis=1))
        return xp.astype(xp.concat(differing), xp.float64) / most

    def options(self) -> dict[str, Any]:
        return {"neighbours": self.neighbours}

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(as_float64(self._read(outputs, "embeddings")))

    def _fit(self, outputs: Outputs, labels: np.ndarray) -> Self:
        points = to_numpy(self._points(outputs))
        # Fine-tuned embeddings are nearly parallel. Once centred, float32 can tell them apart, at twice the speed.
        self.centre_ = points.mean(axis=0)
        self.points_, self.labels_ = (points - self.centre_).astype(np.float32), labels
        return self


def _largest(values: Array, most: int) -> Array:
    """Their positions in each line, in any order."""
    if is_tensor(values):
        return values.topk(most, dim=1, sorted=False).indices
    return np.argpartition(values, -most, axis=1)[:, -most:]
