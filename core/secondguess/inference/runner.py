"""A predictor together with the settings that it is sampled under."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from secondguess.models.batch import Batch, Prediction
from secondguess.models.predictor import Predictor
from secondguess.models.sentences import Sentences
from secondguess.models.tasks import task_of
from secondguess.options import Settings
from secondguess.progress import Advance, Progress, part_of
from secondguess.task import Task

GPU_PASSES = 5
"""How many dropout passes share their batches."""
HEAD_SEED = 0
"""Not the run's seed, so that a text gets the same answer in every run, and from `load`."""


def dropout_seeds(settings: Settings) -> list[int]:
    """One for each pass. More passes keep the earlier ones' seeds."""
    return np.random.SeedSequence(settings.seed).generate_state(settings.mc_passes).tolist()


@dataclass
class Runner:
    model: Predictor
    settings: Settings
    progress: Progress = field(default_factory=lambda: Progress(show=False))
    lender: Sentences | None = None
    """The encoder whose embeddings stand in for those that the model lacks."""

    @cached_property
    def task(self) -> Task:
        info = self.model.info
        return task_of(info.classes or self.model.classes, self.settings, multi_label=info.multi_label)

    def announce(self, work: str, texts: int) -> None:
        """Say what a job costs before it starts, for a model that is paid by the request. `texts` is the most."""
        if texts and (cost := self.model.cost(texts)):
            self.progress.say(f"{work} takes up to {cost}.")

    def encode(self, texts: list[str], pairs: list[str] | None, work: str) -> Batch:
        """For one pass, whose cost is said first."""
        self.announce(work, self.model.uncached(texts, pairs))
        return self.model.encode(texts, pairs)

    def predict(self, batch: Batch, advance: Advance, **options: Any) -> Prediction:
        """One pass, with any borrowed embeddings."""
        found = batch.predict(advance, **options)
        if self.lender is None:
            return found
        lent = self.lender(["\n".join(filter(None, batch.rows[row])) for row in batch.first_rows])
        return found._replace(embeddings=lent.astype(np.float32)[batch.distinct_of_row])

    @property
    def head_temperatures(self) -> dict[str, float]:
        """Those of the variants that the model's head allows. With nothing to sample, TATU still has its own."""
        wanted = {} if self.model.why_not("head") else self.model.info.head_temperatures
        can_sample = self.model.why_not("head_dropout") is None
        return {variant: value for variant, value in wanted.items() if can_sample or variant == "tatu"}

    def head(self, embeddings: Any, temperatures: dict[str, float], seed: int = HEAD_SEED) -> dict[str, np.ndarray]:
        """The mean probabilities under head dropout, by variant."""
        if not temperatures:
            return {}
        passes = self.settings.head_passes
        means = self.model.head_probabilities(embeddings, list(temperatures.values()), passes=passes, seed=seed)
        return dict(zip(temperatures, means, strict=True))

    @property
    def passes_together(self) -> int:
        """Whole groups are always drawn, so that a pass does not depend on how many are asked for."""
        return GPU_PASSES if str(self.model.device).startswith("cuda") else 1

    def dropout_logits(self, batch: Batch, advance: Advance) -> np.ndarray:
        """Shaped (rows, passes, classes)."""
        seeds, together = dropout_seeds(self.settings), self.passes_together
        step, rate = part_of(advance, 1 / len(seeds[::together])), self.settings.mc_dropout
        groups = [batch.samples(passes=together, seed=seed, rate=rate, advance=step) for seed in seeds[::together]]
        return np.concatenate(groups, axis=1)[:, : len(seeds)]

    def independent_dropout_logits(self, batch: Batch, advance: Advance) -> np.ndarray:
        """The same, with each text alone and seeded by itself, so that its masks do not depend on the other rows."""
        settings, samples = self.settings, []
        for text, *pairs in batch.rows:
            alone, pair = self.model.encode([text], pairs or None), pairs[0] if pairs else None
            seed = int.from_bytes(hashlib.sha256(ascii((settings.seed, text, pair)).encode()).digest()[:8])
            samples.append(alone.samples(passes=settings.mc_passes, seed=seed, rate=settings.mc_dropout)[0])
            advance(1 / len(batch.rows))
        return np.stack(samples)
