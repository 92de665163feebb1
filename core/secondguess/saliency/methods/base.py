"""What every saliency method takes and gives."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from secondguess.errors import UserError
from secondguess.models.batch import Batch
from secondguess.models.info import Capability
from secondguess.models.predictor import Predictor
from secondguess.models.saliency_map import Attribution, SaliencyMap
from secondguess.phrasing import count
from secondguess.progress import Advance, part_of


class UnsupportedError(UserError):
    """The model does not allow a saliency method. The others may still work."""


class SaliencyMethod:
    """Gives each word that the model read one score: higher speaks more for the class that is explained.

    A subclass sets the class attributes and writes `attribute`, or `attribute_all` if texts can share a pass. It
    reaches the model only through a `Batch`, whose `words(text)` and `logits_without(variants)` work for any model.

    Parameters
    ----------
    seed : int
        For a method that is `seeded`.

    Examples
    --------
    >>> class FirstWord(secondguess.SaliencyMethod):
    ...     key, name, description = "first", "First word", "Only the first word counts."
    ...
    ...     def attribute(self, batch, text, target, advance):
    ...         return [place == 0 for place in range(len(batch.words(text)))]
    >>> FirstWord()
    FirstWord(seed=0)
    """

    key: ClassVar[str]
    name: ClassVar[str]
    description: ClassVar[str]
    colour: ClassVar[str] = "#7A5C3E"
    unit: ClassVar[str] = "score"
    """What its scores are measured in."""
    needs: ClassVar[Capability] = "words"
    """What it asks of a model."""
    depends_on_class: ClassVar[bool] = True
    """If not, its scores are weights from 0 up, and speak neither for nor against."""
    seeded: ClassVar[bool] = False
    version: ClassVar[int] = 1
    """Raise it when the scores change, so that cached ones are computed again."""

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def __repr__(self) -> str:
        return f"{type(self).__name__}(seed={self.seed})"

    def require(self, model: Predictor) -> None:
        if reason := model.why_not(self.needs):
            raise UnsupportedError(self.refusal(reason))

    @classmethod
    def refusal(cls, reason: str) -> str:
        return f"{cls.name} cannot explain this model: {reason}."

    @classmethod
    def most_variants(cls, words: int) -> int:
        """How many changed texts it may ask the model about, for a text of so many words."""
        return 0

    def prepare(self) -> None:
        """Do the imports and the compiling that would otherwise count as the first text's time."""

    def attribute(self, batch: Batch, text: int, target: int, advance: Advance) -> Attribution | Sequence[float]:
        """A score for each word of one of the batch's distinct texts, which has at least one word."""
        raise NotImplementedError

    def attribute_all(self, batch: Batch, targets: np.ndarray, advance: Advance) -> list[Attribution]:
        """For each distinct text, the evidence for its target."""
        step, found = part_of(advance, 1 / len(batch)), []
        for text, (target, spans) in enumerate(zip(targets.tolist(), batch.spans, strict=True)):
            given = self.attribute(batch, text, target, step) if len(spans) else ()
            one = given if isinstance(given, Attribution) else Attribution(np.asarray(given, dtype=np.float64))
            if one.scores.shape != (len(spans),) or not np.isfinite(one.scores).all():
                raise UserError(f"{self.name} must give a finite score to each of the {count(len(spans), 'word')}.")
            found.append(one)
        return found


def as_maps(batch: Batch, found: list[Attribution]) -> list[SaliencyMap]:
    """A map for each row, from the attribution of each distinct text."""
    rows = zip(batch.rows, batch.distinct_of_row.tolist(), strict=True)
    return [SaliencyMap(texts, batch.spans[text], *found[text]) for texts, text in rows]
