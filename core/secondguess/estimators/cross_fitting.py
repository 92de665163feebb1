"""Scoring every row of a file without letting a row's own label reach its score."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from secondguess.arrays import Array, rows_per_piece, to_numpy
from secondguess.errors import NotEnoughDataError, UserError
from secondguess.estimators.base import Estimator, Outputs, Terms

FOLDS = 5
ROWS_PER_CHUNK = 8192

Part = tuple[Estimator, np.ndarray]
"""A fitted estimator, and the rows that it is to score."""


class Scored(NamedTuple):
    scores: np.ndarray
    terms: Terms | None


def cross_fit(
    estimator: Estimator, outputs: Outputs, labels: np.ndarray, groups: np.ndarray, *, seed: int
) -> Iterator[Part]:
    """For each grouped fold of the rows that `estimator` was fitted on, a copy that has not seen the fold.

    Leave-one-out will not do: taking away only a row's own count makes errors look safer than they are.
    """
    distinct, group_of_row = np.unique(groups, return_inverse=True)
    if len(distinct) < 2:
        raise NotEnoughDataError("the calibration rows are all of one group, so none can be held out")
    folds = (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[group_of_row]
    for fold in np.unique(folds):
        yield (
            estimator.refitted(outputs, labels, np.flatnonzero(folds != fold)),
            np.flatnonzero(folds == fold),
        )


def score_parts(
    parts: list[Part],
    outputs: Outputs,
    place: Callable[[Array], Array],
    *,
    with_terms: bool = True,
    peers: dict[str, np.ndarray] | None = None,
) -> Scored:
    """Score each part in chunks, which `place` moves to the device that computes.

    The scores of `peers` hold for the first part alone, whose estimator was fitted on all that they were.
    """
    scores = np.full(len(outputs), np.nan)
    terms, step = [], min(ROWS_PER_CHUNK, rows_per_piece(outputs.logits.shape[1]))
    for number, (estimator, rows) in enumerate(parts):
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            chunk_outputs = outputs.take(chunk).apply(place)
            if with_terms and (found := estimator.terms(chunk_outputs)) is not None:
                scores[chunk] = np.bincount(found.row, found.contribution, len(chunk))
                terms.append(found._replace(row=chunk[found.row].astype(np.int32), atom=found.atom.astype(np.int32)))
            else:
                known = {key: values[chunk] for key, values in (peers or {}).items() if number == 0}
                given = to_numpy(estimator.score_with_peers(chunk_outputs, known))
                if given.shape != chunk.shape or np.isnan(given).any():
                    raise UserError(f"{type(estimator).__name__}.score must give one number for each row, and no NaN.")
                scores[chunk] = given
    return Scored(scores, Terms(*map(np.concatenate, zip(*terms, strict=True))) if terms else None)
