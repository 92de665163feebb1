"""The task of giving a text any number of labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from secondguess.arrays import logit, sigmoid, softmax
from secondguess.task import NO_CLASS, Task, threshold_offset

NO_LABELS, SEPARATOR = "(none)", "; "
ON, OFF = "x", "-"
"""No digits, so that a set can never be taken for a position."""


@dataclass(frozen=True)
class MultiLabel(Task):
    """Each class has a sigmoid and one of the `thresholds`. A row is wrong if any of its labels is.

    An outcome is a set, spelled with a mark for each class, so that it is one cell and equal sets are equal.

    >>> task = MultiLabel(["late", "broken", "rude"], thresholds=(0.5, 0.5, 0.2))
    >>> task.names(task.predict(logit(np.array([[0.9, 0.1, 0.3], [0.4, 0.1, 0.1]])))).tolist()
    ['late; rude', '(none)']
    """

    multi_label: ClassVar[bool] = True

    thresholds: tuple[float, ...] = ()

    @property
    def has_threshold(self) -> bool:
        return True

    def members(self, outcomes: Any) -> np.ndarray:
        empty = OFF * len(self.classes)
        marks = "".join(empty if outcome == NO_CLASS else outcome for outcome in np.asarray(outcomes, dtype=object))
        return np.frombuffer(marks.encode(), np.uint8).reshape(-1, len(self.classes)) == ord(ON)

    def outcomes(self, members: np.ndarray) -> np.ndarray:
        """The inverse of `members`."""
        marks = np.ascontiguousarray(np.where(members, np.uint8(ord(ON)), np.uint8(ord(OFF))))
        return np.array([line.decode() for line in marks.view(f"S{len(self.classes)}")[:, 0].tolist()], dtype=object)

    def names(self, outcomes: Any) -> np.ndarray:
        """As a file may hold them."""
        outcomes = np.asarray(outcomes, dtype=object)
        found = {one: "" if one == NO_CLASS else set_name(self.answer(one)) for one in set(outcomes)}
        return np.array([found[outcome] for outcome in outcomes], dtype=object)

    def outcome_of(self, name: str | Sequence[str]) -> str:
        """From its name, or from the names of its labels."""
        single = Task(self.classes)
        places = set(map(single.outcome_of, labels_named(name) if isinstance(name, str) else name))
        return "".join(ON if place in places else OFF for place in range(len(self.classes)))

    def answer(self, outcome: Any) -> list[str]:
        return [name for name, mark in zip(self.classes, outcome, strict=True) if mark == ON]

    def has(self, outcomes: Any, position: int) -> np.ndarray:
        return self.members(outcomes)[:, position]

    def tally(self, outcomes: Any, unless: Any = None) -> np.ndarray:
        return (self.members(outcomes) & (True if unless is None else ~self.members(unless))).sum(axis=0)

    def first_classes(self, outcomes: Any) -> np.ndarray:
        members = self.members(outcomes)
        return np.where(members.any(axis=1), members.argmax(axis=1), len(self.classes))

    @property
    def first_class_names(self) -> list[str]:
        return [*self.classes, NO_LABELS]

    def probabilities(self, logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
        return sigmoid(np.asarray(logits, dtype=np.float64) / temperature)

    def probability_of(self, probabilities: np.ndarray, outcomes: Any) -> np.ndarray:
        """Of every one of a set's decisions being right, were they independent."""
        return np.where(self.members(outcomes), probabilities, 1 - probabilities).prod(axis=1)

    def leads(self, logits: np.ndarray) -> np.ndarray:
        """How far each label is above its threshold, in log-odds."""
        return np.asarray(logits, dtype=np.float64) + list(map(threshold_offset, self.thresholds))

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return self.outcomes(self.leads(logits) >= 0)

    def leading(self, logits: np.ndarray) -> np.ndarray:
        return self.leads(logits).argmax(axis=-1)

    def worst_labels(self, logits: np.ndarray, labels: Any) -> np.ndarray:
        """The label that each row is most surely wrong on. For a row that is right, it is the leading one."""
        leads = self.leads(logits)
        is_wrong = (leads >= 0) != self.members(labels)
        return np.where(
            is_wrong.any(axis=1), np.where(is_wrong, np.abs(leads), -1).argmax(axis=1), leads.argmax(axis=1)
        )

    def thresholded_logits(self, logits: np.ndarray, outcomes: Any = None) -> np.ndarray:
        """A choice between a set, by default the prediction, and then each set that differs from it in one label.

        The logits may have an axis of samples after that of the rows.
        """
        return self._choice(self.leads(logits), outcomes)

    def thresholded_probabilities(
        self, probabilities: np.ndarray, temperature: float = 1.0, outcomes: Any = None
    ) -> np.ndarray:
        return softmax(self._choice(self.leads(temperature * logit(probabilities)) / temperature, outcomes))

    def thresholded_labels(self, labels: np.ndarray, logits: np.ndarray, outcomes: Any = None) -> np.ndarray:
        """A label that differs from the set in several ways counts as the closest call among them."""
        leads = self.leads(logits)
        differs = (leads >= 0 if outcomes is None else self.members(outcomes)) != self.members(labels)
        return np.where(differs.any(axis=1), 1 + np.where(differs, np.abs(leads), np.inf).argmin(axis=1), 0)

    def _choice(self, leads: np.ndarray, outcomes: Any) -> np.ndarray:
        members = leads >= 0 if outcomes is None else self.members(outcomes)
        flips = np.where(members[:, None] if members.ndim < leads.ndim else members, -leads, leads)
        return np.concatenate([np.zeros_like(flips[..., :1]), flips], axis=-1)


def stored_task(classes: list[str], outputs: Mapping[str, Any], evaluation: Mapping[str, Any]) -> Task:
    """From the facts of those two stages of a run."""
    if thresholds := evaluation.get("thresholds"):
        return MultiLabel(classes, thresholds=tuple(thresholds[name] for name in classes))
    return Task(classes, *outputs["rule"])


def set_name(labels: list[str]) -> str:
    is_plain = not any(SEPARATOR.strip() in label or label.startswith("[") or label == NO_LABELS for label in labels)
    return (SEPARATOR.join(labels) or NO_LABELS) if is_plain else json.dumps(labels, ensure_ascii=False)


def labels_named(name: str) -> list[str]:
    """The inverse of `set_name`."""
    if name.startswith('["'):
        return json.loads(name)
    return [] if name == NO_LABELS else [label.strip() for label in name.split(SEPARATOR.strip())]
