"""Recognising copies of a row by the model's outputs, for when the texts are missing or do not show it."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from secondguess.arrays import by_rows, softmax
from secondguess.data.formats.embeddings import Archived, pieces_of
from secondguess.data.splits import link

TOLERANCE = 1e-4
"""The same text in another batch moves the outputs by far less."""
SURROUNDINGS = 100
"""Ties are compared with the rows in a cell that is so many times wider."""
BY_CHANCE = 0.02
MIN_MIXED_SETS = 3
DIRECTIONS = 3


def likely_copies(logits: np.ndarray, embeddings: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
    """A number for each row that its copies share. In doubt, rows are copies: a certificate then only asks for more."""
    points = _project(logits, embeddings)
    if embeddings is not None:
        return link(_cells(points, TOLERANCE), _cells(points, TOLERANCE, offset=0.5))
    equal = _number(logits)
    sets = link(
        _denser_than_chance(equal, _cells(points, TOLERANCE)),
        _denser_than_chance(_cells(points, TOLERANCE), wide := _cells(points, TOLERANCE * SURROUNDINGS)),
        _denser_than_chance(_cells(points, TOLERANCE, offset=0.5), wide),
    )
    return np.arange(len(sets)) if _are_coincidences(sets, logits, labels) else sets


def certain_copies(logits: np.ndarray, embeddings: np.ndarray | Archived | None, labels: np.ndarray) -> np.ndarray:
    """The same, where in doubt rows are distinct: rows that merely tie must not be forced into one split."""
    if embeddings is not None:
        return _cells(_project(logits, embeddings), TOLERANCE)
    sets = _number(logits)
    is_repeated = np.mean(np.bincount(sets)[sets] > 1) > 0.5
    if is_repeated and not _are_rounded(logits) and not _are_coincidences(sets, logits, labels):
        return sets
    return np.arange(len(sets))


def _project(logits: np.ndarray, embeddings: np.ndarray | Archived | None) -> np.ndarray:
    """A few random directions tell rows apart as well as all the columns do."""
    points = []
    for matrix in (logits, *([] if embeddings is None else [embeddings])):
        directions = np.random.default_rng(0).normal(size=(matrix.shape[1], DIRECTIONS)) / np.sqrt(matrix.shape[1])
        projected = np.concatenate([piece @ directions for piece in pieces_of(matrix)])
        points.append(projected if matrix is logits else projected / (projected.std() or 1))
    return np.hstack(points)


def _number(points: np.ndarray) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(points), index=False))[0]


def _cells(points: np.ndarray, width: float, offset: float = 0.0) -> np.ndarray:
    return _number(np.floor(points / width + offset))


def _denser_than_chance(cells: np.ndarray, surroundings: np.ndarray) -> np.ndarray:
    """Among many rows of two classes, some lie close by chance. Those are parted again."""
    inside, around = (np.bincount(numbers)[numbers] for numbers in (cells, surroundings))
    expected = (np.maximum(around - inside, 0) + 1) / SURROUNDINGS
    is_dense = (inside > 1) & (pdtrc(np.maximum(inside - 2, 0), expected) < BY_CHANCE)
    return np.where(is_dense, cells, len(cells) + np.arange(len(cells)))


def _are_coincidences(sets: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> bool:
    """A tree, or rounding, gives unlike rows equal outputs. Its errors then tie with rows of other labels."""
    sizes = pd.Series(labels).groupby([sets, labels]).size()
    is_mixed = (sizes.groupby(level=0).size() > 1).reindex(sets).to_numpy()
    errors = logits.argmax(axis=1) != labels
    if len(np.unique(sets[is_mixed])) < MIN_MIXED_SETS or 2 * (is_mixed & errors).sum() <= errors.sum():
        return False
    # Unless such a file was itself repeated.
    return bool(np.gcd.reduce(sizes.to_numpy()) == 1)


def _are_rounded(logits: np.ndarray) -> bool:
    return bool(by_rows(_is_coarse, logits).mean() > 0.1)


def _is_coarse(logits: np.ndarray) -> np.ndarray:
    probabilities = softmax(logits)
    is_coarse = np.isclose(probabilities, probabilities.round(4), rtol=0, atol=1e-7).all(axis=1)
    is_coarse |= np.isclose(logits, logits.round(3), rtol=0, atol=1e-6).all(axis=1)
    return is_coarse | (logits.clip(-1e4, 1e4).astype(np.float16) == logits).all(axis=1)
