"""The trust triplet: prediction, uncertainty and saliency from one pass of the encoder."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from secondguess.data.given_texts import GivenTexts, as_lists
from secondguess.data.labels import class_position
from secondguess.estimators.head_dropout import entropy_of_probabilities
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.models.batch import Batch
from secondguess.models.saliency_map import Attribution, SaliencyMap
from secondguess.phrasing import listing
from secondguess.saliency.faithfulness import comprehensiveness
from secondguess.saliency.methods import find_method
from secondguess.saliency.methods.base import SaliencyMethod, as_maps


class Triplet(NamedTuple):
    """The prediction, the uncertainty and the saliency of one text.

    Examples
    --------
    >>> Triplet("spam", {"ham": 0.2, "spam": 0.8}, 0.5, None, truncated=False).confidence
    0.8
    """

    prediction: Any
    """The class of the top logit with dropout off, as in a run. A multi-label model's is a list."""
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
        if isinstance(self.prediction, str):
            return self.probabilities[self.prediction]
        return math.prod(share if name in self.prediction else 1 - share for name, share in self.probabilities.items())


class TrustModel:
    """A classifier that says how sure it is, and why. `secondguess.load` makes one; threads may share it.

    Attributes
    ----------
    classes : list of str
        The model's classes.
    is_tatu : bool
        Whether it was trained as TATU.
    temperature : float
        What its head's samples are divided by.

    Examples
    --------
    >>> (found,) = secondguess.load("my-model").explain("the lamp is lovely", method="occlusion")
    >>> found.top(1)[0].text
    'lovely'
    """

    def __init__(self, runner: Runner, temperature: float | None = None) -> None:
        model = self._model = runner.model
        self.classes, self.is_tatu = runner.task.classes, model.info.is_tatu
        self.temperature = temperature or model.info.temperature
        self._task, self._seed = runner.task, runner.settings.seed
        self._word_head = model.info.word_head
        if no_dropout := model.why_not("head_dropout"):
            fix = "" if model.why_not("head") else " To sample at a rate of your choice, pass mc_dropout=0.1."
            warnings.warn(f"The uncertainty is the plain entropy, since {no_dropout}.{fix}", stacklevel=3)
        if reason := model.why_not("attention"):
            warnings.warn(f"predict() gives no saliency for this model, since {reason}.", stacklevel=3)
        head = {} if no_dropout else {"tatu": self.temperature}
        self._scorer = Scorer(runner, (), head, self._seed, variant="tatu", temperature=self.temperature)

    def __repr__(self) -> str:
        kind = "TATU" if self.is_tatu else "head dropout and raw attention"
        return f"TrustModel({kind}, classes {listing(self.classes, 5)}, temperature {self.temperature:.3g})"

    def predict(self, texts: GivenTexts, pairs: GivenTexts | None = None) -> list[Triplet]:
        """A triplet for each text. The dropout masks are fixed, so only rounding can change an answer."""
        texts, pairs = as_lists(texts, pairs)
        if not texts:
            return []
        has_maps = self._model.why_not("attention") is None
        batch = self._model.encode(texts, pairs, words=has_maps)
        found = self._scorer.answer(batch, attention=has_maps, word_head=self._word_head)
        attention = [Attribution(scores) for scores in found.attention or []]
        maps = as_maps(batch, attention) if attention else [None] * len(texts)
        uncertainties = entropy_of_probabilities(
            self._task.thresholded_probabilities(found.probabilities, self.temperature, found.predictions)
        )
        columns = found.predictions, found.probabilities, uncertainties, found.truncated
        return [
            Triplet(self._task.answer(top), dict(zip(self.classes, shares, strict=True)), uncertainty, saliency, cut)
            for top, shares, uncertainty, cut, saliency in zip(
                *(column.tolist() for column in columns), maps, strict=True
            )
        ]

    def explain(
        self,
        texts: GivenTexts,
        pairs: GivenTexts | None = None,
        *,
        method: str | None = None,
        target: str | None = None,
    ) -> list[SaliencyMap]:
        """A map for each text, for the class `target` or the prediction.

        `method` is `attention`, `shap`, `integrated_gradients`, `soft_deletion`, `occlusion` or `random`, or
        `distilled` for a model that was trained so. The default is the map that `predict` gives.
        """
        explainer = self._method(method)
        number = None if target is None else class_position(target, self.classes)
        texts, pairs = as_lists(texts, pairs)
        if not texts:
            return []
        explainer.require(self._model)
        batch = self._model.encode(texts, pairs, words=True)
        targets = self._predictions(batch) if number is None else np.full(len(batch), number)
        return as_maps(batch, explainer.attribute_all(batch, targets, lambda share: None))

    def comprehensiveness(
        self, texts: GivenTexts, pairs: GivenTexts | None = None, *, method: str | None = None
    ) -> np.ndarray:
        """For each text, how far the prediction's raw probability falls as the method's top words are deleted.

        Higher is better. Compare it with that of `method="random"`.
        """
        explainer = self._method(method)
        texts, pairs = as_lists(texts, pairs)
        if not texts:
            return np.empty(0)
        explainer.require(self._model)
        batch = self._model.encode(texts, pairs, words=True)
        targets = self._predictions(batch)
        scores = [found.scores for found in explainer.attribute_all(batch, targets, lambda share: None)]
        return comprehensiveness(batch, scores, targets)[batch.distinct_of_row]

    def _method(self, key: str | None) -> SaliencyMethod:
        return find_method(
            key or ("distilled" if self._word_head else "attention"), seed=self._seed, head=self._word_head
        )

    def _predictions(self, batch: Batch) -> np.ndarray:
        """Of the distinct texts."""
        return self._task.leading(batch.predict().logits[batch.first_rows])
