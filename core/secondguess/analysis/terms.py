"""The words and two-word phrases of texts, and those that describe some of the texts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import regex
from scipy import sparse

from secondguess.words import LETTER, terms_in, words_of

MAX_TERMS = 30_000
ENGLISH = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by can can't could did
    didn't do does doesn't don't each even for from get got had has have he her here him his how i i'd i'll i'm i've
    if in into is isn't it it's its just like may me might more most much must my n't no not now of off on one only or
    other our out over please really s should so some still such t than that that's the their them then there these
    they this those to too up us very was we were what what's when where which while who why will with would you
    you're your
    """.split()  # noqa: SIM905
)
"""Function words. In other languages, being common is all that tells them."""
NEGATIONS = frozenset({"no", "not", "can't", "didn't", "doesn't", "don't", "isn't"})
"""The function words that change what a text says."""
ENGLISH_SHARE = 0.15
COMMON_SHARE = 0.15
LEAST_LIFT = 1.6
_MEANINGFUL = regex.compile(r"[\p{L}\p{So}]")
_SPACED = regex.compile(f"(?V1){LETTER}")


def whole_texts(rows: pd.DataFrame) -> list[str]:
    """Each row's text together with its pair."""
    return [f"{text}\n{pair}" if pair else text for text, pair in zip(rows["text"], rows["text_pair"], strict=True)]


def is_english(texts: Iterable[str]) -> bool:
    words = [word for text in texts for word in words_of(text[:300]) if word.isalpha()]
    return sum(word in ENGLISH for word in words if len(word) > 1) >= ENGLISH_SHARE * len(words) > 0


def spelled(term: str) -> str:
    """A term as it is written, with no space between Chinese or Japanese characters."""
    first, _, second = term.partition(" ")
    return term if not second or _SPACED.match(first[-1]) or _SPACED.match(second) else first + second


class Vocabulary:
    """The terms that come in at least two texts. A term is a word, or two with a space between them."""

    def __init__(self, terms: Iterable[str]) -> None:
        self.terms = np.array(list(terms), dtype=object)
        self._columns = {term: column for column, term in enumerate(self.terms)}

    @classmethod
    def learn(cls, texts: Sequence[str]) -> tuple["Vocabulary", sparse.csr_array]:
        """It, and the `presence` of its terms in these texts."""
        found = list(map(terms_in, texts))
        counts = Counter(term for terms in found for term in terms)
        vocabulary = cls(term for term, rows in counts.most_common(MAX_TERMS) if rows > 1)
        return vocabulary, vocabulary._matrix(found)

    def presence(self, texts: Iterable[str]) -> sparse.csr_array:
        """Shaped (texts, terms), with 1 where a text has a term."""
        return self._matrix(map(terms_in, texts))

    @cached_property
    def is_phrase(self) -> np.ndarray:
        return np.array([" " in term for term in self.terms], dtype=bool)

    def is_content(self, presence: sparse.csr_array) -> np.ndarray:
        """Which terms have no function word and no bare number or sign in them."""
        is_common = presence.sum(axis=0) > COMMON_SHARE * presence.shape[0]
        is_judged_by_list = len(ENGLISH.intersection(self.terms[:30])) >= 5
        empty = ENGLISH - NEGATIONS if is_judged_by_list else set(self.terms[is_common])
        parts = map(str.split, self.terms)
        return np.array(
            [not any(word in empty or not _MEANINGFUL.search(word) for word in words) for words in parts], dtype=bool
        )

    def _matrix(self, found: Iterable[list[str]]) -> sparse.csr_array:
        columns, ends, known = list[int](), [0], self._columns
        for terms in found:
            columns += [known[term] for term in terms if term in known]
            ends.append(len(columns))
        shape = len(ends) - 1, len(self.terms)
        return sparse.csr_array((np.ones(len(columns), np.float32), np.array(columns, np.int32), ends), shape=shape)


def describing_terms(
    vocabulary: Vocabulary,
    presence: sparse.csr_array,
    members: np.ndarray,
    most: int = 3,
    elsewhere: np.ndarray | None = None,
) -> list[str]:
    """Content terms that many members have and few others do. Each later one covers members that the earlier miss.

    `elsewhere` has the share of some further texts that have each term. They count among the others.
    """
    inside, totals, rows = presence[members], presence.sum(axis=0), presence.shape[0]
    if elsewhere is not None:
        totals, rows = totals + 2 * rows * elsewhere, 3 * rows
    counts = inside.sum(axis=0)
    precision, by_chance = counts / (totals + 2), inside.shape[0] / rows
    precision *= (counts >= 2) & (precision >= LEAST_LIFT * by_chance) & vocabulary.is_content(presence)
    # Of two terms that cover the same rows, a phrase says more.
    worth, weights, chosen = (
        np.sqrt(precision) * (1 + 0.1 * vocabulary.is_phrase),
        np.ones(inside.shape[0]),
        list[str](),
    )
    while len(chosen) < most and (gains := worth * (weights @ inside)).any():
        best = int(gains.argmax())
        chosen.append(spelled(vocabulary.terms[best]))
        weights *= 1 - 0.8 * inside[:, [best]].toarray().ravel()
        stems = {word[:5] for word in vocabulary.terms[best].split()}
        for column in np.flatnonzero(worth):
            worth[column] *= not stems & {word[:5] for word in vocabulary.terms[column].split()}
    return chosen
