"""What a label, a prediction and an error are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from secondguess.arrays import softmax
from secondguess.errors import UserError
from secondguess.phrasing import listing

NO_CLASS = -1
"""The label of a row that has none."""
NO_ANSWER = "(no class)"
"""A chat model's last class, which it predicts where its answer names none of the others. No row has it as a label."""
TIE = 1e-6
"""In log-odds. A probability that is the threshold but for float32's rounding counts as reaching it."""


@dataclass(frozen=True)
class Task:
    """Choosing one of the `classes`. An *outcome* is a label or a prediction, and here a position among them.

    The prediction is the top logit. With two classes it can instead be `positive` wherever the raw probability of
    that class is at least `threshold`.

    >>> Task(["fine", "toxic"], positive=1, threshold=0.2).predict(np.log([[0.7, 0.3], [0.9, 0.1]]))
    array([1, 0])
    """

    multi_label: ClassVar[bool] = False

    classes: list[str]
    positive: int | None = None
    threshold: float = 0.5

    @property
    def rule(self) -> tuple[int | None, float]:
        """What a run stores of it, which `Task(classes, *rule)` takes back."""
        return self.positive, self.threshold

    @property
    def has_threshold(self) -> bool:
        return self.positive is not None

    @property
    def label_classes(self) -> list[str]:
        return label_classes(self.classes)

    def names(self, outcomes: Any) -> np.ndarray:
        """The name of no label is empty."""
        return np.array([*self.classes, ""], dtype=object)[np.asarray(outcomes, dtype=np.int64)]

    def name(self, outcome: Any) -> str:
        return self.names([outcome])[0]

    def outcome_of(self, name: str | Sequence[str]) -> Any:
        """The inverse of `name`. Another model may write the same classes in another case."""
        classes = self.label_classes
        if name in classes:
            return classes.index(str(name))
        if (key := str(name).casefold()) not in (keys := [one.casefold() for one in classes]):
            raise UserError(f"The model has no class '{name}'. Its classes are {listing(classes, 30)}.")
        return keys.index(key)

    def answer(self, outcome: Any) -> Any:
        """A prediction as Python's callers are given it."""
        return self.name(outcome)

    def members(self, outcomes: Any) -> np.ndarray:
        """Shaped (rows, classes): which classes each outcome is of."""
        return np.asarray(outcomes)[:, None] == np.arange(len(self.classes))

    def has(self, outcomes: Any, position: int) -> np.ndarray:
        """Which outcomes are of the class at this position."""
        return np.asarray(outcomes) == position

    def tally(self, outcomes: Any, unless: Any = None) -> np.ndarray:
        """For each class, how many outcomes are of it, `unless` the same row's other outcome is too."""
        outcomes = np.asarray(outcomes, dtype=np.int64)
        is_counted = (outcomes != NO_CLASS) & (outcomes != np.asarray(unless))
        return np.bincount(outcomes[is_counted], minlength=len(self.classes))

    def first_classes(self, outcomes: Any) -> np.ndarray:
        """One position for each outcome, from 0 to below `len(first_class_names)`, for whatever counts kinds."""
        return np.asarray(outcomes)

    @property
    def first_class_names(self) -> list[str]:
        return self.classes

    def probabilities(self, logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
        return softmax(np.asarray(logits, dtype=np.float64) / temperature)

    def probability_of(self, probabilities: np.ndarray, outcomes: Any) -> np.ndarray:
        return probabilities[np.arange(len(probabilities)), np.asarray(outcomes)]

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return self.thresholded_logits(logits).argmax(axis=-1)

    def leading(self, logits: np.ndarray) -> np.ndarray:
        """The class that each row's saliency is for, unless another is chosen."""
        return self.predict(logits)

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """The raw probability of each prediction."""
        return self.probability_of(self.probabilities(logits), self.predict(logits))

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Which predictions are wrong. A row with no label has no error."""
        return (predictions != labels) & (labels != NO_CLASS)

    def unanswered(self, predictions: Any) -> np.ndarray:
        """Which predictions are answers that name no class."""
        return self.has(predictions, len(self.classes) - 1) & (self.classes[-1] == NO_ANSWER)

    def judged_classes(self, logits: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcome that these probabilities, of any variant, are judged on, and its probability."""
        outcomes = self.predict(logits) if self.has_threshold else probabilities.argmax(axis=1)
        return outcomes, self.probability_of(probabilities, outcomes)

    # Estimators and attacks know only one choice among several. The rest puts any task into that form.

    def thresholded_logits(self, logits: np.ndarray, outcomes: Any = None) -> np.ndarray:
        """Logits whose top one is the prediction, and which are level at the threshold."""
        if self.positive is None:
            return logits
        offsets = np.zeros(2)
        offsets[self.positive] = threshold_offset(self.threshold)
        return np.asarray(logits, dtype=np.float64) + offsets

    def thresholded_probabilities(
        self, probabilities: np.ndarray, temperature: float = 1.0, outcomes: Any = None
    ) -> np.ndarray:
        """The same for probabilities, which were made at that temperature."""
        if self.positive is None:
            return probabilities
        weighted = probabilities * np.exp(self.thresholded_logits(np.zeros(2)) / temperature)
        return weighted / weighted.sum(axis=-1, keepdims=True)

    def thresholded_labels(self, labels: np.ndarray, logits: np.ndarray, outcomes: Any = None) -> np.ndarray:
        """The labels as positions among `thresholded_logits(logits, outcomes)`."""
        return labels


def label_classes(classes: Sequence[str]) -> list[str]:
    """Those that a row can have."""
    return [name for name in classes if name != NO_ANSWER]


def threshold_offset(threshold: float) -> float:
    """What makes log-odds 0 at this probability."""
    return math.log((1 - threshold) / threshold) + TIE
