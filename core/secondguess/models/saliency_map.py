"""A text with a score for each of its words."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from unicodedata import category

import numpy as np
import pandas as pd

from secondguess.metrics.faithfulness import map_entropy
from secondguess.plugins import lazy_attribute

LARGE_GAP = 0.05
"""Of the change that the scores should add up to, as Sundararajan et al. advise."""
NEGLIGIBLE_GAP = 0.02
LEADING_WORDS = 3
WORD_SEPARATOR = ", "
"""Between a row's driving words, where they are stored as one text."""


class Attribution(NamedTuple):
    """What a method finds for one text. `SaliencyMap` has these fields too, and says what they are."""

    scores: np.ndarray
    base_value: float | None = None
    output: float | None = None
    grouped: bool = False
    heads: np.ndarray | None = None


class Word(NamedTuple):
    """`text` lies from `start` to `end` in the first text if `part` is 0, and in its pair if `part` is 1."""

    text: str
    score: float
    part: int
    start: int
    end: int


@dataclass(frozen=True, eq=False, repr=False)
class SaliencyMap:
    """The words that the model read, in order. A higher score speaks more for the class that is explained.

    Attributes
    ----------
    words : list of Word
        Each word with its score and its place in the text.
    scores : array
        The scores alone.

    Examples
    --------
    >>> found = SaliencyMap(("so good",), np.array([[0, 0, 2], [0, 3, 7]]), np.array([0.1, 0.9]))
    >>> found.top(1)[0].text
    'good'
    """

    texts: tuple[str, ...]
    """The text, and its pair if it has one."""
    spans: np.ndarray
    """Each word's part, start and end."""
    scores: np.ndarray
    base_value: float | None = None
    """What the model gives with no word present, where the scores should add up to `output` less this."""
    output: float | None = None
    grouped: bool = False
    """Whether the bound on the work left some neighbouring words with one score to share."""
    heads: np.ndarray | None = None
    """For attention, each head's weight on each word. What a line lacks of 1 went to special tokens."""

    @property
    def gap(self) -> float | None:
        """The completeness gap: the scores' sum less what it should be, for a method that promises a sum."""
        return completeness_gap(self)

    @property
    def is_incomplete(self) -> bool:
        return has_large_gap(self)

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
        """The words with the highest scores, highest first."""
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

    def to_frame(self) -> pd.DataFrame:
        """A line for each of the `words`."""
        return pd.DataFrame(self.words, columns=Word._fields)

    def _repr_html_(self) -> str:
        # Drawing lies in a higher layer than this value, which every layer passes around.
        return lazy_attribute({"shaded_text": "reporting.notebook"}, __name__, "shaded_text")(self)

    def __repr__(self) -> str:
        top = ", ".join(f"{word.text!r}: {word.score:.2f}" for word in self.top(3))
        return f"SaliencyMap({top}{', ...' if len(self.scores) > 3 else ''})"


def leading_words(saliency: SaliencyMap) -> list[str]:
    """Of the few highest scores, those that speak for the class and are no signs: in lower case, and each once."""
    order = np.argsort(-saliency.scores, kind="stable")[:LEADING_WORDS]
    spans = saliency.spans[order[saliency.scores[order] > 0]].tolist()
    words = (saliency.texts[part][start:end].lower() for part, start, end in spans)
    return list(dict.fromkeys(word for word in words if not all(category(c)[0] == "P" for c in word)))


def driving_words(shares: SaliencyMap) -> list[str]:
    """The `leading_words` of a map of shares, less those that have under an even share."""
    is_above = shares.scores * len(shares.scores) >= shares.scores.sum()
    return leading_words(replace(shares, scores=shares.scores * is_above))


def completeness_gap(found: Attribution | SaliencyMap) -> float | None:
    if found.output is None or found.base_value is None:
        return None
    return float(found.scores.sum()) - (found.output - found.base_value)


def has_large_gap(found: Attribution | SaliencyMap) -> bool:
    change = (found.output or 0.0) - (found.base_value or 0.0)
    return abs(completeness_gap(found) or 0.0) > max(LARGE_GAP * abs(change), NEGLIGIBLE_GAP)
