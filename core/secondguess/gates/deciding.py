"""A gate's work on a chunk of texts: their predictions, confidences, uncertainties and decisions."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from secondguess.estimators import Estimator
from secondguess.gates.folder import GateRecord
from secondguess.inference.chunks import Chunk
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.models.batch import Batch
from secondguess.progress import Advance

Filled = tuple[list[int], Batch] | None
"""The rows of a chunk that are not empty, if there are any, and their texts."""


class Deciding:
    def __init__(self, record: GateRecord, estimator: Estimator) -> None:
        self._record, self._estimator = record, estimator

    def prepare(self, runner: Runner, chunk: Chunk) -> Filled:
        texts, pairs = chunk.texts, chunk.pairs
        rows = [row for row, text in enumerate(texts) if text.strip() and (pairs is None or pairs[row].strip())]
        if not rows:
            return None
        return rows, runner.model.encode([texts[row] for row in rows], pairs and [pairs[row] for row in rows])

    def answer(
        self, runner: Runner, chunk: Chunk, filled: Filled, advance: Advance, meanwhile: Callable[[], None]
    ) -> pa.Table:
        """A line for each text, with the fields of a `Decision`."""
        size, record = len(chunk.texts), self._record
        names, confidence, scores = np.full(size, None), np.full(size, np.nan), np.full(size, np.nan)
        truncated = np.zeros(size, dtype=bool)
        if filled:
            rows, batch = filled
            found = self._scorer(runner).answer(batch, advance, with_terms=False, meanwhile=meanwhile)
            names[rows] = np.array(record.classes, dtype=object)[found.predictions]
            confidence[rows] = found.probabilities[np.arange(len(rows)), found.predictions]
            scores[rows], truncated[rows] = found.uncertainties[self._estimator.key].scores, found.truncated
        accepted = (scores <= record.threshold) & (~truncated | record.accepts_truncated)
        return pa.table(
            {
                "prediction": pa.array(names, pa.large_string()),
                "confidence": confidence,
                "uncertainty": scores,
                "decision": pa.array(np.where(accepted, "accept", "defer")),
                "truncated": truncated,
            }
        )

    def _scorer(self, runner: Runner) -> Scorer:
        record = self._record
        needs_head = "head_probabilities" in self._estimator.needs or record.probabilities == "tatu"
        return Scorer(
            runner,
            [self._estimator],
            runner.head_temperatures if needs_head else {},
            variant=record.probabilities,
            temperature=record.temperature,
            safe_margin=record.safe_margin,
        )
