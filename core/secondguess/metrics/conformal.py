"""Split conformal prediction, with the least ambiguous sets of Sadinle et al. (2019)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from secondguess.errors import UserError


def conformal_quantile(values: np.ndarray, rate: float) -> float:
    """What a further value like these stays within at this `rate`. It is infinite where they are too few to tell.

    >>> conformal_quantile(np.arange(1, 10), 0.9), conformal_quantile(np.arange(1, 9), 0.9)
    (9.0, inf)
    """
    rank = math.ceil(round((len(values) + 1) * rate, 9))
    return float(np.sort(values)[rank - 1]) if rank <= len(values) else math.inf


def conformal_floors(probabilities: ArrayLike, labels: ArrayLike, *, rate: float, by_class: bool = False) -> np.ndarray:
    """For each class, the least probability that puts it in a set which holds the true class at this `rate`.

    Parameters
    ----------
    probabilities : array of shape (n, classes)
        Those of labelled rows that the model was not trained on.
    labels : array of shape (n,)
        Each row's class, as a position.
    rate : float
        The share of further such rows whose set is to hold their class.
    by_class : bool
        Keep the rate within each true class. A class with too few rows gets a floor of 0, and is in every set.

    Returns
    -------
    array of shape (classes,)

    Examples
    --------
    >>> conformal_floors([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.8, 0.2]], [0, 0, 1, 0], rate=0.6)
    array([0.6, 0.6])
    """
    probabilities, labels = np.asarray(probabilities, dtype=float), np.asarray(labels, dtype=np.int64)
    if probabilities.ndim != 2 or labels.shape != probabilities.shape[:1] or not 0 < rate < 1:
        raise UserError("Give a line of probabilities for each label, and a rate between 0 and 1.")
    own, classes = probabilities[np.arange(len(labels)), labels], probabilities.shape[1]
    parts = [own[labels == position] for position in range(classes)] if by_class else [own]
    return np.resize([max(-conformal_quantile(-part, rate), 0.0) for part in parts], classes)
