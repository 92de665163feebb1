"""Saliency from deleting one word at a time."""

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.saliency_map import Attribution
from secondguess.progress import Advance
from secondguess.saliency.methods.base import SaliencyMethod
from secondguess.saliency.variants import NOTHING, logits_without

MAX_DELETIONS = 512


class Occlusion(SaliencyMethod):
    """A text of more words than `MAX_DELETIONS` loses a run of neighbours at a time, which share the fall."""

    key = "occlusion"
    name = "Occlusion"
    description = "The fall in the class's probability when that word alone is deleted."
    colour = "#009E73"
    unit = "probability"

    @classmethod
    def most_variants(cls, words: int) -> int:
        return min(words, MAX_DELETIONS) + 1

    def attribute_all(self, batch: Batch, targets: np.ndarray, advance: Advance) -> list[Attribution]:
        runs = [_runs(len(spans)) for spans in batch.spans]
        logits = logits_without(batch, [[NOTHING, *of_text] for of_text in runs], advance)
        found = []
        for of_text, variants, target in zip(runs, logits, targets, strict=True):
            doubt = batch.doubt(variants, target)
            sizes = np.array([len(run) for run in of_text], dtype=np.int64)
            found.append(Attribution(np.repeat((doubt[1:] - doubt[0]) / sizes, sizes), grouped=bool((sizes > 1).any())))
        return found


def _runs(words: int) -> list[np.ndarray]:
    return np.array_split(np.arange(words), min(words, MAX_DELETIONS)) if words else []
