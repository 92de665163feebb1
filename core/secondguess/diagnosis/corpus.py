"""Rows together with their terms and their places in the space of texts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from secondguess.analysis.terms import Vocabulary, whole_texts
from secondguess.arrays import take_rows
from secondguess.diagnosis.space import TextSpace

CHUNK_ROWS = 10_000
SAMPLE_CHARACTERS, FEWEST_ROWS = 4_000_000, 500


class Corpus:
    """`rows` has `text`, `text_pair` and `label`. What is worked out from them is kept, so take a few of many."""

    def __init__(self, rows: pd.DataFrame, space: TextSpace, embeddings: np.ndarray | None) -> None:
        self.rows, self.space, self._embeddings = rows, space, embeddings
        self.labels: np.ndarray = rows["label"].to_numpy()

    @classmethod
    def learn(
        cls, rows: pd.DataFrame, embeddings: np.ndarray | None, embedding_share: float, others: pd.DataFrame
    ) -> tuple["Corpus", sparse.csr_array]:
        """In a space that is made from these rows, and from the words of `others`, whose terms it also gives."""
        vocabulary, presence = Vocabulary.learn(whole_texts(rows) + whole_texts(others))
        corpus = cls(rows, TextSpace.learn(vocabulary, presence, embeddings, embedding_share), embeddings)
        corpus.presence = presence[: len(rows)]
        return corpus, presence[len(rows) :]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def texts(self) -> list[str]:
        return whole_texts(self.rows)

    @cached_property
    def presence(self) -> sparse.csr_array:
        return self.space.vocabulary.presence(self.texts)

    @property
    def driving(self) -> sparse.csr_array | None:
        """Shaped as `presence`, with 1 where a word drives the row's prediction. It takes the run's distilled maps."""
        return self.space.vocabulary.presence(self.rows["driving"]) if "driving" in self.rows else None

    @cached_property
    def points(self) -> np.ndarray:
        return self.space.place(self.presence, self._embeddings)

    def take(self, positions: np.ndarray) -> "Corpus":
        embeddings = None if self._embeddings is None else take_rows(self._embeddings, positions)
        part = Corpus(self.rows.iloc[positions], self.space, embeddings)
        vars(part).update({name: vars(self)[name][positions] for name in ("presence", "points") if name in vars(self)})
        return part

    def by_words(self) -> "Corpus":
        """The same rows, placed by their words alone."""
        space = replace(self.space, embedding_centre=self.space.embedding_centre[:0], embedding_share=0.0)
        plain = Corpus(self.rows, space, None)
        vars(plain).update({name: value for name, value in vars(self).items() if name == "presence"})
        return plain

    def chunks(self, positions: np.ndarray | None = None) -> Iterator["Corpus"]:
        """All the rows or those at the positions, in order."""
        if positions is None and len(self) <= CHUNK_ROWS:
            return iter([self])
        positions = np.arange(len(self)) if positions is None else positions
        return map(self.take, np.array_split(positions, len(positions) // CHUNK_ROWS + 1))


def sample_of(rows: pd.DataFrame, positions: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most so many of the positions, in order, and fewer where the texts are long."""
    drawn = np.random.default_rng(seed).permutation(positions)[:most]
    characters = sum(rows[name].iloc[drawn].str.len().to_numpy() for name in ("text", "text_pair"))
    return np.sort(drawn[: max(int(np.searchsorted(np.cumsum(characters), SAMPLE_CHARACTERS)), FEWEST_ROWS)])
