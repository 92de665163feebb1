"""Whether a stated probability matches how often the model is right."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from secondguess.arrays import by_rows, log_softmax, softmax
from secondguess.errors import UserError

Binning = Literal["width", "mass"]

BINS = 15
TEMPERATURE_BOUNDS = (0.05, 20.0)
Z_95 = 1.959963984540054


def assign_bins(
    confidence: ArrayLike, *, bins: int = BINS, binning: Binning = "width"
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bin, and the bins' edges. A bin holds its lower edge, and the last also its upper one.

    `"width"` cuts 0 to 1 evenly. `"mass"` gives the bins equal counts, as far as ties allow.
    """
    confidence = np.asarray(confidence, dtype=np.float64)
    if confidence.ndim != 1 or len(confidence) == 0 or not ((confidence >= 0) & (confidence <= 1)).all():
        raise UserError("confidence must be a vector of at least one number, each from 0 to 1.")
    if bins < 1 or binning not in ("width", "mass"):
        raise UserError(f"bins must be 1 or more and binning 'width' or 'mass', not {bins} and '{binning}'.")
    edges = np.arange(bins + 1) / bins
    if binning == "mass":
        edges = np.quantile(confidence, edges)
    return np.searchsorted(edges[1:-1], confidence, side="right"), edges


def reliability_table(
    confidence: ArrayLike, correct: ArrayLike, *, bins: int = BINS, binning: Binning = "width"
) -> pd.DataFrame:
    """One line for each bin that has rows.

    The columns are `bin`, its edges `lower` and `upper`, `rows`, the mean `confidence`, and the `accuracy`
    with its 95% Wilson interval, `accuracy_low` to `accuracy_high`.

    Parameters
    ----------
    confidence : array of shape (n,)
        The probability of each prediction.
    correct : array of shape (n,)
        Whether each prediction is right.
    bins : int
        How many bins.
    binning : {"width", "mass"}
        Bins of equal width, or of equal count.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> reliability_table([0.9, 0.9], [1, 0])["accuracy"].tolist()
    [0.5]
    """
    confidence, correct = np.asarray(confidence, dtype=np.float64), np.asarray(correct, dtype=np.float64)
    if confidence.shape != correct.shape:
        raise UserError(f"confidence and correct must have one shape, not {confidence.shape} and {correct.shape}.")
    bin_of_row, edges = assign_bins(confidence, bins=bins, binning=binning)
    used, rows = np.unique(bin_of_row, return_counts=True)
    accuracy = np.bincount(bin_of_row, correct)[used] / rows
    spread = Z_95**2 / rows
    middle = (accuracy + spread / 2) / (1 + spread)
    half = Z_95 * np.sqrt((accuracy * (1 - accuracy) + spread / 4) / rows) / (1 + spread)
    return pd.DataFrame(
        {
            "bin": used,
            "lower": edges[used],
            "upper": edges[used + 1],
            "rows": rows,
            "confidence": np.bincount(bin_of_row, confidence)[used] / rows,
            "accuracy": accuracy,
            "accuracy_low": np.clip(middle - half, 0, accuracy),
            "accuracy_high": np.clip(middle + half, accuracy, 1),
        }
    )


def ece(confidence: ArrayLike, correct: ArrayLike, *, bins: int = BINS, binning: Binning = "width") -> float:
    """Expected calibration error: the mean gap between confidence and accuracy. 0 to 1; lower is better.

    Parameters
    ----------
    confidence : array of shape (n,)
        The probability of each prediction.
    correct : array of shape (n,)
        Whether each prediction is right.
    bins : int
        How many bins.
    binning : {"width", "mass"}
        Bins of equal width, or of equal count.

    Returns
    -------
    float

    Examples
    --------
    >>> round(ece([0.95, 1.0], [1, 0], bins=10), 3)
    0.475
    """
    table = reliability_table(confidence, correct, bins=bins, binning=binning)
    return float(np.average((table["confidence"] - table["accuracy"]).abs(), weights=table["rows"]))


def ece_noise_floor(
    confidence: ArrayLike, *, bins: int = BINS, binning: Binning = "width", trials: int = 200, seed: int = 0
) -> float:
    """The mean ECE that a perfectly calibrated model would score at these confidences, by simulation.

    Parameters
    ----------
    confidence : array of shape (n,)
        The probability of each prediction.
    bins : int
        How many bins.
    binning : {"width", "mass"}
        Bins of equal width, or of equal count.
    trials : int
        How many calibrated models to simulate.
    seed : int
        Seeds the random draws.

    Returns
    -------
    float

    Examples
    --------
    >>> ece_noise_floor([1.0, 1.0])
    0.0
    """
    confidence = np.asarray(confidence, dtype=np.float64)
    bin_of_row, _ = assign_bins(confidence, bins=bins, binning=binning)
    generator = np.random.default_rng(seed)
    gaps = (confidence - (generator.random(len(confidence)) < confidence) for _ in range(trials))
    return float(np.mean([np.abs(np.bincount(bin_of_row, gap)).sum() for gap in gaps]) / len(confidence))


def brier(probabilities: ArrayLike, labels: ArrayLike) -> float:
    """The squared error of the probabilities, summed over classes. From 0 to 2; lower is better.

    Parameters
    ----------
    probabilities : array of shape (n, classes)
        Each row's probabilities.
    labels : array of shape (n,)
        The position of each row's true class.

    Returns
    -------
    float

    Examples
    --------
    >>> round(brier([[0.8, 0.2]], [0]), 2)
    0.08
    """
    return float(by_rows(_squared_errors, *_checked(probabilities, labels)).mean())


def nll(logits: ArrayLike, labels: ArrayLike) -> float:
    """The mean of -ln p(true class), which is at most 745 for a row. Lower is better.

    Parameters
    ----------
    logits : array of shape (n, classes)
        Each row's logits.
    labels : array of shape (n,)
        The position of each row's true class.

    Returns
    -------
    float

    Examples
    --------
    >>> round(nll([[0.0, 0.0]], [1]), 3)
    0.693
    """
    return float(-_log_likelihoods(*_checked(logits, labels), 1.0).mean())


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The T from 0.05 to 20 for which logits / T has the lowest NLL.

    Parameters
    ----------
    logits : array of shape (n, classes)
        Each row's logits.
    labels : array of shape (n,)
        The position of each row's true class.

    Returns
    -------
    float

    Examples
    --------
    >>> round(fit_temperature([[2.0, 0.0], [0.0, 2.0], [2.0, 0.0]], [0, 1, 1]), 2)
    2.89
    """
    from scipy.optimize import minimize_scalar  # Slow to import, and browsing a run never needs it.

    scores, labels = _checked(logits, labels)
    found = minimize_scalar(
        lambda log_t: -_log_likelihoods(scores, labels, np.exp(log_t)).mean(),
        bounds=np.log(TEMPERATURE_BOUNDS),
        method="bounded",
        options={"xatol": 1e-8},
    )
    return float(np.exp(found.x))


def calibration_metrics(
    logits: ArrayLike, labels: ArrayLike, *, temperature: float = 1.0, predictions: ArrayLike | None = None
) -> dict[str, float]:
    """Top-label `ece` with its `ece_floor`, `brier`, `nll` and mean `confidence`, of logits / temperature.

    With `predictions`, the confidence is the probability of those classes instead of the top one.

    Parameters
    ----------
    logits : array of shape (n, classes)
        Each row's logits.
    labels : array of shape (n,)
        The position of each row's true class.
    temperature : float
        The logits are divided by it.
    predictions : array of shape (n,)
        The position of each row's predicted class.

    Returns
    -------
    dict

    Examples
    --------
    >>> round(calibration_metrics([[2.0, 0.0], [0.0, 2.0], [2.0, 0.0]], [0, 1, 1])["confidence"], 2)
    0.88
    """
    scores, labels = _checked(logits, labels)
    claimed = scores.argmax(axis=1) if predictions is None else _checked(scores, predictions)[1]
    confidence = np.exp(_log_likelihoods(scores, claimed, temperature))
    errors = by_rows(lambda piece, own: _squared_errors(softmax(piece / temperature), own), scores, labels)
    return {
        "ece": ece(confidence, claimed == labels),
        "ece_floor": ece_noise_floor(confidence),
        "brier": float(errors.mean()),
        "nll": float(-_log_likelihoods(scores, labels, temperature).mean()),
        "confidence": float(confidence.mean()),
    }


def _log_likelihoods(logits: np.ndarray, labels: np.ndarray, temperature: float) -> np.ndarray:
    return by_rows(lambda piece, own: log_softmax(piece / temperature)[np.arange(len(own)), own], logits, labels)


def _squared_errors(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return ((probabilities - (labels[:, None] == np.arange(probabilities.shape[1]))) ** 2).sum(axis=1)


def _checked(scores: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    matrix, labels = np.asarray(scores), np.asarray(labels)
    if matrix.ndim != 2 or labels.shape != matrix.shape[:1] or len(labels) == 0:
        raise UserError(f"Expected the shapes (n, classes) and (n,), not {matrix.shape} and {labels.shape}.")
    if not np.isin(labels, np.arange(matrix.shape[1])).all():
        raise UserError(f"labels must be class numbers from 0 to {matrix.shape[1] - 1}.")
    return matrix, labels.astype(np.int64)
