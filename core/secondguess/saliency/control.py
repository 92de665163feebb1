"""The control that every method must beat."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import Method

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class RandomControl(Method):
    """Scores from 0 to 1 that depend only on the seed and the text."""

    key = "random"

    def score(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance | None = None
    ) -> list[np.ndarray]:
        assert tokens.words is not None
        scores = [
            np.random.default_rng([self.seed, zlib.crc32(tokens.ids[windows[0]].tobytes())]).random(len(spans))
            for windows, spans in zip(tokens.windows, tokens.words.spans, strict=True)
        ]
        if advance:
            advance(1.0)
        return scores
