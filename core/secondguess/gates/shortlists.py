"""The few classes that a person need consider for a deferred row."""

import json

import numpy as np

from secondguess.gates.options import Promise
from secondguess.metrics.conformal import conformal_floors
from secondguess.multi_label import MultiLabel
from secondguess.task import NO_ANSWER, Task

LENIENCE = 1 - 1e-6
"""Rounding must not drop a class that is just at its floor."""


def floors_for(probabilities: np.ndarray, labels: np.ndarray, task: Task, promise: Promise) -> np.ndarray:
    """A list holds a set of labels if it holds the least likely of them. By class, each label counts by itself."""
    if isinstance(task, MultiLabel):
        members = task.members(labels)
        rows, labels = members.nonzero()
        if not promise.shortlist_by_class:
            rows = np.unique(rows)
            labels = np.where(members, probabilities, np.inf).argmin(axis=1)[rows]
        probabilities = probabilities[rows]
    return conformal_floors(probabilities, labels, rate=promise.shortlist_rate, by_class=promise.shortlist_by_class)


def listed_classes(probabilities: np.ndarray, predictions: np.ndarray, floors: np.ndarray, task: Task) -> np.ndarray:
    """Shaped (rows, classes). The prediction is always listed, which can only raise the rate."""
    is_listed = (probabilities >= LENIENCE * floors) | task.members(predictions)
    return is_listed & (np.array(task.classes) != NO_ANSWER)


def shortlists_as_text(probabilities: np.ndarray, listed: np.ndarray, classes: list[str]) -> list[str]:
    """JSON lists of names, likeliest first."""
    found = []
    for chances, positions in zip(probabilities, map(np.flatnonzero, listed), strict=True):
        order = positions[np.argsort(-chances[positions], kind="stable")]
        found.append(json.dumps([classes[position] for position in order], ensure_ascii=False))
    return found
