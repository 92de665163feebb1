"""The fewest words whose deletion changes a prediction."""

from typing import NamedTuple

import numpy as np

from secondguess.models.batch import Batch, Texts
from secondguess.models.predictor import Predictor
from secondguess.phrasing import count, listing
from secondguess.progress import Advance, part_of
from secondguess.saliency.explanation import encode_text
from secondguess.saliency.methods.base import SaliencyMethod
from secondguess.saliency.methods.occlusion import Occlusion
from secondguess.saliency.methods.soft_deletion import SoftDeletion
from secondguess.task import Task

CANDIDATES, BEAM, DEPTH = 24, 3, 4
"""Of so many top words, each is added to the few most promising deletions, up to that size."""
MOST_WORDS = 40
"""A larger deletion explains nothing."""
SHORT_TEXT = 64


class Flip(NamedTuple):
    """The smallest deletion that was found to change a prediction. The search is bounded, so a smaller may exist.

    Attributes
    ----------
    texts : tuple of str
        The text, and its pair if it has one.
    spans : list of [part, start, end]
        Where the deleted words lie. It is empty if no deletion was found.
    prediction : str or None
        What the model predicts without them.

    Examples
    --------
    >>> Flip(("not bad",), [[0, 4, 7]], "positive").words
    ['bad']
    """

    texts: Texts
    spans: list[list[int]]
    prediction: str | None

    @property
    def words(self) -> list[str]:
        """The deleted words, in the text's order."""
        return [self.texts[part][start:end] for part, start, end in self.spans]

    def sentence(self, label: str) -> str:
        if not self.spans:
            return "No deletion of words was found that changes the prediction."
        words = (
            f"{count(len(self.spans), 'word')}, {listing(self.words, 8)}," if self.spans[1:] else listing(self.words)
        )
        outcome = ", which is its label" if self.prediction == label else ""
        return f"Deleting {words} turns the prediction into {listing([self.prediction])}{outcome}."


def find_flip(model: Predictor, task: Task, texts: Texts, target: int, advance: Advance) -> Flip:
    """One that takes the class `target` out of the prediction, or with several labels brings a missing one in."""
    search = _Search(batch := encode_text(model, texts), task, target)
    if (words := len(batch.spans[0])) < 2:
        return Flip(texts, [], None)
    is_quicker = words > SHORT_TEXT and not (model.why_not("gradients") or model.why_not("attention"))
    order = search.ranked(SoftDeletion() if is_quicker else Occlusion(), part_of(advance, 0.3))[: words - 1]
    found = search.by_beam(order[:CANDIDATES], part_of(advance, 0.5)) or search.by_rank(order[:MOST_WORDS])
    found = sorted(search.pruned(found))
    advance(0.2)
    return Flip(texts, batch.spans[0][found].tolist(), task.name(search.outcomes([found])[0][0]) if found else None)


class _Search:
    def __init__(self, batch: Batch, task: Task, target: int) -> None:
        self._batch, self._task, self._target = batch, task, target
        self._has_target = bool(task.has(self.outcomes([[]])[0], target)[0])
        self._sign = 1 if self._has_target else -1

    def outcomes(self, deletions: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """The prediction after each, and 1 less the target's probability."""
        logits = self._batch.logits_without([(0, np.array(sorted(words), dtype=np.int64)) for words in deletions])
        return self._task.predict(logits), self._batch.doubt(logits, self._target)

    def ranked(self, method: SaliencyMethod, advance: Advance) -> list[int]:
        (found,) = method.attribute_all(self._batch, np.array([self._target]), advance)
        return np.argsort(-self._sign * found.scores, kind="stable").tolist()

    def by_beam(self, candidates: list[int], advance: Advance) -> list[int]:
        beam: list[list[int]] = [[]]
        for _ in range(min(DEPTH, len(candidates))):
            grown = {frozenset([*words, word]) for words in beam for word in candidates if word not in words}
            deletions = sorted(map(sorted, grown))
            flips, progress = self._tried(deletions)
            if flips.any():
                return deletions[int(np.where(flips, progress, -np.inf).argmax())]
            beam = [deletions[place] for place in np.argsort(-progress, kind="stable")[:BEAM]]
            advance(1 / DEPTH)
        return []

    def by_rank(self, order: list[int]) -> list[int]:
        deletions = [order[:size] for size in range(DEPTH + 1, len(order) + 1)]
        return deletions[int(flips.argmax())] if deletions and (flips := self._tried(deletions)[0]).any() else []

    def pruned(self, words: list[int]) -> list[int]:
        """Words are put back for as long as the prediction stays changed."""
        while len(words) > 1:
            smaller = [[word for word in words if word != spared] for spared in words]
            flips, progress = self._tried(smaller)
            if not flips.any():
                break
            words = smaller[int(np.where(flips, progress, -np.inf).argmax())]
        return words

    def _tried(self, deletions: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """Whether each changes the prediction, and how far it goes that way."""
        predictions, doubt = self.outcomes(deletions)
        return self._task.has(predictions, self._target) != self._has_target, self._sign * doubt
