"""A text with a score for each of its words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secondguess.metrics.faithfulness import map_entropy


class Word(NamedTuple):
    """`text` lies from `start` to `end` in the first text if `part` is 0, and in its pair if `part` is 1."""

    text: str
    score: float
    part: int
    start: int
    end: int


@dataclass(frozen=True, eq=False, repr=False)
class SaliencyMap:
    """The words that the model read, in order. A higher score speaks more for the class that is explained."""

    texts: tuple[str, ...]
    """The text, and its pair if it has one."""
    spans: np.ndarray
    """Each word's part, start and end."""
    scores: np.ndarray

    @property
    def words(self) -> list[Word]:
        return [
            Word(self.texts[part][start:end], score, part, start, end)
            for (part, start, end), score in zip(self.spans.tolist(), self.scores.tolist(), strict=True)
        ]

    @property
    def entropy(self) -> float:
        """From 0, where one word has it all, to 1, where all have the same."""
        return map_entropy(self.scores)

    def top(self, count: int = 5) -> list[Word]:
        return sorted(self.words, key=lambda word: -word.score)[:count]

    def pieces(self, part: int = 0) -> list[tuple[str, float | None]]:
        """One text cut into pieces that join up to it exactly. Spaces, and what was not read, have no score."""
        text, position = self.texts[part], 0
        pieces: list[tuple[str, float | None]] = []
        for word in self.words:
            if word.part == part:
                pieces += [(text[position : word.start], None), (word.text, word.score)]
                position = word.end
        return [piece for piece in (*pieces, (text[position:], None)) if piece[0]]

    def __repr__(self) -> str:
        top = ", ".join(f"{word.text!r}: {word.score:.2f}" for word in self.top(3))
        return f"SaliencyMap({top}{', ...' * (len(self.scores) > 3)})"
