"""The few classes that a person need consider for a deferred row."""

import json

import numpy as np

LENIENCE = 1 - 1e-6
"""Rounding must not drop a class that is just at its floor."""


def listed_classes(probabilities: np.ndarray, predictions: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Shaped (rows, classes). The prediction is always listed, which can only raise the rate."""
    listed = probabilities >= LENIENCE * floors
    listed[np.arange(len(listed)), predictions] = True
    return listed


def shortlists_as_text(probabilities: np.ndarray, listed: np.ndarray, classes: list[str]) -> list[str]:
    """JSON lists of names, likeliest first."""
    found = []
    for chances, positions in zip(probabilities, map(np.flatnonzero, listed), strict=True):
        order = positions[np.argsort(-chances[positions], kind="stable")]
        found.append(json.dumps([classes[position] for position in order], ensure_ascii=False))
    return found
