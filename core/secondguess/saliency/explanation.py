"""One text's map, with its cost and its faithfulness."""

import time
from typing import NamedTuple

import numpy as np

from secondguess.models.batch import Batch, Texts
from secondguess.models.predictor import Predictor
from secondguess.models.saliency_map import SaliencyMap
from secondguess.progress import Advance
from secondguess.saliency.faithfulness import Curves, curves
from secondguess.saliency.methods.base import SaliencyMethod


class Explanation(NamedTuple):
    saliency: SaliencyMap
    seconds: float
    curves: Curves | None = None
    """For the predicted class, once the map has been measured."""


def explain_text(
    model: Predictor, texts: Texts, method: SaliencyMethod, target: int, advance: Advance | None = None
) -> Explanation:
    method.require(model)
    method.prepare()
    started = time.perf_counter()
    batch = encode_text(model, texts)
    (found,) = method.attribute_all(batch, np.array([target]), advance or (lambda share: None))
    return Explanation(SaliencyMap(texts, batch.spans[0], *found), time.perf_counter() - started)


def measure_text(model: Predictor, explanations: list[Explanation], predicted: int) -> list[Explanation]:
    """The same explanations, all of one text, with their curves."""
    if not explanations:
        return []
    batch = encode_text(model, explanations[0].saliency.texts)
    found = curves(batch, [explanation.saliency.scores for explanation in explanations], predicted)
    return [explanation._replace(curves=one) for explanation, one in zip(explanations, found, strict=True)]


def encode_text(model: Predictor, texts: Texts) -> Batch:
    """With its words, where the model can trace them."""
    return model.encode([texts[0]], list(texts[1:]) or None, words=model.why_not("words") is None)
