"""The control among the fitted estimators."""

from typing import Self

import numpy as np

from secondguess.arrays import Array, namespace, on_device_of, to_numpy
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Estimator, Outputs, checked_labels


class ClassRate(Estimator):
    """The error rate of the predicted class, from 0 to 1. A class that was never predicted gets the overall rate.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :2], points), points[:, 1] + points[:, 2] > points[:, 0]
    >>> ClassRate().fit(outputs, labels).score(outputs).shape
    (300,)
    """

    key = "class_rate"
    name = "Class rate"
    description = "A control: how often the predicted class was wrong on the calibration rows."
    colour = "#86625D"
    dash = "12px,3px,3px,3px"
    learns = True

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        if not len(outputs):
            raise NotEnoughDataError("there are no rows to fit on")
        predictions, classes = to_numpy(outputs.logits).argmax(axis=1), outputs.logits.shape[1]
        wrong = predictions != checked_labels(outputs, labels)
        predicted, errors = np.bincount(predictions, minlength=classes), np.bincount(predictions, wrong, classes)
        self.rates_ = np.where(predicted > 0, errors / np.maximum(predicted, 1), wrong.mean())
        return self

    def score(self, outputs: Outputs) -> Array:
        self.require_fitted()
        return on_device_of(outputs.logits, self.rates_)[namespace(outputs.logits).argmax(outputs.logits, axis=1)]
