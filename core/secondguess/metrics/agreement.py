"""How far raters agree."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from secondguess.errors import UserError

Level = Literal["nominal", "ordinal", "interval", "ratio"]


def krippendorff_alpha(ratings: ArrayLike, level: Level = "ordinal") -> float:
    """1 is full agreement and 0 is chance.

    NaN with one rater, with no item that two have rated, and where all those ratings are the same.

    Parameters
    ----------
    ratings : array of shape (raters, items)
        NaN stands where one is missing.
    level : str
        The ratings' level of measurement.

    Returns
    -------
    float

    Examples
    --------
    >>> round(krippendorff_alpha([[1, 2, 5, np.nan], [1, 3, 5, 4]]), 2)
    0.95
    """
    if level not in ("nominal", "ordinal", "interval", "ratio"):
        raise UserError(f"The level must be nominal, ordinal, interval or ratio, not '{level}'.")
    if why_alpha_is_undefined(ratings):
        return np.nan
    shared = _shared_items(ratings)
    if level == "ratio" and np.nanmin(shared) < 0:
        raise UserError("Ratings on a ratio scale cannot be negative. Use level='interval'.")
    raters, items = np.nonzero(~np.isnan(shared))
    values, codes = np.unique(shared[raters, items], return_inverse=True)
    counts = np.zeros((shared.shape[1], len(values)))
    np.add.at(counts, (items, codes), 1)
    totals = counts.sum(axis=0)
    distances = _squared_distances(values, totals, level)
    observed = (((counts @ distances) * counts).sum(axis=1) / (counts.sum(axis=1) - 1)).sum()
    return float(1 - observed * (totals.sum() - 1) / (totals @ distances @ totals))


def why_alpha_is_undefined(ratings: ArrayLike) -> str | None:
    shared = _shared_items(ratings)
    if (~np.isnan(np.asarray(ratings, dtype=np.float64))).any(axis=1).sum() < 2:
        return "it takes two raters"
    if shared.size == 0:
        return "no two raters have an item in common"
    return "every rating is the same" if np.nanmin(shared) == np.nanmax(shared) else None


def _shared_items(ratings: ArrayLike) -> np.ndarray:
    try:
        ratings = np.asarray(ratings, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"The ratings must be numbers in lines of one length, with NaN for none: {error}") from error
    if ratings.ndim != 2 or np.isinf(ratings).any():
        raise UserError(f"Expected finite ratings shaped (raters, items), and the shape is {ratings.shape}.")
    return ratings[:, (~np.isnan(ratings)).sum(axis=0) >= 2]


def _squared_distances(values: np.ndarray, totals: np.ndarray, level: Level) -> np.ndarray:
    if level == "nominal":
        return 1 - np.eye(len(values))
    places = totals.cumsum() - totals / 2 if level == "ordinal" else values
    differences = places[:, None] - places
    if level == "ratio":
        differences = differences / np.where(differences == 0, 1, values[:, None] + values)
    return differences**2
