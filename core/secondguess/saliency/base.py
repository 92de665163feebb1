"""What every saliency method takes and gives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance, part_of
from secondguess.saliency.maps import SaliencyMap

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier

TOKENS_PER_CHUNK = 2_000_000


class Method:
    key: ClassVar[str]

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def score(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance | None = None
    ) -> list[np.ndarray]:
        """For each distinct text of `tokens`, which has words, a score for each word as evidence for its target."""
        raise NotImplementedError


def as_maps(texts: list[str], pairs: list[str] | None, tokens: Tokens, scores: list[np.ndarray]) -> list[SaliencyMap]:
    """A map for each row, from the scores of each distinct text."""
    assert tokens.words is not None
    rows = zip(texts) if pairs is None else zip(texts, pairs, strict=True)
    return [
        SaliencyMap(row, tokens.words.spans[text], scores[text])
        for row, text in zip(rows, tokens.distinct_of_row.tolist(), strict=True)
    ]


def logits_without(
    classifier: Classifier, tokens: Tokens, deletions: list[list[np.ndarray]], advance: Advance | None = None
) -> list[np.ndarray]:
    """For each distinct text, the logits after each of its `deletions` of words."""
    variants = [(text, words) for text, sets in enumerate(deletions) for words in sets]
    sizes = tokens.sizes[[text for text, _ in variants]]
    logits = [np.empty((0, len(classifier.classes)), dtype=np.float32)]
    for chunk in _chunks(sizes):
        shortened = tokens.without(variants[chunk], filler=classifier.filler)
        logits.append(classifier.logits(shortened, advance and part_of(advance, sizes[chunk].sum() / sizes.sum())))
    return np.split(np.concatenate(logits), np.cumsum([len(sets) for sets in deletions])[:-1])


def _chunks(sizes: Iterable[int]) -> Iterator[slice]:
    """A long text has as many variants as words, which together would not fit in memory."""
    start = end = held = 0
    for end, size in enumerate(sizes, start=1):
        held += size
        if held >= TOKENS_PER_CHUNK:
            yield slice(start, end)
            start, held = end, 0
    if start < end:
        yield slice(start, end)
