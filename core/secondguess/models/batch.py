"""Texts that have been made ready for one model. Everything that runs a model many times works on these."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from secondguess.arrays import sigmoid, softmax, to_numpy
from secondguess.errors import UserError
from secondguess.estimators import Outputs
from secondguess.models.word_head import WordFeatures
from secondguess.progress import Advance
from secondguess.words import word_spans

Texts = tuple[str, ...]
"""A text, with its pair if it has one."""
Variant = tuple[int, np.ndarray]
"""One of a batch's distinct texts, and the positions of the words that it is to lose."""
Meanwhile = Callable[[], None] | None
"""Work for the CPU while a GPU finishes the batches that it has been given."""
LOG_OF_NOTHING = np.log(np.float32(1e-38))
"""It stands in for the logarithm of a probability of 0."""


class Prediction(NamedTuple):
    """The first three have a line for each row."""

    logits: np.ndarray
    embeddings: np.ndarray | None
    truncated: np.ndarray
    rechecked: int = 0
    """How many distinct texts were done again in fp32."""
    attention: list[np.ndarray] | None = None
    """For each distinct text, each word's share of the last layer's attention, or of a `word_head`'s map."""
    heads: list[np.ndarray] | None = None
    """For each distinct text, each head's own weight on each word."""
    safe_margin: float | None = None
    """Below this gap between the top two logits, bf16 might have changed the prediction."""


class Batch(ABC):
    """Equal rows are kept once: `distinct_of_row` leads from the rows to the distinct texts, which `len` counts."""

    distinct_of_row: np.ndarray
    multi_label = False
    sampled_in_int8 = False
    """Of the last `samples`."""

    def __init__(self, texts: list[str], pairs: list[str] | None) -> None:
        self.rows: list[Texts] = list(zip(texts) if pairs is None else zip(texts, pairs, strict=True))

    def __len__(self) -> int:
        return len(self.first_rows)

    @cached_property
    def first_rows(self) -> np.ndarray:
        """For each distinct text, the first row that has it."""
        return np.unique(self.distinct_of_row, return_index=True)[1]

    @property
    @abstractmethod
    def spans(self) -> list[np.ndarray]:
        """For each distinct text, a line for each word that the model reads: its part, its start and its end."""

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """The work that each distinct text takes, in tokens."""

    def words(self, text: int) -> list[str]:
        """The words that the model reads of one distinct text."""
        parts = self.rows[self.first_rows[text]]
        return [parts[part][start:end] for part, start, end in self.spans[text].tolist()]

    def checksum(self, text: int) -> int:
        """A number that depends only on what the model reads of the text."""
        return zlib.crc32(ascii(self.words(text)).encode())

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """A softmax, or for a multi-label model each label's sigmoid."""
        return sigmoid(logits) if self.multi_label else softmax(logits)

    def doubt(self, logits: np.ndarray, target: int) -> np.ndarray:
        """1 less the target's probability, which keeps its precision where that is all but 1."""
        if self.multi_label:
            return sigmoid(-logits[:, target])
        return np.delete(softmax(logits), target, axis=1).sum(axis=1)

    @abstractmethod
    def predict(self, advance: Advance | None = None, **options: Any) -> Prediction:
        """One pass. The `options` are `attention`, `heads` and `word_head`, which need capabilities, and hints."""

    @abstractmethod
    def logits_without(
        self, variants: list[Variant], advance: Advance | None = None, *, mask: bool = False, rough: bool = False
    ) -> np.ndarray:
        """The logits of each variant. With `mask`, a model that has a mask token reads that in each word's place.

        With `rough`, the variants are all of one text, and a model may trade a little precision for speed.
        """

    def samples(
        self, *, passes: int, seed: int, rate: float | None, advance: Advance | None = None, meanwhile: Meanwhile = None
    ) -> np.ndarray:
        """Logits with dropout on, shaped (rows, passes, classes). It needs the capability `dropout`."""
        raise NotImplementedError

    def word_features(self, advance: Advance | None = None) -> list[WordFeatures]:
        """What a word head reads of each distinct text. It needs the capability `states`."""
        raise NotImplementedError

    def embedding_path(self, text: int, *, in_attention: bool = False) -> AbstractContextManager[Any]:
        """The log-odds as a differentiable function of each word's presence. It needs the capability `gradients`."""
        raise NotImplementedError


class TextBatch(Batch):
    """For a model that can only predict. A word is deleted from the text itself."""

    def __init__(
        self,
        predict: Callable[[list[str], list[str] | None], Outputs],
        texts: list[str],
        pairs: list[str] | None,
        *,
        multi_label: bool,
        at_once: int,
        cut: Callable[[list[str]], Sequence[bool]] | None = None,
    ) -> None:
        """`cut` says which texts the model reads only a part of."""
        super().__init__(texts, pairs)
        self.multi_label, self._at_once, self._cut = multi_label, at_once, cut
        numbers = {row: number for number, row in enumerate(dict.fromkeys(self.rows))}
        self._predict, self._distinct = predict, list(numbers)
        self.distinct_of_row = np.array([numbers[row] for row in self.rows], dtype=np.int64)

    @cached_property
    def spans(self) -> list[np.ndarray]:
        found = ([(part, *span) for part, one in enumerate(row) for span in word_spans(one)] for row in self._distinct)
        return [np.array(spans, dtype=np.int32).reshape(-1, 3) for spans in found]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(spans) + 1 for spans in self.spans])

    def predict(self, advance: Advance | None = None, **options: Any) -> Prediction:
        found = self._outputs(self._distinct, advance).take(self.distinct_of_row)
        cut = self._cut([row[0] for row in self._distinct]) if self._cut else [False] * len(self)
        return Prediction(found.logits, found.embeddings, np.array(cut, dtype=bool)[self.distinct_of_row])

    def logits_without(
        self, variants: list[Variant], advance: Advance | None = None, *, mask: bool = False, rough: bool = False
    ) -> np.ndarray:
        return self._outputs([self._without(text, deleted) for text, deleted in variants], advance).logits

    def _without(self, text: int, deleted: np.ndarray) -> Texts:
        parts = list(self._distinct[text])
        for part, start, end in self.spans[text][np.unique(deleted)[::-1]].tolist():
            parts[part] = parts[part][:start] + parts[part][end:].removeprefix(" ")
        return tuple(parts)

    def _outputs(self, rows: list[Texts], advance: Advance | None) -> Outputs:
        pieces = []
        for start in range(0, len(rows), self._at_once):
            pieces.append(piece := self._piece(rows[start : start + self._at_once]))
            if advance:
                advance(len(piece) / len(rows))
        embeddings = [piece.embeddings for piece in pieces if piece.embeddings is not None]
        return Outputs(
            np.concatenate([piece.logits for piece in pieces]), np.concatenate(embeddings) if embeddings else None
        )

    def _piece(self, rows: list[Texts]) -> Outputs:
        texts, *pairs = map(list, zip(*rows, strict=True))
        found = self._predict(texts, pairs[0] if pairs else None).apply(
            lambda array: to_numpy(array).astype(np.float32)
        )
        if np.isnan(found.logits).any() or not np.isfinite(found.logits.max(axis=1)).all():
            raise UserError("The model gives NaN or infinity as a logit.")
        if found.embeddings is not None and not np.isfinite(found.embeddings).all():
            raise UserError("The model gives NaN or infinity in an embedding.")
        return replace(found, logits=np.where(np.isneginf(found.logits), LOG_OF_NOTHING, found.logits))
