"""The estimator to use: the safe one, unless another is clearly better on rows that are not test rows."""

from typing import NamedTuple

import numpy as np

from secondguess.metrics import e_aurc

BASELINE, SAFE = "sr", "combined"
MIN_DEV_ERRORS = 10
NEGLIGIBLE = 0.005
"""Of SR's e-AURC. A few swapped neighbours can give an interval that leaves out 0, and mean nothing."""
SAFE_LEAD, IMPORTED_LEAD, CLEAR_LEAD = -2.0, 1.0, 3.0
"""In standard errors: what Combined needs over SR, and what any other needs over the choice of those two.

Out-of-fold scores undersell Combined, which is hardly ever worse on new rows. For imported outputs it must earn its
place, since their owner can work out SR anywhere, and Combined only here.
"""
BLOCKS = 20


class Recommendation(NamedTuple):
    estimator: str
    rows: int
    errors: int
    """Among the calibration and dev `rows` that it was chosen on."""
    dev_errors: int
    dev_e_aurc: dict[str, float]
    """By estimator, on the dev rows alone. It is empty where they have too few errors, or too few correct rows."""

    @property
    def can_choose(self) -> bool:
        return _has_enough(self.errors, self.rows)


def recommend(
    scores: dict[str, np.ndarray],
    errors: np.ndarray,
    groups: np.ndarray,
    is_dev: np.ndarray,
    *,
    is_imported: bool = False,
) -> Recommendation:
    """From the dev rows' scores and the calibration rows' out-of-fold ones, by estimator."""
    chosen, dev_errors, on_dev = BASELINE, int(errors[is_dev].sum()), {}
    if _has_enough(dev_errors, int(is_dev.sum())):
        on_dev = {key: e_aurc(values[is_dev], errors[is_dev]) for key, values in scores.items()}
    if _has_enough(int(errors.sum()), len(errors)):
        areas = {key: e_aurc(values, errors) for key, values in scores.items()}
        blocks = np.unique(groups, return_inverse=True)[1] % BLOCKS
        rivals = [(SAFE, IMPORTED_LEAD if is_imported else SAFE_LEAD)] if SAFE in scores else []
        for key, needed in (*rivals, (min(areas, key=areas.__getitem__), CLEAR_LEAD)):
            lead, noise = areas[chosen] - areas[key], _noise(scores[chosen], scores[key], errors, blocks)
            if lead > needed * noise and max(lead, noise) > NEGLIGIBLE * areas[BASELINE]:
                chosen = key
    return Recommendation(chosen, len(errors), int(errors.sum()), dev_errors, on_dev)


def _has_enough(errors: int, rows: int) -> bool:
    return min(errors, rows - errors) >= MIN_DEV_ERRORS


def _noise(one: np.ndarray, other: np.ndarray, errors: np.ndarray, blocks: np.ndarray) -> float:
    """The standard error of the gap between two e-AURCs, by a jackknife over blocks of whole groups."""
    kept = [blocks != block for block in np.unique(blocks)]
    if len(kept) < 2:
        return np.inf
    gaps = [e_aurc(one[rows], errors[rows]) - e_aurc(other[rows], errors[rows]) for rows in kept]
    return float(np.sqrt((len(gaps) - 1) * np.var(gaps)))
