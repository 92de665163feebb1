"""Measuring a map by deleting the words that it points at."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from secondguess.arrays import softmax
from secondguess.metrics import faithfulness
from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import logits_without

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


def comprehensiveness(
    classifier: Classifier,
    tokens: Tokens,
    scores: list[np.ndarray],
    targets: np.ndarray,
    advance: Advance | None = None,
) -> np.ndarray:
    """For each distinct text, the mean fall in its target's probability as its top words are deleted."""
    deletions = [[np.empty(0, dtype=np.int64), *faithfulness.top_words(words)] for words in scores]
    probabilities = softmax(np.stack(logits_without(classifier, tokens, deletions, advance)))
    of_target = probabilities[np.arange(len(targets)), :, targets]
    return faithfulness.comprehensiveness(of_target[:, 0], of_target[:, 1:])
