"""Saliency from the last layer's attention."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import Method
from secondguess.saliency.maps import Attribution

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class Attention(Method):
    """The pooled token's attention row, maximised over heads. The scores add up to 1, whatever the target."""

    key = "attention"
    name = "Attention"
    description = (
        "Each word's share of the last layer's attention, at the strongest head. It comes with the prediction. "
        "It is called TATU's map where the model was trained to put it on the words that decide."
    )
    colour = "#A8743B"
    unit = "share of the attention"
    depends_on_class = False

    def why_not(self, classifier: Classifier) -> str | None:
        return classifier.why_no_attention

    def attribute_all(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance
    ) -> list[Attribution]:
        found = classifier.predict(tokens, advance, attention=True, heads=True)
        maps = zip(found.attention or [], found.heads or [], strict=True)
        return [Attribution(scores, heads=heads) for scores, heads in maps]
