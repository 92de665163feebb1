"""Judging a model in training on the rows that it does not learn from."""

import numpy as np

from secondguess import metrics
from secondguess.arrays import log_softmax


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Without a single error, the likelihood would go on rising as the temperature falls to 0."""
    return 1.0 if (logits.argmax(axis=1) == labels).all() else metrics.fit_temperature(logits, labels)


def held_out_figures(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """The NLL is taken after scaling. The raw one rises with mere overconfidence, and would stop training early."""
    predictions, temperature = logits.argmax(axis=1), fit_temperature(logits, labels)
    return {
        "accuracy": float((predictions == labels).mean()),
        "macro_f1": float(metrics.class_table(labels, predictions, classes=logits.shape[1])["f1"].mean()),
        "nll": float(-weights @ log_softmax(logits / temperature)[np.arange(len(labels)), labels] / len(labels)),
        "temperature": temperature,
    }
