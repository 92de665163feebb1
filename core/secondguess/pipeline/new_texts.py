"""Giving texts that a run has not seen all that it gave its own rows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from secondguess.estimators import Estimator, Outputs
from secondguess.estimators.cross_fitting import Scored, score_parts
from secondguess.model.tokens import Tokens
from secondguess.pipeline import scoring
from secondguess.pipeline.model_work import ModelWork
from secondguess.progress import Advance, part_of
from secondguess.runs.stages import StageStore


class Answers(NamedTuple):
    outputs: Outputs
    head: dict[str, np.ndarray]
    """The probabilities under head dropout, by variant."""
    truncated: np.ndarray
    attention: list[np.ndarray] | None


class Scorer:
    """A run's model, and its estimators as they were fitted."""

    def __init__(self, store: StageStore, model: ModelWork) -> None:
        self._store, self.model = store, model

    @cached_property
    def estimators(self) -> list[Estimator]:
        return [one for one in self.model.settings.estimators() if scoring.can_fit_again(self._store, one)]

    @property
    def needs_samples(self) -> bool:
        return any(estimator.needs_samples for estimator in self.estimators)

    def answer(self, tokens: Tokens, advance: Advance, *, sample: bool = True, attention: bool = False) -> Answers:
        """Without `sample` it takes one pass, and MC dropout is left out."""
        model, classifier = self.model, self.model.classifier
        passes = model.settings.mc_passes * (sample and self.needs_samples)
        found = classifier.predict(tokens, part_of(advance, 1 / (1 + passes)), attention=attention)
        dropout = model.dropout_logits(tokens, part_of(advance, passes / (1 + passes))) if passes else None
        head = {}
        if "head" in self._store:
            head = model.head(found.embeddings).arrays
        outputs = Outputs(found.logits, found.embeddings, dropout, scoring.own_variant(head))
        return Answers(outputs, head, found.truncated, found.attention)

    def score(self, outputs: Outputs) -> dict[str, Scored]:
        """By each estimator whose inputs are there."""
        rows, place = np.arange(len(outputs)), self.model.numeric_backend[1]
        outputs = scoring.as_decided(outputs, self.model.classifier.rule, self.model.source.temperature)
        ready = (e for e in self._fitted if all(getattr(outputs, need) is not None for need in e.needs))
        return {estimator.key: score_parts([(estimator, rows)], outputs, place) for estimator in ready}

    @cached_property
    def _fitted(self) -> list[Estimator]:
        return [scoring.fit_again(self._store, one, self.model.numeric_backend[1]) for one in self.estimators]
