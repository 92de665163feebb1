"""Measuring a map by deleting the words that it points at, or all the others."""

from typing import NamedTuple

import numpy as np

from secondguess.metrics import faithfulness
from secondguess.models.batch import Batch
from secondguess.progress import Advance
from secondguess.saliency.variants import NOTHING, logits_without

CURVE_VARIANTS = len(faithfulness.DELETION_PERCENTS) + len(faithfulness.TOP_PERCENTS)
"""The texts that the model reads to measure one map."""


class Curves(NamedTuple):
    """The probability of the class that a map explains."""

    deleted: list[float]
    """Once each of the `DELETION_PERCENTS` of the top words is gone. It starts with the whole text."""
    kept: list[float]
    """From each of the `TOP_PERCENTS` of the top words alone."""

    @property
    def comprehensiveness(self) -> float:
        steps = [self.deleted[faithfulness.DELETION_PERCENTS.index(percent)] for percent in faithfulness.TOP_PERCENTS]
        return float(faithfulness.comprehensiveness(self.deleted[:1], [steps])[0])

    @property
    def sufficiency(self) -> float:
        return float(faithfulness.sufficiency(self.deleted[:1], [self.kept])[0])


def comprehensiveness(
    batch: Batch,
    scores: list[np.ndarray],
    targets: np.ndarray,
    advance: Advance | None = None,
) -> np.ndarray:
    """For each distinct text, the mean fall in its target's probability as its top words are deleted."""
    deletions = [[NOTHING, *faithfulness.top_words(words)] for words in scores]
    probabilities = batch.probabilities(np.stack(logits_without(batch, deletions, advance)))
    of_target = probabilities[np.arange(len(targets)), :, targets]
    return faithfulness.comprehensiveness(of_target[:, 0], of_target[:, 1:])


def curves(batch: Batch, maps: list[np.ndarray], target: int, advance: Advance | None = None) -> list[Curves]:
    """For several maps of the one text in the batch. They share a pass, and so every variant that they agree on."""
    deletions = []
    for scores in maps:
        deletions += [NOTHING, *faithfulness.top_words(scores, percents=faithfulness.DELETION_PERCENTS[1:])]
        deletions += [np.delete(np.arange(len(scores)), top) for top in faithfulness.top_words(scores)]
    (logits,) = logits_without(batch, [deletions], advance)
    steps = len(faithfulness.DELETION_PERCENTS)
    return [
        Curves(line[:steps], line[steps:])
        for line in batch.probabilities(logits)[:, target].reshape(len(maps), -1).tolist()
    ]
