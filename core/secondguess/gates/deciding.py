"""A gate's work on a chunk of texts: their predictions, uncertainties and decisions, each with its reason."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from secondguess.estimators import Estimator
from secondguess.gates.familiarity import Guard
from secondguess.gates.folder import GateRecord
from secondguess.gates.reasons import REASONS
from secondguess.gates.shortlists import listed_classes, shortlists_as_text
from secondguess.inference.chunk_passes import words_driving
from secondguess.inference.chunks import Chunk
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.models.batch import Batch, Meanwhile
from secondguess.models.sentences import Sentences
from secondguess.models.word_head import WordHead
from secondguess.progress import Advance

Filled = tuple[list[int], Batch] | None
"""The rows of a chunk that are not empty, if there are any, and their texts."""

MEASURES = {"position": pa.int64(), "novelty": pa.float64(), "topic": pa.int64(), "unfamiliar": pa.bool_()}
"""What is watched of each row, and is no part of its decision."""


class Decision(NamedTuple):
    """What a gate says of one text. An empty text is deferred, and has no prediction.

    Examples
    --------
    >>> Decision("spam", 0.99, 0.01, "accept", truncated=False).accepted
    True
    """

    prediction: str | list[str] | None
    """A multi-label model's is a list."""
    confidence: float | None
    """The calibrated probability of the prediction."""
    uncertainty: float | None
    decision: str
    """`accept` or `defer`."""
    truncated: bool
    """Whether the text was too long for the model to read all of it."""
    reason: str | None = None
    """Why it is deferred: `empty`, `too_long`, `no_class`, `unfamiliar_language`, `unfamiliar_topic` or `uncertain`."""
    shortlist: list[str] | None = None
    """If it is deferred, the classes to choose among, likeliest first."""
    driving_words: list[str] | None = None
    """Up to three words that drive the prediction, strongest first, if the gate has a distilled head."""

    @property
    def accepted(self) -> bool:
        return self.decision == "accept"


class Deciding:
    def __init__(
        self,
        record: GateRecord,
        estimator: Estimator,
        guard: Guard | None,
        encoder: Sentences | None,
        head: WordHead | None,
    ) -> None:
        self._record, self._estimator, self._guard, self._encoder = record, estimator, guard, encoder
        self._head = head
        self.columns = [name for name in Decision._fields if head or name != "driving_words"]
        """Those of a scored file."""

    def prepare(self, runner: Runner, chunk: Chunk) -> Filled:
        texts, pairs = chunk.texts, chunk.pairs
        rows = [row for row, text in enumerate(texts) if text.strip() and (pairs is None or pairs[row].strip())]
        if not rows:
            return None
        texts, pairs = [texts[row] for row in rows], pairs and [pairs[row] for row in rows]
        return rows, runner.model.encode(texts, pairs, words=self._head is not None)

    def answer(
        self, runner: Runner, chunk: Chunk, filled: Filled, advance: Advance, meanwhile: Callable[[], None]
    ) -> pa.Table:
        """A line for each text, with the fields of a `Decision` and the `MEASURES`. A list is JSON text."""
        size, record, words = len(chunk.texts), self._record, pa.large_string()
        kinds = dict.fromkeys(Decision._fields, words)
        kinds |= {"confidence": pa.float64(), "uncertainty": pa.float64(), "truncated": pa.bool_()}
        columns = {name: np.full(size, None) for name in kinds | MEASURES}
        columns["decision"][:], columns["truncated"][:], columns["reason"][:] = "defer", False, "empty"
        if filled:
            places = np.array(filled[0])
            rows, probabilities = self.judge(runner, filled[1], advance, meanwhile, self._head)
            predictions, deferred = rows["prediction"].to_numpy(), ~rows["accepted"].to_numpy()
            task = record.task
            rows = rows.assign(
                position=task.first_classes(predictions),
                uncertainty=rows["score"],
                decision=np.where(deferred, "defer", "accept"),
            )
            for name, values in rows.assign(prediction=task.names(predictions)).items():
                if name in columns:
                    columns[name][places] = values.tolist()
            if record.shortlist_floors:
                listed = listed_classes(
                    probabilities[deferred], predictions[deferred], np.array(record.shortlist_floors), task
                )
                columns["shortlist"][places[deferred]] = shortlists_as_text(
                    probabilities[deferred], listed, record.classes
                )
        return pa.table({name: pa.array(columns[name], kind) for name, kind in (kinds | MEASURES).items()})

    def judge(
        self, runner: Runner, batch: Batch, advance: Advance, meanwhile: Meanwhile = None, head: WordHead | None = None
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows as `watched` gives them, with whether each is `truncated`, and their calibrated probabilities."""
        record, scorer = self._record, self._scorer(runner)
        found = scorer.answer(batch, advance, word_head=head, with_terms=False, meanwhile=meanwhile)
        scores, size = found.uncertainties[self._estimator.key].scores, len(found.logits)
        novelty, is_misspelled, topics = np.zeros(size), np.zeros(size, dtype=bool), np.zeros(size, dtype=np.int16)
        if self._guard:
            (novelty, is_misspelled), topics = self._guard.detector(found.outputs), self._guard.topics(found.outputs)
        unfamiliar = novelty > (np.inf if record.novelty_limit is None else record.novelty_limit)
        causes = [found.truncated & (not record.accepts_truncated), runner.task.unanswered(found.predictions)]
        causes += [unfamiliar & is_misspelled, unfamiliar]
        reasons = np.select([*causes, scores > record.threshold], list(range(1, len(REASONS))), len(REASONS))
        rows = {
            "prediction": found.predictions,
            "confidence": runner.task.probability_of(found.probabilities, found.predictions),
            "score": scores,
            "novelty": novelty,
            "topic": topics,
            "unfamiliar": unfamiliar,
            "accepted": reasons == len(REASONS),
            "reason": pd.Series(np.array([*REASONS, None], dtype=object)[reasons], dtype=object),
            "truncated": found.truncated,
        }
        if found.attention:
            driving = words_driving(batch, found.attention)
            rows["driving_words"] = [json.dumps(words, ensure_ascii=False) for words in driving]
        return pd.DataFrame(rows), found.probabilities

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
            encoder=self._encoder,
        )


def watched(answers: pd.DataFrame) -> pd.DataFrame:
    """Those of a chunk's answers that are not empty, in the terms of a `Reference` and an `ErrorModel`."""
    rows = answers[answers["reason"] != "empty"]
    return rows[["confidence", "novelty", "reason"]].assign(
        prediction=rows["position"].astype(int),
        score=rows["uncertainty"],
        topic=rows["topic"].astype(int),
        unfamiliar=rows["unfamiliar"].astype(bool),
        accepted=rows["decision"] == "accept",
    )
