"""How well a model does that gives each text any number of labels. Sets are matrices of booleans, a column a label."""

from typing import Any

import numpy as np
import pandas as pd

from secondguess.arrays import sigmoid
from secondguess.metrics.calibration import ece, ece_noise_floor, fit_temperature

MIN_TUNING_ROWS = 10
"""Of a label. With fewer, the best threshold is mostly luck."""


def label_table(labels: np.ndarray, predictions: np.ndarray) -> pd.DataFrame:
    """For each label, what `class_table` gives, and in how many rows it is `missed` and `added` wrongly."""
    rows, predicted, hits = (pd.Series(one.sum(axis=0)) for one in (labels, predictions, labels & predictions))
    shares = {"precision": hits / predicted, "recall": hits / rows, "f1": 2 * hits / (rows + predicted)}
    return pd.DataFrame(
        {"rows": rows, "predicted": predicted, **shares, "missed": rows - hits, "added": predicted - hits}
    )


def label_rankings(labels: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """Each label's `average_precision` and `ece`, which no threshold changes."""
    from sklearn.metrics import average_precision_score

    lines = [
        (average_precision_score(has, chances) if has.any() else np.nan, ece(chances, has))
        for has, chances in zip(labels.T, probabilities.T, strict=True)
    ]
    return pd.DataFrame(lines, columns=["average_precision", "ece"])


def set_metrics(labels: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
    """`wrong_labels` counts the rows with 0, 1, 2 and more. Macro-F1 is over the labels that occur or are predicted."""
    wrong, named = labels != predictions, labels.sum() + predictions.sum()
    return {
        "macro_f1": float(label_table(labels, predictions)["f1"].mean()) if named else 1.0,
        "micro_f1": float(2 * (labels & predictions).sum() / named) if named else 1.0,
        "hamming_loss": float(wrong.mean()),
        "wrong_labels": np.bincount(wrong.sum(axis=1)).tolist(),
    }


def set_calibration(logits: np.ndarray, labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """As `calibration_metrics`. The claim is the whole set, and Brier and NLL are summed over the labels."""
    confidence = sigmoid(np.where(predictions, logits, -logits)).prod(axis=1)
    return {
        "ece": ece(confidence, (labels == predictions).all(axis=1)),
        "ece_floor": ece_noise_floor(confidence),
        "brier": float(((sigmoid(logits) - labels) ** 2).sum(axis=1).mean()),
        "nll": float(np.logaddexp(0, np.where(labels, -logits, logits)).sum(axis=1).mean()),
        "confidence": float(confidence.mean()),
    }


def fit_shared_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """One for all labels."""
    return fit_temperature(np.column_stack([np.zeros(logits.size), logits.ravel()]), labels.ravel().astype(np.int64))


def best_thresholds(probabilities: np.ndarray, labels: np.ndarray) -> list[float]:
    """For each label, the one with the highest F1, halfway between two rows. A rare label keeps 0.5."""
    from sklearn.metrics import precision_recall_curve

    found = []
    for has, chances in zip(labels.T, probabilities.T, strict=True):
        best = 0.5
        if min(has.sum(), (~has).sum()) >= MIN_TUNING_ROWS:
            precision, recall, edges = precision_recall_curve(has, chances)
            top = int((precision * recall / np.maximum(precision + recall, 1e-12))[:-1].argmax())
            best = (edges[top] + (edges[top - 1] if top else 0)) / 2
        found.append(float(np.clip(best, 1e-12, 1 - 1e-12)))
    return found
