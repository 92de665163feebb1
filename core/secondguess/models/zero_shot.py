"""An NLI model that is asked, class by class, whether a text entails a sentence about it."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from secondguess.declaring import as_list
from secondguess.errors import OptionError, UserError
from secondguess.estimators import Outputs
from secondguess.messages import Message
from secondguess.models.batch import Batch, Prediction, TextBatch
from secondguess.models.huggingface.heads import entailment_position
from secondguess.models.huggingface.predictor import HuggingFacePredictor
from secondguess.models.huggingface.source import ModelSource
from secondguess.models.info import CANNOT, Capability
from secondguess.models.predictor import Predictor
from secondguess.options import Settings, Truncation
from secondguess.phrasing import listing
from secondguess.progress import Advance, Progress

PAIRS_PER_CHUNK = 4096
ONE_PASS_EACH = Message("a zero-shot model reads each text once for every class, so no one pass decides", code=CANNOT)
NOT_ITS_OWN: tuple[Capability, ...] = ("attention", "states", "gradients", "head", "head_dropout")


class ZeroShotPredictor(Predictor):
    """As in transformers' pipeline, the classes' logits of entailment compete, or each meets its contradiction."""

    def __init__(self, source: ModelSource, settings: Settings, progress: Progress | None) -> None:
        self.name, self.fingerprint, self.classes = source.name, source.revision, as_list(settings.classes)
        if len(self.classes) < 2:
            raise OptionError("zero_shot", "chooses among two or more classes.", "List them with {classes}.")
        self.multi_label, self.chunk_texts = settings.multi_label, max(PAIRS_PER_CHUNK // len(self.classes), 1)
        self._hypotheses = [settings.template.replace("{}", name) for name in self.classes]
        # The check of close calls in bf16 is between one pair's outputs, and here it is pairs that compete.
        precision = "fp32" if settings.precision == "auto" else settings.precision
        own = replace(settings, precision=precision, thresholds=None, positive=None, decision_threshold=None)
        self._nli = HuggingFacePredictor(source, own, progress)
        if (position := entailment_position(outputs := source.classes or self._nli.classes)) is None:
            raise UserError(
                f"{source.name} is no NLI model: its classes are {listing(outputs)}, and none is entailment.",
                "Name one such as facebook/bart-large-mnli, or leave out {zero_shot}.",
            )
        self._entailment, self._contradiction = position, -1 if position == 0 else 0

    @property
    def info(self) -> ModelSource:
        lacks: dict[Capability, str] = {"embeddings": ONE_PASS_EACH, **dict.fromkeys(NOT_ITS_OWN, ONE_PASS_EACH)}
        task: dict[str, Any] = {"classes": self.classes, "multi_label": self.multi_label, "declares_problem_type": True}
        return replace(self._nli.info, kind="zero_shot", lacks=lacks, card=None, **task)

    def why_not(self, capability: Capability) -> str | None:
        return self._nli.why_not(capability) if capability == "dropout" else self.info.lacks.get(capability)

    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        return Outputs(self.logits_of(self.paired(texts, pairs).predict().logits))

    def encode(self, texts: list[str], pairs: list[str] | None = None, *, words: bool = False) -> Batch:
        return ZeroShotBatch(self, texts, pairs)

    def paired(self, texts: list[str], pairs: list[str] | None = None) -> Batch:
        """Each text with each hypothesis."""
        self.require_fit(has_pairs=pairs is not None, on_cluster=False)
        return self._nli.encode([text for text in texts for _ in self.classes], self._hypotheses * len(texts))

    def logits_of(self, paired: np.ndarray) -> np.ndarray:
        """From those of `paired`, which may have an axis of samples."""
        scores = paired[..., self._entailment] - (paired[..., self._contradiction] if self.multi_label else 0)
        return np.moveaxis(scores.reshape(-1, len(self.classes), *scores.shape[1:]), 1, -1)

    def require_fit(self, *, has_pairs: bool, on_cluster: bool) -> None:
        if has_pairs:
            raise OptionError(
                "zero_shot", "pairs each text with a hypothesis, so it takes no second text.", "Pass {pair:none}."
            )

    @property
    def device(self) -> str:
        return self._nli.device

    @property
    def precision(self) -> str:
        return self._nli.precision

    @property
    def reading(self) -> Truncation:  # type: ignore[override]
        return self._nli.reading

    def load_for_single_texts(self) -> None:
        self._nli.load_for_single_texts()

    def unload(self) -> None:
        self._nli.unload()

    def portable(self) -> Predictor:
        other = copy.copy(self)
        other._nli = self._nli.portable()
        return other

    def on_worker(self, device: str, cores: int) -> str:
        return self._nli.on_worker(device, cores)


class ZeroShotBatch(TextBatch):
    def __init__(self, model: ZeroShotPredictor, texts: list[str], pairs: list[str] | None) -> None:
        super().__init__(model.predict, texts, pairs, multi_label=model.multi_label, at_once=model.chunk_texts)
        self._model, self._texts = model, (texts, pairs)

    @cached_property
    def _paired(self) -> Batch:
        return self._model.paired(*self._texts)

    def predict(self, advance: Advance | None = None, **options: Any) -> Prediction:
        found = self._paired.predict(advance)
        is_cut = found.truncated.reshape(len(self.rows), -1).max(axis=1)
        return Prediction(self._model.logits_of(found.logits), None, is_cut)

    def samples(self, **options: Any) -> np.ndarray:
        samples = self._paired.samples(**options)
        self.sampled_in_int8 = self._paired.sampled_in_int8
        return self._model.logits_of(samples)
