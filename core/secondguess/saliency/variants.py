"""Running a model on texts with some of their words gone."""

from collections.abc import Iterable, Iterator

import numpy as np

from secondguess.models.batch import Batch
from secondguess.progress import Advance, part_of

TOKENS_PER_CHUNK = 2_000_000
NOTHING = np.empty(0, dtype=np.int64)


def logits_without(batch: Batch, deletions: list[list[np.ndarray]], advance: Advance | None = None) -> list[np.ndarray]:
    """For each distinct text, the logits after each of its `deletions` of words."""
    variants = [(text, words) for text, sets in enumerate(deletions) for words in sets]
    sizes = batch.sizes[[text for text, _ in variants]]
    logits = []
    for chunk in _chunks(sizes):
        logits.append(
            batch.logits_without(variants[chunk], advance and part_of(advance, sizes[chunk].sum() / sizes.sum()))
        )
    return np.split(np.concatenate(logits), np.cumsum([len(sets) for sets in deletions])[:-1])


def _chunks(sizes: Iterable[int]) -> Iterator[slice]:
    """A long text has hundreds of variants, which together would not fit in memory."""
    start = end = held = 0
    for end, size in enumerate(sizes, start=1):
        held += size
        if held >= TOKENS_PER_CHUNK:
            yield slice(start, end)
            start, held = end, 0
    if start < end:
        yield slice(start, end)
