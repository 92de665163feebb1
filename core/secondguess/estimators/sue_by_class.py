"""SUE's atoms, counted against the classes instead of against the errors."""

import copy
from typing import Self

import numpy as np

from secondguess.arrays import Array, on_device_of, to_numpy
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Outputs, checked_labels, lead_of_rival
from secondguess.estimators.sue import MIN_DICTIONARY_ROWS, SUE

PRIOR_WEIGHT = 0.3
"""What each atom gains, in the classes' overall proportion. A row's weights add up to about 1."""


class SUEByClass(SUE):
    """How much more a row's atoms go with another class than with the predicted one. It takes SUE's parameters.

    With many classes an atom mostly stands for one class, and meets too few errors for SUE to learn more than that
    class's error rate. Every row has a label, though, so this table fills without any error.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :5], points), points[:, :5].argmax(axis=1)
    >>> SUEByClass(atoms=16).fit(outputs, labels).pmi_.shape
    (16, 5)
    """

    key = "sue_by_class"
    name = "SUE by class"
    description = "How much more the embedding's atoms go with another class than with the predicted one."
    colour = "#F0A35E"
    dash = "5px,2px"

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        teachers = np.flatnonzero(
            self._dictionary_part(np.arange(len(outputs)) if groups is None else to_numpy(groups))
        )
        if len(teachers) < MIN_DICTIONARY_ROWS:
            raise NotEnoughDataError(
                f"its dictionary needs {MIN_DICTIONARY_ROWS} rows, and its share of the calibration rows has "
                f"{len(teachers)}"
            )
        self._learn_atoms(self._points(outputs)[teachers])
        self._codes, self._classes = to_numpy(self.codes(outputs)), outputs.logits.shape[1]
        return self._count_classes(checked_labels(outputs, labels))

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        other = copy.copy(self)
        other._codes = self._codes[keep]
        return other._count_classes(labels[keep])

    def score(self, outputs: Outputs) -> Array:
        codes = self.codes(outputs)
        return lead_of_rival(codes @ on_device_of(codes, self.pmi_), outputs.logits)

    def terms(self, outputs: Outputs) -> None:
        return None

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def warnings(self) -> list[str]:
        """SUE gives the same."""
        return []

    def _count_classes(self, labels: np.ndarray) -> Self:
        overall = (np.bincount(labels, minlength=self._classes) + 0.5) / (len(labels) + self._classes / 2)
        weights = np.tile(PRIOR_WEIGHT * overall[:, None], self._codes.shape[1])
        np.add.at(weights, labels, self._codes)
        self.pmi_ = np.log(weights / weights.sum(axis=0) / overall[:, None]).T
        return self
