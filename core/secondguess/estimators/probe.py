"""A linear classifier on the embeddings, fitted on labelled rows that the model has not seen."""

from typing import Self

import numpy as np

from secondguess.arrays import Array, as_float64, namespace, on_device_of, sums_by_label, unit_rows
from secondguess.estimators.base import Estimator, Outputs, checked_labels, lead_of_rival

RIDGE = 10.0
"""In units of one row's squared distance from the mean."""


class Probe(Estimator):
    """How far a ridge regression prefers another class to the prediction. Only `Combined` and the review use it."""

    key = "probe"
    name = "Probe"
    needs = ("logits", "embeddings")
    learns = True

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        points = self._points(outputs)
        xp = namespace(points)
        labels, classes = checked_labels(outputs, labels), np.arange(outputs.logits.shape[1])
        centre = xp.mean(points, axis=0)
        centred, is_wide = points - centre, points.shape[1] > len(points)
        # With few rows, their Gram matrix gives the same weights as the larger scatter matrix.
        products = centred @ centred.T if is_wide else centred.T @ centred
        ridge = max(RIDGE * float(xp.sum(xp.linalg.diagonal(products))) / len(points), 1e-12)
        products += ridge * xp.eye(len(products), dtype=xp.float64, device=points.device)
        if is_wide:
            targets = on_device_of(points, (labels[:, None] == classes).astype(np.float64))
            self.weights_ = centred.T @ xp.linalg.solve(products, targets)
        else:
            self.weights_ = xp.linalg.solve(products, sums_by_label(centred, labels, len(classes)).T)
        shares = np.bincount(labels, minlength=len(classes)) / len(labels)
        self.offsets_ = on_device_of(points, shares) - centre @ self.weights_
        return self

    def class_scores(self, outputs: Outputs) -> Array:
        """Shaped (n, classes), each roughly from 0 to 1."""
        points = self._points(outputs)
        return points @ on_device_of(points, self.weights_) + on_device_of(points, self.offsets_)

    def score(self, outputs: Outputs) -> Array:
        self.require_fitted()
        return lead_of_rival(self.class_scores(outputs), outputs.logits)

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(as_float64(self._read(outputs, "embeddings")))
