"""The trust triplet: prediction, uncertainty and saliency from one pass of the encoder."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from secondguess.arrays import softmax
from secondguess.data.given_texts import Texts, as_lists
from secondguess.data.labels import class_position
from secondguess.estimators.head_dropout import entropy_of_probabilities
from secondguess.model.tokens import Tokens
from secondguess.phrasing import listing
from secondguess.saliency import find_method
from secondguess.saliency.base import as_maps
from secondguess.saliency.faithfulness import comprehensiveness
from secondguess.saliency.maps import Attribution, SaliencyMap

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class Triplet(NamedTuple):
    prediction: str
    """The class of the top logit with dropout off, as in a run."""
    probabilities: dict[str, float]
    """The mean over the head's dropout samples, each divided by the temperature."""
    uncertainty: float
    """The entropy of those, from 0 to ln(classes)."""
    saliency: SaliencyMap | None
    """None where the model's attention cannot be read."""
    truncated: bool
    """Whether the text was too long for the model to read all of it."""

    @property
    def confidence(self) -> float:
        return self.probabilities[self.prediction]


class TrustModel:
    """A classifier that says how sure it is, and why. `secondguess.load` makes one; threads may share it."""

    def __init__(
        self, classifier: Classifier, *, is_tatu: bool, temperature: float, passes: int, seed: int, rate: float | None
    ) -> None:
        self.classes = classifier.classes
        self.is_tatu = is_tatu
        self.temperature = temperature
        self._classifier = classifier
        self._passes, self._seed, self._rate = passes, seed, rate
        if reason := classifier.why_no_head_dropout(rate):
            fix = " To sample at a rate of your choice, pass mc_dropout=0.1." if classifier.anatomy.head else ""
            warnings.warn(f"The uncertainty is the plain entropy, since {reason}.{fix}", stacklevel=3)
        if reason := classifier.why_no_attention:
            warnings.warn(f"predict() gives no saliency for this model, since {reason}.", stacklevel=3)

    def __repr__(self) -> str:
        kind = "TATU" if self.is_tatu else "head dropout and raw attention"
        return f"TrustModel({kind}, classes {listing(self.classes, 5)}, temperature {self.temperature:.3g})"

    def predict(self, texts: Texts, pairs: Texts | None = None) -> list[Triplet]:
        """A triplet for each text. The dropout masks are fixed, so only rounding can change an answer."""
        texts, pairs = as_lists(texts, pairs)
        if not texts:
            return []
        classifier, has_maps = self._classifier, self._classifier.why_no_attention is None
        tokens = classifier.tokenize(texts, pairs, words=has_maps)
        found = classifier.predict(tokens, attention=has_maps)
        if classifier.why_no_head_dropout(self._rate):
            probabilities = softmax(found.logits.astype(np.float64) / self.temperature)
        else:
            (probabilities,) = classifier.head_probabilities(
                found.embeddings, [self.temperature], passes=self._passes, seed=self._seed, rate=self._rate
            )
        attention = [Attribution(scores) for scores in found.attention or []]
        maps = as_maps(texts, pairs, tokens, attention) if attention else [None] * len(texts)
        columns = (
            classifier.rule.predict(found.logits),
            probabilities,
            entropy_of_probabilities(classifier.rule.tilted(probabilities, self.temperature)),
            found.truncated,
        )
        return [
            Triplet(self.classes[top], dict(zip(self.classes, shares, strict=True)), uncertainty, saliency, cut)
            for top, shares, uncertainty, cut, saliency in zip(
                *(column.tolist() for column in columns), maps, strict=True
            )
        ]

    def explain(
        self, texts: Texts, pairs: Texts | None = None, *, method: str = "attention", target: str | None = None
    ) -> list[SaliencyMap]:
        """A map for each text, for the class `target` or the prediction.

        `method` is `attention`, `shap`, `integrated_gradients`, `occlusion` or `random`.
        """
        explainer = find_method(method, seed=self._seed)
        number = None if target is None else class_position(target, self.classes)
        texts, pairs = as_lists(texts, pairs)
        if not texts:
            return []
        tokens = self._classifier.tokenize(texts, pairs, words=True)
        targets = self._predictions(tokens) if number is None else np.full(len(tokens), number)
        return as_maps(texts, pairs, tokens, explainer.score(self._classifier, tokens, targets))

    def comprehensiveness(self, texts: Texts, pairs: Texts | None = None, *, method: str = "attention") -> np.ndarray:
        """For each text, how far the prediction's raw probability falls as the method's top words are deleted.

        Higher is better. Read it beside that of `method="random"`.
        """
        explainer = find_method(method, seed=self._seed)
        texts, pairs = as_lists(texts, pairs)
        if not texts:
            return np.empty(0)
        tokens = self._classifier.tokenize(texts, pairs, words=True)
        targets = self._predictions(tokens)
        scores = [found.scores for found in explainer.score(self._classifier, tokens, targets)]
        return comprehensiveness(self._classifier, tokens, scores, targets)[tokens.distinct_of_row]

    def _predictions(self, tokens: Tokens) -> np.ndarray:
        """Of the distinct texts."""
        first_rows = np.unique(tokens.distinct_of_row, return_index=True)[1]
        return self._classifier.rule.predict(self._classifier.predict(tokens).logits[first_rows])
