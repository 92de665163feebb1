"""What a label, a prediction and an error are."""

import math
from dataclasses import dataclass

import numpy as np

from secondguess.arrays import softmax

NO_CLASS = -1
"""The label of a row that has none."""
TIE = 1e-6
"""In log-odds. A probability that is the threshold but for float32's rounding counts as reaching it."""


@dataclass(frozen=True)
class Task:
    """Choosing one of the `classes`. Labels and predictions are positions among them.

    The prediction is the top logit. With two classes it can instead be `positive` wherever the raw probability of
    that class is at least `threshold`.

    >>> Task(["fine", "toxic"], positive=1, threshold=0.2).predict(np.log([[0.7, 0.3], [0.9, 0.1]]))
    array([1, 0])
    """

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

    def probabilities(self, logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
        return softmax(np.asarray(logits, dtype=np.float64) / temperature)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return self.thresholded_logits(logits).argmax(axis=-1)

    def confidence(self, logits: np.ndarray) -> np.ndarray:
        """The raw probability of each prediction."""
        return self.probabilities(logits)[np.arange(len(logits)), self.predict(logits)]

    def errors(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Which predictions are wrong. A row with no label has no error."""
        return (predictions != labels) & (labels != NO_CLASS)

    def judged_classes(self, logits: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class that these probabilities, of any variant, are judged on, and its probability."""
        classes = self.predict(logits) if self.has_threshold else probabilities.argmax(axis=1)
        return classes, probabilities[np.arange(len(classes)), classes]

    def thresholded_logits(self, logits: np.ndarray) -> np.ndarray:
        """Logits whose top one is the prediction, and which are level at the threshold."""
        if self.positive is None:
            return logits
        offsets = np.zeros(2)
        offsets[self.positive] = math.log((1 - self.threshold) / self.threshold) + TIE
        return np.asarray(logits, dtype=np.float64) + offsets

    def thresholded_probabilities(self, probabilities: np.ndarray, temperature: float = 1.0) -> np.ndarray:
        """The same for probabilities, which were made at that temperature."""
        if self.positive is None:
            return probabilities
        weighted = probabilities * np.exp(self.thresholded_logits(np.zeros(2)) / temperature)
        return weighted / weighted.sum(axis=-1, keepdims=True)
