"""How likely each row's label is, going by the model and by the other rows' labels."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from secondguess.arrays import log_softmax
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Outputs
from secondguess.estimators.cross_fitting import ROWS_PER_CHUNK, cross_fit
from secondguess.estimators.probe import Probe

MIN_ROWS = 50
CLEAR_GAIN = 3.0
"""In standard errors."""
LARGE_GAIN = 0.05
"""Of the model's own loss. A probe also learns the labels' systematic mistakes, and then hides them."""


class Doubt(NamedTuple):
    doubt: np.ndarray
    """-ln of the label's probability. Higher means more likely wrong."""
    alternative: np.ndarray
    """The likeliest class other than the label."""
    uses_probe: bool


def doubt_labels(outputs: Outputs, labels: np.ndarray, groups: np.ndarray, fitted: np.ndarray, *, seed: int) -> Doubt:
    """The probabilities are the model's own, or a blend with a probe's where that explains the labels far better.

    Only the labels at the positions `fitted` teach the probe, and those rows are scored out of fold.
    """
    logits, uses_probe = np.array(outputs.logits, dtype=np.float64), False
    with suppress(NotEnoughDataError):
        opinions = np.stack([logits, _second_opinion(outputs, labels, groups, fitted, seed)], axis=-1)
        opinions -= opinions.mean(axis=1, keepdims=True)
        opinions /= np.maximum(opinions[fitted].std(axis=(0, 1)), 1e-12)
        _, alone = _blend(opinions[fitted, :, :1], labels[fitted])
        weights, together = _blend(opinions[fitted], labels[fitted])
        gains = np.bincount(groups[fitted], together - alone)
        needed = max(CLEAR_GAIN * np.sqrt(np.sum(gains**2)), -LARGE_GAIN * alone.sum(), 1.0)
        if uses_probe := bool(gains.sum() > needed):
            logits = opinions @ weights
    log_probabilities, rows = log_softmax(logits), np.arange(len(labels))
    doubt = -log_probabilities[rows, labels]
    log_probabilities[rows, labels] = -np.inf
    return Doubt(doubt, log_probabilities.argmax(axis=1), uses_probe)


def doubt_sets(logits: np.ndarray, members: np.ndarray) -> Doubt:
    """For a multi-label model, by each row's least likely decision. The `alternative` has the members of a set.

    That is the set with every unlikely decision turned round, or else the least likely.
    """
    against = np.where(members, -logits, logits).astype(np.float64)
    is_turned = (against > 0) | (np.arange(logits.shape[1]) == against.argmax(axis=1)[:, None])
    return Doubt(np.logaddexp(0, against.max(axis=1)), members != is_turned, uses_probe=False)


def _second_opinion(
    outputs: Outputs, labels: np.ndarray, groups: np.ndarray, fitted: np.ndarray, seed: int
) -> np.ndarray:
    if len(fitted) < MIN_ROWS or outputs.embeddings is None:
        raise NotEnoughDataError("there is nothing to fit a probe on")
    known = outputs.take(fitted), labels[fitted], groups[fitted]
    probe = Probe().fit(*known)
    chunks = np.array_split(np.arange(len(outputs)), len(outputs) // ROWS_PER_CHUNK + 1)
    scores = np.concatenate([probe.class_scores(outputs.take(chunk)) for chunk in chunks])
    for held_out, fold in cross_fit(probe, *known, seed=seed):
        assert isinstance(held_out, Probe)
        scores[fitted[fold]] = held_out.class_scores(outputs.take(fitted[fold]))
    return scores


def _blend(opinions: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each opinion, and each label's log-likelihood, where some share of the labels is random."""

    def likelihoods(values: np.ndarray) -> np.ndarray:
        given = special.softmax(opinions @ values[1:], axis=1)[np.arange(len(labels)), labels]
        return np.log((1 - values[0]) * given + values[0] / opinions.shape[1])

    start, bounds = [0.05, 1.0, 0.0][: 1 + opinions.shape[2]], [(1e-6, 0.5), *[(0, None)] * opinions.shape[2]]
    found = optimize.minimize(
        lambda values: values[1:] @ values[1:] / 2 - likelihoods(values).sum(), start, bounds=bounds
    ).x
    return found[1:], likelihoods(found)
