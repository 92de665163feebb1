"""How often the predictions are right, overall and for each class."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from secondguess.errors import UserError
from secondguess.metrics.binomial import rate_interval
from secondguess.metrics.bootstrap import percentile_interval, resample_counts


def class_table(labels: ArrayLike, predictions: ArrayLike, *, classes: int) -> pd.DataFrame:
    """For each class its `rows`, how often it is `predicted`, and its `precision`, `recall` and `f1`.

    Precision is NaN for a class that is never predicted, recall for one that never occurs, F1 for both.

    Parameters
    ----------
    labels : array of shape (n,)
        The position of each row's true class.
    predictions : array of shape (n,)
        The position of each row's predicted class.
    classes : int
        How many classes there are.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> class_table([0, 0, 1], [0, 1, 1], classes=2)["recall"].tolist()
    [0.5, 1.0]
    """
    labels, predictions = np.asarray(labels), np.asarray(predictions)
    if labels.shape != predictions.shape or not np.isin([labels, predictions], np.arange(classes)).all():
        raise UserError(f"labels and predictions must be equally many class numbers from 0 to {classes - 1}.")
    rows, predicted, hits = (
        pd.Series(np.bincount(values, minlength=classes))
        for values in (labels, predictions, labels[labels == predictions])
    )
    return pd.DataFrame(
        {
            "rows": rows,
            "predicted": predicted,
            "precision": hits / predicted,
            "recall": hits / rows,
            "f1": 2 * hits / (rows + predicted),
        }
    )


def confusion_counts(labels: ArrayLike, predictions: ArrayLike) -> pd.DataFrame:
    """The `rows` for each `label` and `prediction` that occur together, most frequent first.

    Parameters
    ----------
    labels : array of shape (n,)
        The position of each row's true class.
    predictions : array of shape (n,)
        The position of each row's predicted class.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> confusion_counts([0, 0, 1], [1, 1, 1])["rows"].tolist()
    [2, 1]
    """
    pairs = pd.DataFrame({"label": np.asarray(labels), "prediction": np.asarray(predictions)})
    counts = pairs.groupby(["label", "prediction"]).size().reset_index(name="rows")
    return counts.sort_values("rows", ascending=False, kind="stable", ignore_index=True)


def classification_metrics(
    labels: ArrayLike, predictions: ArrayLike, *, classes: int, groups: ArrayLike | None = None, seed: int = 0
) -> dict[str, Any]:
    """`accuracy` with its 95% bootstrap interval, `macro_f1`, and always guessing the commonest class.

    Macro-F1 averages over the classes that occur or are predicted.

    Parameters
    ----------
    labels : array of shape (n,)
        The position of each row's true class.
    predictions : array of shape (n,)
        The position of each row's predicted class.
    classes : int
        How many classes there are.
    groups : array of shape (n,)
        Rows of one group are resampled together.
    seed : int
        Seeds the random draws.

    Returns
    -------
    dict

    Examples
    --------
    >>> classification_metrics([0, 0, 1, 1], [0, 1, 1, 1], classes=2)["accuracy"]
    0.75
    """
    table = class_table(labels, predictions, classes=classes)
    correct = np.asarray(labels) == np.asarray(predictions)
    groups = np.arange(len(correct)) if groups is None else np.asarray(groups)
    if correct.all() or not correct.any():  # Every resample would be the same, and claim certainty.
        trials = len(np.unique(groups))
        low, high = rate_interval(trials * correct[0], trials)
        interval = float(low), float(high)
    else:
        resamples = resample_counts(groups, seed=seed)
        interval = percentile_interval(np.concatenate([counts @ correct / counts.sum(axis=1) for counts in resamples]))
    return {
        "accuracy": float(correct.mean()),
        "accuracy_interval": interval,
        "macro_f1": float(table["f1"].mean()),
        "majority_class": int(table["rows"].idxmax()),
        "majority_accuracy": float(table["rows"].max() / len(correct)),
    }
