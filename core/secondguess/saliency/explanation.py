"""One text's map, with its cost and its faithfulness."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import Method
from secondguess.saliency.faithfulness import Curves, curves
from secondguess.saliency.maps import SaliencyMap

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier

Texts = tuple[str, ...]
"""A text, with its pair if it has one."""


class Explanation(NamedTuple):
    saliency: SaliencyMap
    seconds: float
    curves: Curves | None = None
    """For the predicted class, once the map has been measured."""


def explain_text(
    classifier: Classifier, texts: Texts, method: Method, target: int, advance: Advance | None = None
) -> Explanation:
    method.require(classifier)
    method.prepare()
    started = time.perf_counter()
    tokens = tokenize_text(classifier, texts)
    assert tokens.words is not None
    (found,) = method.score(classifier, tokens, np.array([target]), advance)
    return Explanation(SaliencyMap(texts, tokens.words.spans[0], *found), time.perf_counter() - started)


def measure_text(classifier: Classifier, explanations: list[Explanation], predicted: int) -> list[Explanation]:
    """The same explanations, all of one text, with their curves."""
    if not explanations:
        return []
    tokens = tokenize_text(classifier, explanations[0].saliency.texts)
    found = curves(classifier, tokens, [explanation.saliency.scores for explanation in explanations], predicted)
    return [explanation._replace(curves=one) for explanation, one in zip(explanations, found, strict=True)]


def tokenize_text(classifier: Classifier, texts: Texts) -> Tokens:
    """With its words, where the tokenizer can trace them."""
    return classifier.tokenize([texts[0]], list(texts[1:]) or None, words=classifier.has_offsets)
