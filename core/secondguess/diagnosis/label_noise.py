"""How likely each training label is to be wrong.

Cross-validation finds random flips but hides systematic mistakes, since the other folds teach the same mistake. So one
probe learns from the training rows and from analysed rows together, and a table of which class is mistaken for which
is estimated with it.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from secondguess.diagnosis.corpus import Corpus
from secondguess.words import words_of

RIDGE = 3.0
ROUNDS = 3
PRIOR_ROWS, PRIOR_MISTAKES = 10, 0.3
ANALYSED_SAY, MAX_WEIGHT = 2.0, 8.0
"""The analysed rows weigh so many times the training rows in all, but no single one more than the limit."""
STRAY_SHARE = 0.02
"""Of the labels, that is taken to be random."""


class LabelDoubt(NamedTuple):
    doubt: np.ndarray
    """The probability that the label is wrong."""
    suggested: np.ndarray
    """The likeliest class other than the label."""


class RidgeProbe:
    """A ridge regression onto the classes. `held_out` has its scores for each teacher, were that row left out."""

    def __init__(self, points: np.ndarray, labels: np.ndarray, classes: int, weights: np.ndarray | None = None) -> None:
        weights = np.ones(len(points), np.float32) if weights is None else weights.astype(np.float32)
        points, targets = _with_constant(points), np.zeros((len(points), classes), np.float32)
        targets[np.arange(len(points)), labels] = 1
        weighted = points * weights[:, None]
        ridge = RIDGE * weights.mean() * np.eye(points.shape[1])
        inverse = np.linalg.inv(weighted.T @ points + ridge).astype(np.float32)
        self._coefficients = inverse @ (weighted.T @ targets)
        leverage = np.einsum("ij,ij->i", points @ inverse, weighted)[:, None].clip(max=0.99)
        self.held_out: np.ndarray = (points @ self._coefficients - leverage * targets) / (1 - leverage)

    def scores(self, points: np.ndarray) -> np.ndarray:
        return _with_constant(points) @ self._coefficients


class LabelJudge:
    """Learns from a sample of the `training` rows and from `analysed` rows, none of which may be a test row.

    Its `skill` is the share of the errors of always answering the commonest class that its probe avoids.
    """

    def __init__(self, training: Corpus, analysed: Corpus, classes: int) -> None:
        self._has_pairs = bool(training.rows["text_pair"].any())
        points, labels = (
            np.vstack([self._features(training), self._features(analysed)]),
            np.append(training.labels, analysed.labels),
        )
        own, weights = slice(len(training)), np.ones(len(points))
        weights[len(training) :] = np.clip(ANALYSED_SAY * len(training) / max(len(analysed), 1), 1, MAX_WEIGHT)
        self._mistakes = np.eye(classes, dtype=np.float32) + np.float32(0.1 / classes)
        for _ in range(ROUNDS):
            self._probe = RidgeProbe(points, labels, classes, weights)
            self._sharpness = _sharpness(self._probe.held_out[weights > 0.5], labels[weights > 0.5])
            self._mistakes = _mistakes(self._probabilities(self._probe.held_out[own]), training.labels, self._mistakes)
            self.of_sample = self._judged(self._probe.held_out[own], training.labels)
            weights[own] = 1 - self.of_sample.doubt
        errors, by_majority = (
            (self._probe.held_out.argmax(axis=1) != labels).sum(),
            len(labels) - np.bincount(labels).max(),
        )
        self.skill = float(1 - errors / max(by_majority, 1))

    def of_others(self, rows: Corpus) -> LabelDoubt:
        """For training rows that were not in the sample."""
        return self._judged(self._probe.scores(self._features(rows)), rows.labels)

    def _features(self, corpus: Corpus) -> np.ndarray:
        """A pair's point has both texts in one, so how many words they share is added."""
        if not self._has_pairs:
            return corpus.points
        words = ([set(words_of(text)) for text in corpus.rows[part]] for part in ("text", "text_pair"))
        shares = [
            [len(one & other) / max(len(own), 1) for own in (one, other)] for one, other in zip(*words, strict=True)
        ]
        return np.hstack([corpus.points, np.array(shares, np.float32).reshape(-1, 2)])

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(self._sharpness * scores, axis=1)

    def _judged(self, scores: np.ndarray, labels: np.ndarray) -> LabelDoubt:
        beliefs = _beliefs(self._probabilities(scores), labels, self._mistakes)
        beliefs[np.arange(len(labels)), labels] = -1
        return LabelDoubt(beliefs.clip(0).sum(axis=1, dtype=np.float64).clip(max=1), beliefs.argmax(axis=1))


def _with_constant(points: np.ndarray) -> np.ndarray:
    return np.hstack([points, np.ones((len(points), 1), np.float32)])


def _sharpness(scores: np.ndarray, labels: np.ndarray) -> float:
    """The factor that makes the softmax of the scores fit the labels best."""
    step = len(scores) * scores.shape[1] // 500_000 + 1
    scores, labels = scores[::step], labels[::step]

    def loss(factor: float) -> float:
        given = special.softmax(factor * scores, axis=1)[np.arange(len(labels)), labels]
        return -np.log((1 - STRAY_SHARE) * given + STRAY_SHARE / scores.shape[1]).mean()

    return float(optimize.minimize_scalar(loss, bounds=(0.1, 60), options={"xatol": 0.1}).x)


def _beliefs(probabilities: np.ndarray, labels: np.ndarray, mistakes: np.ndarray) -> np.ndarray:
    """The probability of each true class, given the text and the label."""
    joint = probabilities * mistakes.T[labels] + np.float32(1e-30)
    return joint / joint.sum(axis=1, keepdims=True)


def _mistakes(probabilities: np.ndarray, labels: np.ndarray, mistakes: np.ndarray) -> np.ndarray:
    """How often each true class, by line, gets each label, by expectation-maximisation from an earlier table."""
    classes = len(mistakes)
    for _ in range(3):
        counts = PRIOR_ROWS * (np.eye(classes, dtype=np.float32) + np.float32(PRIOR_MISTAKES / classes))
        np.add.at(counts.T, labels, _beliefs(probabilities, labels, mistakes))
        mistakes = counts / counts.sum(axis=1, keepdims=True)
    return mistakes
