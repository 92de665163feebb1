"""The stages that need the model, which is loaded only when one of them has to run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from secondguess.arrays import Array
from secondguess.data.dataset import Dataset, hash_frame
from secondguess.model.source import ModelSource
from secondguess.phrasing import count
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.stages import StageResult, StageSpec

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier
    from secondguess.model.tokens import Tokens


class ModelWork:
    def __init__(self, source: ModelSource, dataset: Dataset, settings: Settings, progress: Progress) -> None:
        self.source = source
        self._dataset = dataset
        self._settings = settings
        self._progress = progress

    @cached_property
    def classifier(self) -> Classifier:
        settings = self._settings
        self._progress.say(f"Loading {self.source.name}")
        from secondguess.model.classifier import Classifier
        from secondguess.model.loading import load_model

        model, tokenizer = load_model(self.source, trust_remote_code=settings.trust_remote_code)
        return Classifier(
            model,
            tokenizer,
            device=settings.device,
            precision=settings.precision,
            max_length=settings.max_length,
        )

    @cached_property
    def numeric_backend(self) -> tuple[str, Callable[[Array], Array]]:
        from secondguess.model.hardware import choose_device, numeric_backend

        return numeric_backend(choose_device(self._settings.device))

    def outputs_spec(self, name: str, dataset: Dataset) -> StageSpec:
        inputs = {
            "model": self.source.revision,
            "remote_code": self._settings.trust_remote_code,
            "texts": hash_frame(dataset.rows[["text", "text_pair"]]),
            "max_length": self._settings.max_length,
            "precision": self._settings.precision,
        }
        return StageSpec(name, 1, inputs)

    def outputs(self, dataset: Dataset) -> StageResult:
        classifier = self.classifier
        with self._progress.task(f"Predicting {count(len(dataset.rows), 'row')}") as advance:
            tokens = self._tokens if dataset is self._dataset else classifier.tokenize(dataset.texts, dataset.pairs)
            prediction = classifier.predict(tokens, advance)
        warnings = []
        if cut := int(prediction.truncated.sum()):
            warnings.append(
                f"{count(cut, 'row')} of {dataset.name} ran past {classifier.max_length:,} tokens, "
                "and the model read only that much."
            )
        return StageResult(
            info={
                "classes": classifier.classes,
                "precision": classifier.precision,
                "rechecked_in_fp32": prediction.rechecked,
                "pooling": classifier.pooling,
                "max_length": classifier.max_length,
                "has_dropout": classifier.has_dropout,
            },
            arrays={name: getattr(prediction, name) for name in ("logits", "embeddings", "truncated")},
            warnings=warnings,
            device=str(classifier.device),
        )

    def dropout_specs(self, outputs: StageSpec) -> list[StageSpec]:
        """A stage for each pass, so that a kill loses one pass and a larger T adds only the missing ones."""
        settings = self._settings
        seeds = np.random.SeedSequence(settings.seed).generate_state(settings.mc_passes).tolist()
        return [
            StageSpec(f"dropout.{number}", 1, {"seed": seed, "rate": settings.mc_dropout}, (outputs,))
            for number, seed in enumerate(seeds, start=1)
        ]

    def dropout_pass(self, spec: StageSpec, advance: Callable[[float], None]) -> StageResult:
        logits = self.classifier.sample(self._tokens, **spec.inputs, advance=advance)
        return StageResult(
            info={"precision": self.classifier.precision},
            arrays={"logits": logits},
            device=str(self.classifier.device),
        )

    @cached_property
    def _tokens(self) -> Tokens:
        return self.classifier.tokenize(self._dataset.texts, self._dataset.pairs)
