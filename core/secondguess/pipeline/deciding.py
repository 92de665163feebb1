"""A gate's work on a chunk of texts: their predictions, confidences, uncertainties and decisions."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from secondguess.arrays import softmax
from secondguess.estimators import Estimator, Outputs
from secondguess.estimators.cross_fitting import score_parts
from secondguess.pipeline import scoring
from secondguess.pipeline.chunks import Chunk
from secondguess.pipeline.model_work import ModelWork
from secondguess.progress import Advance, part_of

if TYPE_CHECKING:
    from secondguess.model.tokens import Tokens


class _Filled(NamedTuple):
    """The rows of a chunk that are not empty."""

    rows: list[int]
    texts: list[str]
    pairs: list[str] | None
    tokens: Tokens


class Deciding:
    def __init__(self, record: dict[str, Any], estimator: Estimator) -> None:
        self._record, self._estimator = record, estimator

    def prepare(self, model: ModelWork, chunk: Chunk) -> _Filled | None:
        texts, pairs = chunk.texts, chunk.pairs
        rows = [row for row, text in enumerate(texts) if text.strip() and (pairs is None or pairs[row].strip())]
        texts, pairs = [texts[row] for row in rows], pairs and [pairs[row] for row in rows]
        return _Filled(rows, texts, pairs, model.classifier.tokenize(texts, pairs)) if rows else None

    def answer(
        self, model: ModelWork, chunk: Chunk, filled: _Filled | None, advance: Advance, meanwhile: Callable[[], None]
    ) -> pa.Table:
        """A line for each text, with the fields of a `Decision`."""
        size = len(chunk.texts)
        names, confidence, scores = np.full(size, None), np.full(size, np.nan), np.full(size, np.nan)
        truncated = np.zeros(size, dtype=bool)
        if filled:
            outputs, probabilities, truncated[filled.rows] = self._outputs(model, filled, advance, meanwhile)
            predictions, rows = outputs.logits.argmax(axis=1), np.arange(len(outputs))
            names[filled.rows] = np.array(self._record["classes"], dtype=object)[predictions]
            confidence[filled.rows] = probabilities[rows, predictions]
            place = model.numeric_backend[1]
            scores[filled.rows] = score_parts([(self._estimator, rows)], outputs, place, with_terms=False).scores
        accepted = (scores <= self._record["threshold"]) & (~truncated | self._record["accepts_truncated"])
        return pa.table(
            {
                "prediction": pa.array(names, pa.large_string()),
                "confidence": confidence,
                "uncertainty": scores,
                "decision": pa.array(np.where(accepted, "accept", "defer")),
                "truncated": truncated,
            }
        )

    def _outputs(
        self, model: ModelWork, filled: _Filled, advance: Advance, meanwhile: Callable[[], None]
    ) -> tuple[Outputs, np.ndarray, np.ndarray]:
        record, needs, head = self._record, self._estimator.needs, {}
        passes = model.settings.mc_passes * self._estimator.needs_samples
        advance = part_of(advance, 1 / (1 + passes))
        found = model.classifier.predict(filled.tokens, advance, safe_margin=record["safe_margin"], meanwhile=meanwhile)
        if "head_probabilities" in needs or record["probabilities"] == "tatu":
            head = model.head(found.embeddings).arrays
        samples = []
        for row, text in enumerate(filled.texts) if passes else ():
            samples.append(_sample(model, text, filled.pairs[row] if filled.pairs else None))
            advance(passes / len(filled.texts))
        if record["probabilities"] == "tatu":
            probabilities = head["tatu"]
        else:
            probabilities = softmax(found.logits.astype(np.float64) / record["temperature"])
        outputs = Outputs(
            found.logits, found.embeddings, np.stack(samples) if passes else None, scoring.own_variant(head)
        )
        decided = scoring.as_decided(outputs, model.classifier.rule, model.source.temperature)
        return decided, probabilities, found.truncated


def _sample(model: ModelWork, text: str, pair: str | None) -> np.ndarray:
    """Alone, and seeded by the text: beside other rows, its dropout masks would depend on them."""
    tokens, settings = model.classifier.tokenize([text], None if pair is None else [pair]), model.settings
    seed = int.from_bytes(hashlib.sha256(ascii((settings.seed, text, pair)).encode()).digest()[:8])
    return model.classifier.samples(tokens, passes=settings.mc_passes, seed=seed, rate=settings.mc_dropout)[0]
