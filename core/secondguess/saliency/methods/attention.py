"""Saliency from the last layer's attention."""

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.saliency_map import Attribution
from secondguess.progress import Advance
from secondguess.saliency.methods.base import SaliencyMethod


class Attention(SaliencyMethod):
    """The pooled token's attention row, maximised over heads. The scores add up to 1, whatever the target."""

    key = "attention"
    name = "Attention"
    description = (
        "Each word's share of the last layer's attention, at the strongest head. It comes with the prediction. "
        "It is called TATU's map where the model was trained to put it on the words that decide."
    )
    colour = "#A8743B"
    unit = "share of the attention"
    needs = "attention"
    depends_on_class = False

    def attribute_all(self, batch: Batch, targets: np.ndarray, advance: Advance) -> list[Attribution]:
        found = batch.predict(advance, attention=True, heads=True)
        maps = zip(found.attention or [], found.heads or [], strict=True)
        return [Attribution(scores, heads=heads) for scores, heads in maps]
