"""A run's model outputs, as plain arrays."""

from typing import NamedTuple

import numpy as np

import secondguess
from secondguess.analysis.refitting import stored_outputs
from secondguess.estimators import Combined, Outputs


class Stored(NamedTuple):
    outputs: Outputs
    labels: np.ndarray
    groups: np.ndarray
    split: np.ndarray

    @property
    def wrong(self) -> np.ndarray:
        return self.outputs.logits.argmax(axis=1) != self.labels

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.split == split)


def from_run(run: secondguess.Run) -> Stored:
    labels, groups, split = (run.rows[name].to_numpy() for name in ("label", "group", "split"))
    return Stored(stored_outputs(run.store(), "outputs", Combined()), labels, groups, split)
