"""A transformers classifier as a `Predictor`. It is loaded only when it has to run."""

from __future__ import annotations

import copy
import gc
import sys
import zlib
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from secondguess.estimators import Outputs
from secondguess.models.batch import Batch, Prediction, Variant
from secondguess.models.huggingface.source import ModelSource
from secondguess.models.huggingface.tokens import NO_OFFSETS
from secondguess.models.info import Capability
from secondguess.models.predictor import Backend, Predictor
from secondguess.models.tasks import task_of
from secondguess.models.word_head import WordFeatures
from secondguess.options import Settings, Truncation
from secondguess.progress import Advance, Progress

if TYPE_CHECKING:
    from secondguess.models.huggingface.classifier import Classifier
    from secondguess.models.huggingface.unpadded import Layers

CPU_TOKEN_BUDGETS = {"fp32": 192, "bf16": 768}
"""A single text waits for the batch that is running, so batches are then kept short."""


def collect_models() -> None:
    """A model's wrapped methods make cycles, so dropping it does not free it."""
    if "torch" in sys.modules:
        from secondguess.models.huggingface.hardware import return_free_memory

        gc.collect()
        return_free_memory()


class HuggingFacePredictor(Predictor):
    chunk_texts = 8192

    def __init__(self, source: ModelSource, settings: Settings, progress: Progress | None = None) -> None:
        self._source = source
        self.name, self.fingerprint = source.name, source.revision
        self.multi_label = source.multi_label
        self._settings, self._progress = settings, progress

    @property
    def info(self) -> ModelSource:
        return self._source

    @cached_property
    def classifier(self) -> Classifier:
        source, settings = self._source, self._settings
        if self._progress:
            place = source.tokenizer_place
            self._progress.say(f"Loading {source.name}" + (f" with the tokenizer of {place.name}" if place else ""))
        from secondguess.models.huggingface.classifier import Classifier
        from secondguess.models.huggingface.loading import load_model

        model, tokenizer = load_model(source, trust_remote_code=settings.trust_remote_code)
        reading = asdict(source.reading(settings.reading()))
        classifier = Classifier(model, tokenizer, device=settings.device, precision=settings.precision, **reading)
        classifier.task = task_of(classifier.classes, settings, multi_label=source.multi_label)
        return classifier

    @cached_property
    def classes(self) -> list[str]:  # type: ignore[override]
        return self._source.classes or self.classifier.classes

    @cached_property
    def capabilities(self) -> frozenset[Capability]:  # type: ignore[override]
        return frozenset(one for one in get_args(Capability) if self.why_not(one) is None)

    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        found = self.encode(texts, pairs).predict()
        return Outputs(found.logits, found.embeddings)

    def why_not(self, capability: Capability) -> str | None:
        classifier, rate = self.classifier, self._settings.mc_dropout
        match capability:
            case "words" | "gradients" if not classifier.has_offsets:
                return NO_OFFSETS
            case "gradients":
                return classifier.why_no_gradients
            case "states":
                return classifier.why_no_states
            case "attention":
                return classifier.why_no_attention
            case "dropout" if not (classifier.has_dropout or rate):
                return "every dropout rate in this model is 0"
            case "head" if classifier.anatomy.head is None:
                return classifier.why_no_head_dropout(rate)
            case "head_dropout":
                return classifier.why_no_head_dropout(rate)
        return None

    def encode(self, texts: list[str], pairs: list[str] | None = None, *, words: bool = False) -> Batch:
        return TokenBatch(self.classifier, texts, pairs, words=words)

    def head_probabilities(
        self, embeddings: np.ndarray, temperatures: list[float], *, passes: int, seed: int
    ) -> np.ndarray:
        rate = self._settings.mc_dropout
        return self.classifier.head_probabilities(embeddings, temperatures, passes=passes, seed=seed, rate=rate)

    @property
    def device(self) -> str:
        return str(self.classifier.device)

    @property
    def precision(self) -> str:
        return self.classifier.precision

    @cached_property
    def backend(self) -> Backend:  # type: ignore[override]
        from secondguess.models.huggingface.hardware import choose_device, numeric_backend

        return numeric_backend(choose_device(self._settings.device))

    @cached_property
    def reading(self) -> Truncation:  # type: ignore[override]
        return self.classifier.reading

    def facts(self) -> dict[str, Any]:
        return super().facts() | {
            "pooling": self.classifier.anatomy.pooling,
            "has_dropout": self.classifier.has_dropout,
        }

    def load_for_single_texts(self) -> None:
        if self.device == "cpu":
            self.classifier.batcher.token_budget = CPU_TOKEN_BUDGETS[self.precision]

    def unload(self) -> None:
        if vars(self).pop("classifier", None):
            collect_models()

    def portable(self) -> HuggingFacePredictor:
        from ray import cloudpickle

        from secondguess.models.huggingface.loading import load_model

        weights, tokenizer = load_model(self._source, trust_remote_code=self._settings.trust_remote_code)
        if weights.device.type != "cpu":
            weights = copy.deepcopy(weights).cpu()
        for name, module in list(sys.modules.items()):
            if name.startswith("transformers_modules."):  # A model's own code, which no worker could import.
                cloudpickle.register_pickle_by_value(module)
        source = replace(self._source, model=weights, tokenizer=tokenizer, target=None, wanted=None)
        return HuggingFacePredictor(source, self._settings)

    def on_worker(self, device: str, cores: int) -> str:
        import torch

        from secondguess.models.huggingface.hardware import first_working_device

        torch.set_num_threads(cores)
        self._settings = replace(self._settings, device=device)
        return first_working_device()[1] if device == "auto" else ""


class TokenBatch(Batch):
    """Words are deleted as tokens, so that nothing from past the cut of a long text slides into view."""

    def __init__(self, classifier: Classifier, texts: list[str], pairs: list[str] | None, *, words: bool) -> None:
        super().__init__(texts, pairs)
        self._classifier, self._tokens = classifier, classifier.tokenize(texts, pairs, words=words)
        self.distinct_of_row, self.multi_label = self._tokens.distinct_of_row, classifier.task.multi_label
        self._int8_of_text: dict[int, Layers | None] = {}
        self._int8_of_rate: dict[float | None, Layers | None] = {}

    @property
    def spans(self) -> list[np.ndarray]:
        assert self._tokens.words is not None
        return self._tokens.words.spans

    @property
    def sizes(self) -> np.ndarray:
        return self._tokens.sizes

    def checksum(self, text: int) -> int:
        return zlib.crc32(self._tokens.ids[self._tokens.windows[text][0]].tobytes())

    def predict(self, advance: Advance | None = None, **options: Any) -> Prediction:
        return self._classifier.predict(self._tokens, advance, **options)

    def logits_without(
        self, variants: list[Variant], advance: Advance | None = None, *, mask: bool = False, rough: bool = False
    ) -> np.ndarray:
        classifier = self._classifier
        shortened = self._tokens.without(variants, filler=classifier.filler, mask=classifier.mask if mask else None)
        if not (rough and classifier.int8_guard.suits_variants(shortened)):
            return classifier.logits(shortened, advance)
        if (text := variants[0][0]) not in self._int8_of_text:
            self._int8_of_text[text] = classifier.int8_guard.for_variants(shortened)
        return classifier.logits(shortened, advance, int8=self._int8_of_text[text])

    def samples(self, **options: Any) -> np.ndarray:
        classifier, rate = self._classifier, options["rate"]
        if rate not in self._int8_of_rate and classifier.int8_guard.suits_dropout(self._tokens):
            sample = partial(classifier.sample, seed=0, rate=rate)
            self._int8_of_rate[rate] = classifier.int8_guard.for_dropout(self._tokens, sample)
        self.sampled_in_int8 = (int8 := self._int8_of_rate.get(rate)) is not None
        return classifier.samples(self._tokens, int8=int8, **options)

    def embedding_path(self, text: int, *, in_attention: bool = False) -> AbstractContextManager[Any]:
        return self._classifier.embedding_path(self._tokens, text, in_attention=in_attention)

    def word_features(self, advance: Advance | None = None) -> list[WordFeatures]:
        return self._classifier.word_features(self._tokens, advance)
