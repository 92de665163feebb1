"""The one path by which new texts are scored: for a gate, a shifted set, the dashboard and `load`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from secondguess.estimators import Estimator, Outputs
from secondguess.estimators.cross_fitting import Scored, score_parts
from secondguess.inference.decided import as_decided, own_variant
from secondguess.inference.runner import HEAD_SEED, Runner
from secondguess.models.batch import Batch, Meanwhile
from secondguess.models.predictor import Backend, on_backend
from secondguess.models.sentences import Sentences
from secondguess.models.word_head import WordHead
from secondguess.progress import Advance, part_of


class Answers(NamedTuple):
    """Each array has a line for each row."""

    logits: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray
    """Of the scorer's `variant`."""
    head: dict[str, np.ndarray]
    """The probabilities under head dropout, by variant."""
    uncertainties: dict[str, Scored]
    """By the key of each estimator whose inputs were computed."""
    truncated: np.ndarray
    attention: list[np.ndarray] | None
    """For each distinct text. With a word head, that head's map."""
    outputs: Outputs
    """What the estimators read."""


@dataclass(frozen=True)
class Scorer:
    """A model with its fitted estimators and its calibration."""

    runner: Runner
    estimators: Sequence[Estimator] = ()
    head_temperatures: dict[str, float] = field(default_factory=dict)
    """The variants of head dropout to compute."""
    head_seed: int = HEAD_SEED
    variant: str = "raw"
    """Which probabilities to give: the head's of that name, or else the logits' at the `temperature`."""
    temperature: float = 1.0
    safe_margin: float | None = None
    """With a margin for bf16, no text's answer depends on the texts that it comes with. A gate needs that."""
    encoder: Sentences | None = None

    @property
    def needs_samples(self) -> bool:
        return any(estimator.needs_samples for estimator in self.estimators)

    def answer(
        self,
        batch: Batch,
        advance: Advance = lambda share: None,
        *,
        sample: bool = True,
        attention: bool = False,
        word_head: WordHead | None = None,
        with_terms: bool = True,
        meanwhile: Meanwhile = None,
    ) -> Answers:
        """Without `sample` it takes one pass, and the estimators that need MC dropout are left out."""
        runner, task = self.runner, self.runner.task
        passes = runner.settings.mc_passes if sample and self.needs_samples else 0
        first = part_of(advance, 1 / (1 + passes))
        maps = {"attention": attention, "word_head": word_head}
        found = runner.predict(batch, first, **maps, safe_margin=self.safe_margin, meanwhile=meanwhile)
        draw = runner.dropout_logits if self.safe_margin is None else runner.independent_dropout_logits
        samples = draw(batch, part_of(advance, passes / (1 + passes))) if passes else None
        head = runner.head(found.embeddings, self.head_temperatures, self.head_seed)
        texts = ["\n".join(filter(None, row)) for row in batch.rows]
        if self.encoder and runner.lender and self.encoder.name == runner.lender.name:
            sentences: np.ndarray | None = np.asarray(found.embeddings, dtype=np.float16)
        else:
            sentences = self.encoder(texts) if self.encoder else None
        outputs = Outputs(found.logits, found.embeddings, samples, own_variant(head), texts, sentences)
        outputs = as_decided(outputs, task, runner.model.info.temperature)
        return Answers(
            found.logits,
            task.predict(found.logits),
            head[self.variant] if self.variant in head else task.probabilities(found.logits, self.temperature),
            head,
            self._uncertainties(outputs, with_terms),
            found.truncated,
            found.attention,
            outputs,
        )

    def _uncertainties(self, outputs: Outputs, with_terms: bool) -> dict[str, Scored]:
        rows = np.arange(len(outputs))
        ready = [one for one in self.estimators if all(getattr(outputs, need) is not None for need in one.needs)]

        def scored(where: Backend) -> dict[str, Scored]:
            return {one.key: score_parts([(one, rows)], outputs, where[1], with_terms=with_terms) for one in ready}

        return on_backend(self.runner.model.backend, scored) if ready else {}
