"""Estimators that measure how far an embedding lies from every class."""

import copy
from typing import Self

import numpy as np

from secondguess.arrays import Array, as_float64, is_tensor, namespace, on_device_of, sums_by_label, unit_rows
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
    scale_ = 0.0
    """If it is not 0, whitening is this times the identity, less `whitener_` times its transpose."""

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
        whitened = self._whitened(points)
        means = on_device_of(points, self.whitened_means_)
        nearest = xp.argmin(xp.sum(means**2, axis=1) - 2 * whitened @ means.T, axis=1)
        return xp.sum((whitened - means[nearest]) ** 2, axis=1)

    def _points(self, outputs: Outputs) -> Array:
        return as_float64(self._read(outputs, "embeddings"))

    def _whitened(self, points: Array) -> Array:
        centred, whitener = points - on_device_of(points, self.centre_), on_device_of(points, self.whitener_)
        return self.scale_ * centred - centred @ whitener @ whitener.T if self.scale_ else centred @ whitener

    def _fit(self, points: Array, labels: np.ndarray) -> Self:
        xp = namespace(points)
        _, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        means = sums_by_label(points, numbers, len(sizes)) / on_device_of(points, sizes[:, None])
        residuals = points - means[on_device_of(points, numbers)]
        if float(xp.max(xp.abs(residuals))) <= 1e-12 * float(xp.max(xp.abs(points))):
            raise NotEnoughDataError("no class has two different rows, so there is no spread to measure")
        self.centre_ = xp.mean(points, axis=0)
        is_wide = points.shape[1] > 2 * len(points)
        self.scale_, self.whitener_ = _whitening_in_span(residuals) if is_wide else (0.0, _whitener(residuals))
        self.whitened_means_ = self._whitened(means)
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


def _whitener(residuals: Array) -> Array:
    from scipy.linalg import lapack  # Slow to import, and browsing a run never needs it.

    xp, (rows, width) = namespace(residuals), residuals.shape
    covariance = residuals.T @ residuals / rows
    kept, floor = _ledoit_wolf(residuals, covariance)
    shrunk = kept * covariance + floor * xp.eye(width, dtype=xp.float64, device=residuals.device)
    factor = xp.linalg.cholesky(shrunk)
    # The array API has no inverse for triangles, which takes a sixth of the work.
    return xp.linalg.inv(factor).T if is_tensor(factor) else lapack.dtrtri(factor.T, overwrite_c=True)[0]


def _whitening_in_span(residuals: Array) -> tuple[float, Array]:
    """Outside the span of a few rows the shrunk covariance is a multiple of the identity, so no matrix need hold it."""
    xp, rows = namespace(residuals), len(residuals)
    gram = residuals @ residuals.T / rows
    (kept, floor), (variances, vectors) = _ledoit_wolf(residuals, gram), xp.linalg.eigh(gram)
    least, spreads = floor**0.5, xp.sqrt(kept * xp.clip(variances, min=0.0) + floor)
    # This is (1 / least - 1 / spreads) / variances, in a form that holds where a variance is 0.
    shortfalls = kept / (least * spreads * (least + spreads))
    return 1 / least, residuals.T @ (vectors * xp.sqrt(shortfalls / rows))


def _ledoit_wolf(residuals: Array, products: Array) -> tuple[float, float]:
    """The weights of the covariance and of the identity in the shrunk covariance (Ledoit and Wolf 2004).

    `products` is the covariance or the rows' Gram matrix, which have the same trace and norm. LayerNorm makes the
    plain covariance singular. scikit-learn has this estimate too, for the CPU alone.
    """
    xp, (rows, width) = namespace(residuals), residuals.shape
    variance, squares = float(xp.sum(xp.linalg.diagonal(products))) / width, float(xp.sum(products**2))
    distance = squares - width * variance**2
    noise = (float(xp.mean(xp.sum(residuals**2, axis=1) ** 2)) - squares) / rows
    # The floor keeps the result invertible where the estimate of the noise is exactly zero.
    shrinkage = max(min(noise / distance, 1.0), 1e-8) if distance > 0 else 1.0
    return 1 - shrinkage, shrinkage * variance
