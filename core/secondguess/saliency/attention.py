"""Saliency from the last layer's attention."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import Method

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class Attention(Method):
    """The pooled token's attention row, maximised over heads. The scores add up to 1, whatever the target."""

    key = "attention"

    def score(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance | None = None
    ) -> list[np.ndarray]:
        return classifier.predict(tokens, advance, attention=True).attention or []
