"""Whether a saliency map points at the words that decided, at few of them, and at those that others point at."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from secondguess.errors import UserError

TOP_PERCENTS = (1, 5, 10, 20, 50)
DELETION_PERCENTS = (0, 1, 5, 10, 20, 30, 40, 50, 75, 100)


def top_words(scores: ArrayLike, *, percents: Sequence[int] = TOP_PERCENTS) -> list[np.ndarray]:
    """The positions of the highest 1, 5, 10, 20 and 50% of the scores: at least one, and the earlier of a tie.

    Parameters
    ----------
    scores : array of shape (words,)
        A map's score for each word.
    percents : sequence of int
        The shares of the words, in percent.

    Returns
    -------
    list of arrays

    Examples
    --------
    >>> [top.tolist() for top in top_words([0.1, 0.7, 0.0, 0.2])]
    [[1], [1], [1], [1], [1, 3]]
    """
    order = np.argsort(-np.asarray(scores, dtype=np.float64), kind="stable")
    return [order[: max((len(order) * percent + 50) // 100, 1)] for percent in percents]


def comprehensiveness(whole: ArrayLike, without_top: ArrayLike) -> np.ndarray:
    """For each text, the mean fall in the predicted class's probability. From -1 to 1; higher is better.

    Parameters
    ----------
    whole : array of shape (n,)
        The predicted class's probability for each whole text.
    without_top : array of shape (n, steps)
        That probability once each set of `top_words` is gone.

    Returns
    -------
    array of shape (n,)

    Examples
    --------
    >>> comprehensiveness([0.9], [[0.8, 0.4]]).round(2).tolist()
    [0.3]
    """
    whole, without_top = np.asarray(whole, dtype=np.float64), np.asarray(without_top, dtype=np.float64)
    if without_top.ndim != 2 or whole.shape != without_top.shape[:1]:
        raise UserError(f"Expected the shapes (n,) and (n, steps), not {whole.shape} and {without_top.shape}.")
    return whole - without_top.mean(axis=1)


def sufficiency(whole: ArrayLike, top_only: ArrayLike) -> np.ndarray:
    """As `comprehensiveness`, from the probability with each set of `top_words` alone. Lower is better.

    Parameters
    ----------
    whole : array of shape (n,)
        The predicted class's probability for each whole text.
    top_only : array of shape (n, steps)
        That probability from each set of `top_words` alone.

    Returns
    -------
    array of shape (n,)

    Examples
    --------
    >>> sufficiency([0.9], [[0.7, 0.9]]).round(2).tolist()
    [0.1]
    """
    return comprehensiveness(whole, top_only)


def rank_agreement(first: ArrayLike, second: ArrayLike) -> float:
    """Spearman's correlation of two maps of one text, from -1 to 1. NaN where either has only one value.

    Parameters
    ----------
    first : array of shape (words,)
        One map's scores.
    second : array of shape (words,)
        The other map's scores.

    Returns
    -------
    float

    Examples
    --------
    >>> round(rank_agreement([0.1, 0.5, 0.2], [1, 9, 0]), 2)
    0.5
    """
    first, second = _one_for_each_word(first, second)
    if len(first) == 0 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    return float(np.corrcoef(pd.Series(first).rank(), pd.Series(second).rank())[0, 1])


def plausibility(scores: ArrayLike, marked: ArrayLike) -> float:
    """The average precision of the scores at finding the words that people `marked`. Higher is better.

    Tied words are found together. NaN where no word is marked, or every word is.

    Parameters
    ----------
    scores : array of shape (words,)
        A map's score for each word.
    marked : array of shape (words,)
        Whether people marked each word.

    Returns
    -------
    float

    Examples
    --------
    >>> round(plausibility([0.9, 0.5, 0.1], [True, False, True]), 2)
    0.83
    """
    scores, marked = _one_for_each_word(scores, marked)
    if marked.all() or not marked.any():
        return np.nan
    wanted = -scores[marked != 0]
    hits, found = (np.sort(among).searchsorted(wanted, side="right") for among in (wanted, -scores))
    return float((hits / found).mean())


def map_entropy(scores: ArrayLike) -> float:
    """The entropy of the positive scores' shares, over ln(words): 0 for one word, 1 for an even spread.

    NaN where there are fewer than two words, or no positive score.

    Parameters
    ----------
    scores : array of shape (words,)
        A map's score for each word.

    Returns
    -------
    float

    Examples
    --------
    >>> round(map_entropy([3, 3, 0, 0]), 2)
    0.5
    """
    scores = np.asarray(scores, dtype=np.float64)
    positive = scores[scores > 0]
    if len(scores) < 2 or len(positive) == 0:
        return np.nan
    shares = positive / positive.sum()
    return float((shares * np.log(1 / shares)).sum() / np.log(len(scores)))


def _one_for_each_word(first: ArrayLike, second: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    if first.ndim != 1 or first.shape != second.shape:
        raise UserError(f"Expected one value for each word in both, not the shapes {first.shape} and {second.shape}.")
    return first, second
