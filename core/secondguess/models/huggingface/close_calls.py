"""Doing again in fp32 the texts whose prediction bf16 might have changed."""

from collections.abc import Callable

import numpy as np

DRIFT_SAMPLE = 32
DRIFT_SAFETY = 4.0
MIN_SAFE_MARGIN = 0.25


def margins_of(logits: np.ndarray) -> np.ndarray:
    top_two = np.sort(logits, axis=1)[:, -2:]
    return np.nan_to_num(top_two[:, 1] - top_two[:, 0], nan=0.0, posinf=0.0)


def recheck(margins: np.ndarray, redo: Callable[[np.ndarray], np.ndarray]) -> tuple[int, float]:
    """Redo each text whose margin is within a few times the largest drift. Gives their number, and that margin.

    `redo` gives the change in those texts' logits. The drift is measured on a sample and on every text that is redone,
    so the margin widens as needed.
    """
    exact, safe_margin = np.zeros(len(margins), dtype=bool), MIN_SAFE_MARGIN
    due = margins < safe_margin
    due[np.random.default_rng(0).permutation(len(margins))[:DRIFT_SAMPLE]] = True
    while due.any():
        drift = np.nan_to_num(np.ptp(redo(np.flatnonzero(due)), axis=1), nan=np.inf).max()
        exact |= due
        safe_margin = max(safe_margin, DRIFT_SAFETY * float(drift))
        due = ~exact & (margins < safe_margin)
    return int(exact.sum()), safe_margin
