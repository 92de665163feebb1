"""How unlike some known texts a text is: in its spelling, in its topic, and in the model's view of it."""

from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from secondguess.arrays import Array, as_float64, unit_rows
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Estimator, Outputs, with_prefix
from secondguess.estimators.cross_fitting import cross_fit, score_parts
from secondguess.estimators.hashed_text import Frequencies, letter_hashes, term_hashes
from secondguess.estimators.mahalanobis import MahalanobisPlusPlus

NEIGHBOURS, MOST_KNOWN = 5, 4000
NORMAL_IQR = 1.349
ODD_SPELLING = 3.0
"""In standard deviations."""
SPELLING_WEIGHT = 0.5
"""A text on a new topic is spelled like any other, and one in a new language stands out even at half weight."""


class Spelling(Estimator):
    """The mean surprise at a text's letters, and at its runs of three."""

    key = name = "spelling"
    needs = ("texts",)

    def hashes(self, text: str) -> np.ndarray:
        return letter_hashes(text)

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        self.hashes_, self.counts_, self.rows_ = Frequencies.among(list(map(self.hashes, outputs.texts)))
        return self

    def score(self, outputs: Outputs) -> Array:
        found = list(map(self.hashes, outputs.texts))
        counts = Frequencies(self.hashes_, self.counts_, self.rows_).of(np.concatenate(found))
        sizes = np.array(list(map(len, found)))
        seen = np.bincount(np.repeat(np.arange(len(found)), sizes), np.log1p(2 * counts), len(found))
        return -seen / np.maximum(sizes, 1) + np.log1p(2 * self.rows_)


class Vocabulary(Spelling):
    """The same for its words and phrases. It stands in for the topic where there is no sentence encoder."""

    key = name = "vocabulary"

    def hashes(self, text: str) -> np.ndarray:
        return term_hashes(text)


class ModelDistance(MahalanobisPlusPlus):
    def score(self, outputs: Outputs) -> Array:
        return np.log(super().score(outputs) + 1e-9)


class SentenceDistance(ModelDistance):
    key = "sentence_distance"
    needs = ("sentences",)

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(as_float64(outputs.sentences))


class Remoteness(Estimator):
    """Minus the mean cosine with the nearest known sentences."""

    key = name = "remoteness"
    needs = ("sentences",)

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        kept = np.random.default_rng(0).permutation(len(outputs))[:MOST_KNOWN]
        self.points_ = self._read(outputs, "sentences")[kept].astype(np.float16)
        return self

    def score(self, outputs: Outputs) -> Array:
        known, most = self.points_.astype(np.float32).T, min(NEIGHBOURS, len(self.points_))
        pieces = np.array_split(self._read(outputs, "sentences").astype(np.float32), len(outputs) // 1000 + 1)
        return -np.concatenate([np.partition(piece @ known, -most, axis=1)[:, -most:].mean(axis=1) for piece in pieces])


SIGNS: tuple[type[Estimator], ...] = (Spelling, Vocabulary, ModelDistance, SentenceDistance, Remoteness)


class Novelty(NamedTuple):
    scores: np.ndarray
    """In standard deviations of the known rows' own."""
    is_misspelled: np.ndarray
    """Whether the letters alone set it apart, as in another language or in gibberish."""


class NoveltyDetector:
    """It adds up standardised signs. It sees no text of another kind, so it is biased towards none."""

    def __init__(self, signs: list[Estimator], centres: np.ndarray, spreads: np.ndarray, spread: float) -> None:
        self._signs, self._centres, self._spreads, self._spread = signs, centres, spreads, spread

    @classmethod
    def fit(cls, outputs: Outputs, labels: np.ndarray, groups: np.ndarray, *, seed: int) -> tuple[Self, Novelty]:
        """It also gives the novelty of these rows, each as a detector that had not seen it would find it."""
        columns = {}
        for kind in SIGNS:
            is_spare = kind is Vocabulary and outputs.sentences is not None
            if not is_spare and all(getattr(outputs, need) is not None for need in kind.needs):
                with suppress(NotEnoughDataError):
                    parts = list(cross_fit(sign := kind().fit(outputs, labels), outputs, labels, groups, seed=seed))
                    columns[sign] = score_parts(parts, outputs, np.asarray, with_terms=False).scores
        if not columns:
            raise NotEnoughDataError("there are too few calibration rows to learn what is familiar")
        values = np.column_stack(list(columns.values()))
        centres, spreads = values.mean(axis=0), values.std(axis=0).clip(1e-3)
        # A few known texts in another script would widen the spelling's spread until gibberish fell inside it.
        spreads[0] = max(np.ptp(np.quantile(values[:, 0], [0.25, 0.75])) / NORMAL_IQR, spreads[0] / 4)
        spread = max(float(_total((values - centres) / spreads).std()), 1.0)
        detector = cls(list(columns), centres, spreads, spread)
        return detector, detector._novelty(values)

    def __call__(self, outputs: Outputs) -> Novelty:
        parts = ([(sign, np.arange(len(outputs)))] for sign in self._signs)
        return self._novelty(np.column_stack([score_parts(one, outputs, np.asarray).scores for one in parts]))

    def saved(self) -> dict[str, np.ndarray]:
        arrays = {f"{sign.key}__{name}": array for sign in self._signs for name, array in sign.saved().items()}
        return arrays | {"centres": self._centres, "spreads": self._spreads, "spread": np.array(self._spread)}

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> Self:
        parts = {kind: with_prefix(arrays, f"{kind.key}__") for kind in SIGNS}
        signs = [kind().restore(part) for kind, part in parts.items() if part]
        return cls(signs, arrays["centres"], arrays["spreads"], float(arrays["spread"]))

    def _novelty(self, values: np.ndarray) -> Novelty:
        standard = (values - self._centres) / self._spreads
        return Novelty(_total(standard) / self._spread, standard[:, 0] > ODD_SPELLING)


def _total(standard: np.ndarray) -> np.ndarray:
    return SPELLING_WEIGHT * standard[:, 0] + standard[:, 1:].sum(axis=1)
