"""Whether a saliency map points at the words that decided, and how few it points at."""

import numpy as np
from numpy.typing import ArrayLike

from secondguess.errors import UserError

TOP_PERCENTS = (1, 5, 10, 20, 50)


def top_words(scores: ArrayLike) -> list[np.ndarray]:
    """The positions of the highest 1, 5, 10, 20 and 50% of the scores: at least one, and the earlier of a tie.

    >>> [top.tolist() for top in top_words([0.1, 0.7, 0.0, 0.2])]
    [[1], [1], [1], [1], [1, 3]]
    """
    order = np.argsort(-np.asarray(scores, dtype=np.float64), kind="stable")
    return [order[: max((len(order) * percent + 50) // 100, 1)] for percent in TOP_PERCENTS]


def comprehensiveness(whole: ArrayLike, without_top: ArrayLike) -> np.ndarray:
    """For each text, the mean fall in the predicted class's probability. From -1 to 1; higher is better.

    `whole` is that probability for each of n texts. `without_top` is shaped (n, steps), with the
    probability once each set of `top_words` is gone.

    >>> comprehensiveness([0.9], [[0.8, 0.4]]).round(2).tolist()
    [0.3]
    """
    whole, without_top = np.asarray(whole, dtype=np.float64), np.asarray(without_top, dtype=np.float64)
    if without_top.ndim != 2 or whole.shape != without_top.shape[:1]:
        raise UserError(f"Expected the shapes (n,) and (n, steps), not {whole.shape} and {without_top.shape}.")
    return whole - without_top.mean(axis=1)


def map_entropy(scores: ArrayLike) -> float:
    """The entropy of the positive scores' shares, over ln(words): 0 for one word, 1 for an even spread.

    NaN where there are fewer than two words, or no positive score.

    >>> round(map_entropy([3, 3, 0, 0]), 2)
    0.5
    """
    scores = np.asarray(scores, dtype=np.float64)
    positive = scores[scores > 0]
    if len(scores) < 2 or len(positive) == 0:
        return np.nan
    shares = positive / positive.sum()
    return float((shares * np.log(1 / shares)).sum() / np.log(len(scores)))
