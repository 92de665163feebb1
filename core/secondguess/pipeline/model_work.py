"""The stages that need the model, which is loaded only when one of them has to run."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess.arrays import Array
from secondguess.data.dataset import Dataset, hash_frame
from secondguess.model.source import ModelSource
from secondguess.phrasing import count
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.stages import Stage, StageResult, StageSpec

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier
    from secondguess.model.tokens import Tokens

HEAD_SEED = 0
"""Not the run's seed, so that a text gets the same answer in every run, and from `load`."""


def collect_models() -> None:
    """A model's wrapped methods make cycles, so dropping it does not free it."""
    if "torch" in sys.modules:
        from secondguess.model.hardware import return_free_memory

        gc.collect()
        return_free_memory()


class ModelWork:
    def __init__(self, source: ModelSource, settings: Settings, progress: Progress) -> None:
        self.source = source
        self.settings = settings
        self.reading = source.reading(settings.reading())
        self._progress = progress
        self._tokenized: tuple[Dataset, Tokens] | None = None

    @cached_property
    def classifier(self) -> Classifier:
        settings = self.settings
        self._progress.say(f"Loading {self.source.name}")
        from secondguess.model.classifier import Classifier
        from secondguess.model.loading import load_model

        model, tokenizer = load_model(self.source, trust_remote_code=settings.trust_remote_code)
        classifier = Classifier(
            model, tokenizer, device=settings.device, precision=settings.precision, **asdict(self.reading)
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

        return numeric_backend(choose_device(self.settings.device))

    def outputs_spec(self, name: str, dataset: Dataset) -> StageSpec:
        inputs = {
            "model": self.source.revision,
            "remote_code": self.settings.trust_remote_code,
            "texts": hash_frame(dataset.rows[["text", "text_pair"]]),
            "reading": asdict(self.reading),
            "precision": self.settings.precision,
        }
        return StageSpec(name, 2, inputs | self.settings.output_options())

    def outputs(self, dataset: Dataset, *, attention: bool) -> StageResult:
        classifier = self.classifier
        attention = attention and classifier.why_no_attention is None
        with self._progress.task(f"Predicting {count(len(dataset.rows), 'row')}") as advance:
            tokens = classifier.tokenize(dataset.texts, dataset.pairs, words=attention)
            prediction = classifier.predict(tokens, advance, attention=attention)
        arrays = {name: getattr(prediction, name) for name in ("logits", "embeddings", "truncated")}
        if tokens.words and prediction.attention:
            self._tokenized = dataset, tokens
            ends = np.cumsum([len(spans) for spans in tokens.words.spans])
            arrays |= {
                "word_ranges": np.column_stack([np.append(0, ends[:-1]), ends])[tokens.distinct_of_row],
                "word_spans": np.concatenate(tokens.words.spans),
                "attention": np.concatenate(prediction.attention, dtype=np.float32),
            }
        cut = int(prediction.truncated.sum())
        return StageResult(
            info={
                "classes": classifier.classes,
                "precision": classifier.precision,
                "rechecked_in_fp32": prediction.rechecked,
                "safe_margin": prediction.safe_margin,
                "rule": classifier.rule,
                "pooling": classifier.anatomy.pooling,
                **asdict(classifier.reading),
                "rows_cut": cut,
                "has_dropout": classifier.has_dropout,
                "why_no_attention": classifier.why_no_attention,
            },
            arrays=arrays,
            warnings=classifier.reading.cut_warning(cut, dataset.name),
            device=str(classifier.device),
        )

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

    def dropout_specs(self, outputs: StageSpec) -> list[StageSpec]:
        """A stage for each pass, so that a kill loses one pass and a larger T adds only the missing ones."""
        return [
            StageSpec(f"dropout.{number}", 1, {"seed": seed, "rate": self.settings.mc_dropout}, (outputs,))
            for number, seed in enumerate(self.dropout_seeds(), start=1)
        ]

    def dropout_seeds(self) -> list[int]:
        return np.random.SeedSequence(self.settings.seed).generate_state(self.settings.mc_passes).tolist()

    def dropout_pass(self, dataset: Dataset, spec: StageSpec, advance: Callable[[float], None]) -> StageResult:
        if self._tokenized is None or self._tokenized[0] is not dataset:
            self._tokenized = dataset, self.classifier.tokenize(dataset.texts, dataset.pairs)
        logits = self.classifier.sample(self._tokenized[1], **spec.inputs, advance=advance)
        return StageResult(
            info={"precision": self.classifier.precision},
            arrays={"logits": logits},
            device=str(self.classifier.device),
        )
