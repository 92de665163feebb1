"""Saliency from a small head that has been taught to foresee what deleting each word would do."""

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.predictor import Predictor
from secondguess.models.saliency_map import Attribution
from secondguess.models.word_head import WordHead
from secondguess.progress import Advance
from secondguess.saliency.methods.base import SaliencyMethod, UnsupportedError

FEWEST_TEXTS = 16
UNTAUGHT = f"it has no head, which explaining a run teaches on {FEWEST_TEXTS} or more rows from outside the sample"


class Distilled(SaliencyMethod):
    """The scores add up to 1, and are for the prediction whatever the target."""

    key = "distilled"
    name = "Distilled"
    description = (
        "Each word's share in the prediction, from a small head that was taught on other texts to foresee what "
        "deleting a word does. It comes with the prediction, so every row has it."
    )
    colour = "#7B52AB"
    unit = "share in the prediction"
    needs = "states"
    depends_on_class = False

    def __init__(self, *, seed: int = 0, head: WordHead | None = None) -> None:
        super().__init__(seed=seed)
        self._head = head

    def require(self, model: Predictor) -> None:
        super().require(model)
        if reason := model.why_not("gradients") or (None if self._head else UNTAUGHT):
            raise UnsupportedError(self.refusal(reason))

    def attribute_all(self, batch: Batch, targets: np.ndarray, advance: Advance) -> list[Attribution]:
        return list(map(Attribution, batch.predict(advance, word_head=self._head).attention or []))
