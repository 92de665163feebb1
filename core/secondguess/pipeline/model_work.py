"""The stages that need the model, which is loaded only when one of them has to run."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess.arrays import Array
from secondguess.data.dataset import Dataset, hash_frame
from secondguess.model.source import ModelSource
from secondguess.pipeline.chunks import Chunk, Job, answer_here, save_shard
from secondguess.pipeline.passes import Passes
from secondguess.pipeline.settings import Settings
from secondguess.progress import Advance, Progress, part_of
from secondguess.runs.stages import Stage, StageResult, StageSpec, StageStore

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier
    from secondguess.model.tokens import Tokens
    from secondguess.pipeline.cluster import Cluster

GPU_PASSES = 5
"""How many dropout passes share their batches."""
HEAD_SEED = 0
"""Not the run's seed, so that a text gets the same answer in every run, and from `load`."""


def collect_models() -> None:
    """A model's wrapped methods make cycles, so dropping it does not free it."""
    if "torch" in sys.modules:
        from secondguess.model.hardware import return_free_memory

        gc.collect()
        return_free_memory()


class ModelWork:
    """With a `cluster`, the passes over whole files run there, and `settings.device` is that of its workers."""

    def __init__(
        self, source: ModelSource, settings: Settings, progress: Progress, cluster: Cluster | None = None
    ) -> None:
        self.source = source
        self.settings = settings
        self.reading = source.reading(settings.reading())
        self.progress = progress
        self.cluster = cluster
        self._device = "auto" if cluster and settings.device != "cpu" else settings.device

    @cached_property
    def classifier(self) -> Classifier:
        settings, place = self.settings, self.source.tokenizer_place
        self.progress.say(f"Loading {self.source.name}" + (f" with the tokenizer of {place.name}" if place else ""))
        from secondguess.model.classifier import Classifier
        from secondguess.model.loading import load_model

        model, tokenizer = load_model(self.source, trust_remote_code=settings.trust_remote_code)
        classifier = Classifier(
            model, tokenizer, device=self._device, precision=settings.precision, **asdict(self.reading)
        )
        classifier.rule = settings.rule(classifier.classes)
        return classifier

    @property
    def classes(self) -> list[str]:
        return self.classifier.classes

    @property
    def lacks(self) -> dict[str, str]:
        """The fields of `Outputs` that it is known not to give, each with the reason."""
        return {}

    def unload(self) -> None:
        """Free the model's memory until it is next needed."""
        if vars(self).pop("classifier", None):
            collect_models()

    @cached_property
    def numeric_backend(self) -> tuple[str, Callable[[Array], Array]]:
        from secondguess.model.hardware import choose_device, numeric_backend

        return numeric_backend(choose_device(self._device))

    def outputs_spec(self, name: str, dataset: Dataset) -> StageSpec:
        inputs = {
            "model": self.source.revision,
            "remote_code": self.settings.trust_remote_code,
            "texts": hash_frame(dataset.rows[["text", "text_pair"]]),
            "reading": asdict(self.reading),
            "precision": self.settings.precision,
        }
        return StageSpec(name, 2, inputs | self.settings.output_options())

    def first_pass(self, store: StageStore, spec: StageSpec, dataset: Dataset, *, attention: bool) -> Stage:
        return store.adopt(spec) or Passes(self, dataset.rows, store).first(spec, dataset.files, attention=attention)

    def carry_out(self, job: Job, chunks: Iterable[Chunk], advance: Advance) -> Iterator[Path]:
        """Here or on the cluster. It gives each shard once that is saved, in any order."""
        answer = self.cluster.answer if self.cluster else answer_here
        for shard, content in answer(job, self, chunks, advance):
            save_shard(shard, content)
            yield shard

    @property
    def head_inputs(self) -> dict[str, Any]:
        temperatures = {"head_dropout": 1.0} | ({"tatu": self.source.temperature} if self.source.is_tatu else {})
        return {"passes": self.settings.head_passes, "rate": self.settings.mc_dropout, "temperatures": temperatures}

    def head_spec(self, outputs: StageSpec | Stage) -> StageSpec:
        return StageSpec("head", 1, self.head_inputs, (outputs,))

    def head(self, embeddings: Any) -> StageResult:
        """The mean probabilities under head dropout, by variant, or in `info["left_out"]` why there are none."""
        classifier, rate = self.classifier, self.settings.mc_dropout
        # With nothing to sample, a TATU model still has its temperature.
        if (reason := classifier.why_no_head_dropout(rate)) and not (self.source.is_tatu and classifier.anatomy.head):
            fix = ". To sample at a rate of your choice, pass --mc-dropout 0.1" if classifier.anatomy.head else ""
            return StageResult({"variants": [], "left_out": reason + fix})
        wanted = [item for item in self.head_inputs["temperatures"].items() if item[0] == "tatu" or not reason]
        variants, temperatures = zip(*wanted, strict=True)
        means = classifier.head_probabilities(
            embeddings, list(temperatures), passes=self.settings.head_passes, seed=HEAD_SEED, rate=rate
        )
        arrays = dict(zip(variants, means, strict=True))
        return StageResult(
            {"variants": list(variants), "temperature": temperatures[-1]}, arrays=arrays, device=str(classifier.device)
        )

    @property
    def passes_together(self) -> int:
        """Whole groups are always drawn, so that a pass does not depend on how many are asked for."""
        on_gpus = (
            self.cluster.uses_gpus(self.settings.device) if self.cluster else self.classifier.device.type == "cuda"
        )
        return GPU_PASSES if on_gpus else 1

    def dropout_logits(self, tokens: Tokens, advance: Advance) -> np.ndarray:
        """For a few texts, shaped (rows, passes, classes)."""
        seeds, together = self.settings.dropout_seeds(), self.passes_together
        sample = partial(self.classifier.samples, tokens, passes=together, rate=self.settings.mc_dropout)
        advance = part_of(advance, 1 / len(seeds[::together]))
        groups = [sample(seed=seed, advance=advance) for seed in seeds[::together]]
        return np.concatenate(groups, axis=1)[:, : len(seeds)]
