"""What every saliency method takes and gives."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from secondguess.errors import UserError
from secondguess.model.tokens import NO_OFFSETS, Tokens
from secondguess.progress import Advance, part_of
from secondguess.saliency.maps import Attribution, SaliencyMap

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class Method:
    """Gives each word that the model read one score: higher speaks more for the class that is explained.

    A subclass sets the class attributes and writes `attribute`, or `attribute_all` if texts can share a pass.
    """

    key: ClassVar[str]
    name: ClassVar[str]
    description: ClassVar[str]
    colour: ClassVar[str]
    unit: ClassVar[str] = ""
    """What its scores are measured in."""
    depends_on_class: ClassVar[bool] = True
    """If not, its scores are weights from 0 up, and speak neither for nor against."""
    seeded: ClassVar[bool] = False
    version: ClassVar[int] = 1
    """Raise it when the scores change, so that cached ones are computed again."""

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def why_not(self, classifier: Classifier) -> str | None:
        """Why this model cannot be explained in this way, if it cannot."""
        return None

    def prepare(self) -> None:
        """Do the imports and the compiling that would otherwise count as the first text's time."""

    def attribute(
        self, classifier: Classifier, tokens: Tokens, text: int, target: int, advance: Advance
    ) -> Attribution:
        """For one of the distinct texts of `tokens`, which has at least one word."""
        raise NotImplementedError

    def attribute_all(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance
    ) -> list[Attribution]:
        assert tokens.words is not None
        return [
            self.attribute(classifier, tokens, text, int(target), part_of(advance, 1 / len(tokens)))
            if len(tokens.words.spans[text])
            else Attribution(np.empty(0))
            for text, target in enumerate(targets)
        ]

    def score(
        self, classifier: Classifier, tokens: Tokens, targets: np.ndarray, advance: Advance | None = None
    ) -> list[Attribution]:
        """For each distinct text of `tokens`, which has words, the evidence for its target."""
        self.require(classifier)
        return self.attribute_all(classifier, tokens, targets, advance or (lambda share: None))

    def require(self, classifier: Classifier) -> None:
        if reason := (self.why_not(classifier) if classifier.has_offsets else NO_OFFSETS):
            raise UnsupportedError(f"{self.name} cannot explain this model: {reason}.")


class UnsupportedError(UserError):
    """The model does not allow a saliency method. The others may still work."""


def as_maps(texts: list[str], pairs: list[str] | None, tokens: Tokens, found: list[Attribution]) -> list[SaliencyMap]:
    """A map for each row, from the attribution of each distinct text."""
    assert tokens.words is not None
    rows = zip(texts) if pairs is None else zip(texts, pairs, strict=True)
    return [
        SaliencyMap(row, tokens.words.spans[text], *found[text])
        for row, text in zip(rows, tokens.distinct_of_row.tolist(), strict=True)
    ]
