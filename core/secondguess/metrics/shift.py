"""How an estimator's scores move when the texts change."""

import numpy as np
from numpy.typing import ArrayLike


def score_movement(clean: ArrayLike, shifted: ArrayLike) -> dict[str, float]:
    """Where the shifted scores fall among the clean ones, as shares: the quartiles and the mean.

    No movement gives 0.25, 0.5 and 0.75. The mean is the AUROC for telling shifted rows from clean ones.

    >>> score_movement([1, 2, 3, 4], [3, 5])["auroc"]
    0.8125
    """
    ordered, shifted = np.sort(np.asarray(clean, dtype=np.float64)), np.asarray(shifted, dtype=np.float64)
    values, sizes = np.unique(shifted, return_counts=True)
    below, up_to = (np.repeat(ordered.searchsorted(values, side), sizes) for side in ("left", "right"))
    # Equal scores are spread over the clean ones that they tie with, or a common score would look like a movement.
    turns = (np.arange(len(shifted)) - np.repeat(sizes.cumsum() - sizes, sizes) + 0.5) / np.repeat(sizes, sizes)
    places = (below + turns * (up_to - below)) / len(ordered)
    low, median, high = np.quantile(places, [0.25, 0.5, 0.75]).tolist()
    return {"low": low, "median": median, "high": high, "auroc": float(places.mean())}
