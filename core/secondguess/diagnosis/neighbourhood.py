"""What the training file and the analysed file hold round a problem's errors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.label_noise import RidgeProbe

NEIGHBOURS = 8
MAX_ERRORS = 80


class Neighbourhood(NamedTuple):
    """An error's neighbourhood is the ball that holds its nearest few analysed rows."""

    training: np.ndarray
    analysed: np.ndarray
    """Which rows of each file are in any of them."""
    coverage: float
    """The training rows in them, over what the sizes of the two files would give."""
    label_coverage: float
    """The same, counting in both files only the rows that have the error's label."""
    like_prediction: float
    """The share of those training rows that are labelled as the model predicts."""
    training_discord: float
    analysed_discord: float
    """The share of a file's labels there that the rest of that same file would not give."""


class Files:
    """Samples of both files, in one space."""

    def __init__(self, analysed: Corpus, training: Corpus, classes: int) -> None:
        self.analysed, self.training, self._classes = analysed, training, classes

    def around(self, errors: np.ndarray) -> Neighbourhood:
        """`errors` are positions among the analysed rows."""
        analysed, training = self.analysed, self.training
        errors = np.random.default_rng(0).permutation(errors)[:MAX_ERRORS]
        own, theirs = (analysed.points[errors] @ file.points.T for file in (analysed, training))
        own[np.arange(len(errors)), errors] = -np.inf
        # A small training file is seen only in larger balls.
        most = min(round(NEIGHBOURS * max(len(analysed) / len(training), 1)), len(analysed) - 1)
        radii = np.partition(own, -most, axis=1)[:, [-most]]
        near, trained = own >= radii, theirs >= radii
        labels, predictions = analysed.labels[errors, None], analysed.rows["prediction"].to_numpy()[errors, None]
        scale, total = len(training) / len(analysed), max(trained.sum(), 1)
        like_label = (trained & (training.labels == labels)).sum()
        votes = trained.sum(axis=0)
        return Neighbourhood(
            votes > 0,
            near.any(axis=0),
            float(trained.sum() / (scale * near.sum())),
            float(like_label / (scale * max((near & (analysed.labels == labels)).sum(), 1))),
            float((trained & (training.labels == predictions)).sum() / total),
            float(votes @ self._discord[1] / total),
            float(near.sum(axis=0) @ self._discord[0] / near.sum()),
        )

    def outside_opinion(self, errors: np.ndarray, near: Neighbourhood) -> tuple[float, float]:
        """The errors' mean score for their label and for their prediction, going by the rows that lie elsewhere."""
        kept = (self.analysed, ~near.analysed), (self.training, ~near.training)
        points, labels = (
            np.concatenate([getattr(file, name)[far] for file, far in kept]) for name in ("points", "labels")
        )
        if not len(points):
            return 0.0, 0.0
        scores = RidgeProbe(points, labels, self._classes).scores(self.analysed.points[errors])
        rows, lines = self.analysed.rows.iloc[errors], np.arange(len(errors))
        return float(scores[lines, rows["label"]].mean()), float(scores[lines, rows["prediction"]].mean())

    @cached_property
    def _discord(self) -> list[np.ndarray]:
        return [
            RidgeProbe(file.points, file.labels, self._classes).held_out.argmax(axis=1) != file.labels
            for file in (self.analysed, self.training)
        ]
