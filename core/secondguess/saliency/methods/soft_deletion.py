"""Saliency from fading all words out of the attention at once."""

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.predictor import Predictor
from secondguess.models.saliency_map import Attribution
from secondguess.progress import Advance
from secondguess.saliency.methods.base import SaliencyMethod, UnsupportedError

POINTS = 4


class SoftDeletion(SaliencyMethod):
    """The gradient of the log-odds in each word's gate, integrated at Gauss-Legendre points from 0 to 1."""

    key = "soft_deletion"
    name = "Soft deletion"
    description = (
        "Adds up each word's gradient while all words fade out of the attention in every layer. It stands in for "
        "deleting them, and takes about ten passes however many words there are."
    )
    colour = "#56B4E9"
    unit = "log-odds"
    needs = "gradients"

    def require(self, model: Predictor) -> None:
        super().require(model)
        if reason := model.why_not("attention"):
            raise UnsupportedError(self.refusal(reason))

    def attribute(self, batch: Batch, text: int, target: int, advance: Advance) -> Attribution:
        from captum import attr

        with batch.embedding_path(text, in_attention=True) as path:
            scores = attr.IntegratedGradients(lambda gates: path.log_odds(gates, target)).attribute(
                path.present, n_steps=POINTS, internal_batch_size=path.steps_per_batch
            )
        advance(1.0)
        return Attribution(scores[0].detach().cpu().numpy().astype(np.float64))

    def prepare(self) -> None:
        import captum.attr  # noqa: F401
