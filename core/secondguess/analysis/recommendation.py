"""The estimator to use, chosen on the dev split."""

from typing import NamedTuple

import numpy as np

from secondguess.metrics import e_aurc

BASELINE = "sr"
MIN_DEV_ERRORS = 10
NEGLIGIBLE = 0.005
"""Of SR's e-AURC. A few swapped neighbours can give an interval that leaves out 0, and mean nothing."""


class Recommendation(NamedTuple):
    estimator: str
    dev_errors: int
    dev_e_aurc: dict[str, float]
    """By estimator. It is empty where there are too few errors, or too few correct rows, to choose."""


def recommend(scores: dict[str, np.ndarray], errors: np.ndarray) -> Recommendation:
    """From the dev rows' scores, by estimator."""
    wrong = int(errors.sum())
    if min(wrong, len(errors) - wrong) < MIN_DEV_ERRORS:
        return Recommendation(BASELINE, wrong, {})
    areas = {key: e_aurc(values, errors) for key, values in scores.items()}
    best = min(areas, key=areas.__getitem__)
    return Recommendation(best if areas[best] < (1 - NEGLIGIBLE) * areas[BASELINE] else BASELINE, wrong, areas)
