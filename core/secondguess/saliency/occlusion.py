"""Saliency from deleting one word at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from secondguess.arrays import softmax
from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import Method, logits_without

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class Occlusion(Method):
    """The fall in the target's probability when a word is deleted. It costs a pass for each word."""

    key = "occlusion"

    def score(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance | None = None
    ) -> list[np.ndarray]:
        assert tokens.words is not None
        nothing = np.empty(0, dtype=np.int64)
        deletions = [[nothing, *np.arange(len(spans))[:, None]] for spans in tokens.words.spans]
        found = zip(logits_without(classifier, tokens, deletions, advance), targets, strict=True)
        # The other classes' probabilities keep their precision where the target's is all but 1.
        others = (np.delete(softmax(logits), target, axis=1).sum(axis=1) for logits, target in found)
        return [doubt[1:] - doubt[0] for doubt in others]
