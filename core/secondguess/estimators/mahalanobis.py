"""Estimators that measure how far an embedding lies from every class."""

import copy
from typing import Self

import numpy as np

from secondguess.arrays import Array, as_float64, namespace, on_device_of, unit_rows
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Estimator, Outputs, checked_labels

MIN_ROWS = 10


class Mahalanobis(Estimator):
    """The squared distance to the nearest class mean, under one shrunk covariance. Never negative.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :2], points), points[:, 1] + points[:, 2] > points[:, 0]
    >>> Mahalanobis().fit(outputs, labels).score(outputs).shape
    (300,)
    """

    key = "md"
    name = "MD"
    description = "Mahalanobis distance from the embedding to the nearest class."
    colour = "#009E73"
    needs = ("embeddings",)
    learns = True
    prefers_reference = True

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        if len(outputs) < MIN_ROWS:
            raise NotEnoughDataError(f"it needs {MIN_ROWS} rows to fit on, and there are {len(outputs)}")
        return self._fit(self._points(outputs), checked_labels(outputs, labels))

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        return copy.copy(self)._fit(self._points(outputs.take(keep)), labels[keep])

    def score(self, outputs: Outputs) -> Array:
        self.require_fitted()
        points = self._points(outputs)
        xp = namespace(points)
        whitened = (points - on_device_of(points, self.centre_)) @ on_device_of(points, self.whitener_)
        means = on_device_of(points, self.whitened_means_)
        nearest = xp.argmin(xp.sum(means**2, axis=1) - 2 * whitened @ means.T, axis=1)
        return xp.sum((whitened - means[nearest]) ** 2, axis=1)

    def _points(self, outputs: Outputs) -> Array:
        return as_float64(self._read(outputs, "embeddings"))

    def _fit(self, points: Array, labels: np.ndarray) -> Self:
        xp = namespace(points)
        membership = on_device_of(points, (labels == np.unique(labels)[:, None]).astype(np.float64))
        means = membership @ points / xp.sum(membership, axis=1, keepdims=True)
        residuals = points - membership.T @ means
        if float(xp.max(xp.abs(residuals))) <= 1e-12 * float(xp.max(xp.abs(points))):
            raise NotEnoughDataError("no class has two different rows, so there is no spread to measure")
        self.centre_ = xp.mean(points, axis=0)
        self.whitener_ = xp.linalg.inv(xp.linalg.cholesky(ledoit_wolf(residuals))).T
        self.whitened_means_ = (means - self.centre_) @ self.whitener_
        return self


class MahalanobisPlusPlus(Mahalanobis):
    """`Mahalanobis` on embeddings of length 1.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :2], points), points[:, 1] + points[:, 2] > points[:, 0]
    >>> MahalanobisPlusPlus().fit(outputs, labels).score(outputs).shape
    (300,)
    """

    key = "md_pp"
    name = "MD++"
    description = "Mahalanobis distance after scaling each embedding to length 1."
    colour = "#8FB339"
    dash = "5px,2px"

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(super()._points(outputs))


def ledoit_wolf(residuals: Array) -> Array:
    """The covariance of centred rows, shrunk towards a multiple of the identity (Ledoit and Wolf 2004).

    LayerNorm makes the plain covariance singular. scikit-learn has this estimate too, for the CPU alone.
    """
    xp = namespace(residuals)
    rows, width = residuals.shape
    covariance = residuals.T @ residuals / rows
    target = xp.eye(width, dtype=xp.float64, device=residuals.device) * xp.mean(xp.linalg.diagonal(covariance))
    distance = float(xp.sum((covariance - target) ** 2))
    noise = float(xp.mean(xp.sum(residuals**2, axis=1) ** 2) - xp.sum(covariance**2)) / rows
    # The floor keeps the result invertible where the estimate of the noise is exactly zero.
    shrinkage = max(min(noise / distance, 1.0), 1e-8) if distance > 0 else 1.0
    return (1 - shrinkage) * covariance + shrinkage * target
