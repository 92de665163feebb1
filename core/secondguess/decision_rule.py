"""How logits become a prediction."""

import math
from typing import Any, NamedTuple

import numpy as np

from secondguess.errors import UserError

TIE = 1e-6
"""In log-odds. A probability that is the threshold but for float32's rounding counts as reaching it."""


class Rule(NamedTuple):
    """The top logit, or with two classes, `positive` wherever its raw probability is at least `threshold`."""

    positive: int | None = None
    threshold: float = 0.5

    @classmethod
    def stored(cls, info: dict[str, Any]) -> "Rule":
        return cls(*info.get("rule") or ())

    @property
    def is_set(self) -> bool:
        return self.positive is not None

    def shifted(self, logits: np.ndarray) -> np.ndarray:
        """Logits whose top one is the prediction, and which are level at the threshold."""
        if self.positive is None:
            return logits
        offsets = np.zeros(2)
        offsets[self.positive] = math.log((1 - self.threshold) / self.threshold) + TIE
        return np.asarray(logits, dtype=np.float64) + offsets

    def tilted(self, probabilities: np.ndarray, temperature: float = 1.0) -> np.ndarray:
        """The same for probabilities, which were made at that temperature."""
        if self.positive is None:
            return probabilities
        weighted = probabilities * np.exp(self.shifted(np.zeros(2)) / temperature)
        return weighted / weighted.sum(axis=-1, keepdims=True)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        return self.shifted(logits).argmax(axis=-1)

    def claims(self, logits: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class that these probabilities of any kind are judged on, and its probability."""
        classes = self.predict(logits) if self.is_set else probabilities.argmax(axis=1)
        return classes, probabilities[np.arange(len(classes)), classes]


def check_threshold(positive: str | None, threshold: float | None, target: str | None = None) -> None:
    if threshold is not None and not 0 < threshold < 1:
        raise UserError(f"--decision-threshold must lie between 0 and 1, not {threshold}.")
    if (threshold is None) != (positive is None) and (threshold is None or target is None):
        raise UserError(
            "--positive and --decision-threshold go together: the class, and the probability that flags it."
        )
