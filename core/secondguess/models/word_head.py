"""The small head that gives the distilled map, and what it is taught on."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np


class WordHead(NamedTuple):
    """One hidden layer, from a token's features to its score. A word has the sum of its tokens'."""

    hidden: np.ndarray
    """Shaped (features, units)."""
    bias: np.ndarray
    output: np.ndarray

    @classmethod
    def among(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        return cls(*(np.array(arrays[name]) for name in cls._fields)) if arrays else None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.bias.tobytes() + self.output.tobytes()).hexdigest()[:16]


class WordFeatures(NamedTuple):
    """Of one text, with a line for each token that is part of a word."""

    features: np.ndarray
    words: np.ndarray
    weights: np.ndarray
    """1 over the number of windows that hold the token's word."""
