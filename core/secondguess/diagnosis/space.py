"""A space in which texts on one topic lie close together: their words, joined with an embedding if there is one."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from secondguess.analysis.terms import Vocabulary
from secondguess.arrays import unit_rows

WORD_WIDTH = 256
EMBEDDING_WIDTH = 384
PHRASE_WEIGHT = 0.6


@dataclass(frozen=True)
class TextSpace:
    """It is learned without labels or errors. Its points have length 1, so a product is a cosine."""

    vocabulary: Vocabulary
    term_vectors: np.ndarray
    """A line for each term, by latent semantic analysis of TF-IDF."""
    word_centre: np.ndarray
    embedding_centre: np.ndarray
    """Empty where there are only words."""
    embedding_share: float

    @classmethod
    def learn(
        cls, vocabulary: Vocabulary, presence: sparse.csr_array, embeddings: np.ndarray | None, embedding_share: float
    ) -> "TextSpace":
        weights = np.log((presence.shape[0] + 1) / (presence.sum(axis=0) + 0.5))
        weights *= np.where(vocabulary.is_phrase, PHRASE_WEIGHT, 1)
        weighted = presence.multiply(weights.astype(np.float32)).tocsr()
        lengths = np.sqrt(weighted.power(2).sum(axis=1)).clip(1e-6)
        vectors = weights[:, None] * _main_axes(weighted.multiply(1 / lengths[:, None]).tocsr())
        # As they are stored, so that a text gets the same point later.
        vectors = vectors.astype(np.float16).astype(np.float32)
        centre = np.zeros(0, np.float32) if embeddings is None else _narrowed(embeddings).mean(axis=0)
        return cls(vocabulary, vectors, unit_rows(presence @ vectors).mean(axis=0), centre, embedding_share)

    def place(self, presence: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        """Without `embeddings`, that part of each point is 0."""
        words = unit_rows(presence @ self.term_vectors)
        words = unit_rows(words - self.word_centre) * words.any(axis=1, keepdims=True)
        meaning = np.zeros((len(words), len(self.embedding_centre)))
        if embeddings is not None and len(self.embedding_centre):
            meaning = unit_rows(_narrowed(embeddings) - self.embedding_centre)
        parts = np.sqrt(1 - self.embedding_share) * words, np.sqrt(self.embedding_share) * meaning
        return unit_rows(np.hstack(parts, dtype=np.float32))


def nearest(points: np.ndarray, among: np.ndarray, most: int) -> np.ndarray:
    """For each point, the positions of its `most` nearest, in no order."""
    most, found = min(most, len(among)), []
    for piece in np.array_split(points, len(points) * len(among) // 20_000_000 + 1):
        found.append(np.argpartition(-(piece @ among.T), most - 1, axis=1)[:, :most].copy())
    return np.concatenate(found)


def _main_axes(matrix: sparse.csr_array) -> np.ndarray:
    """The leading right singular vectors, from a few seeded rounds of subspace iteration."""
    axes = np.random.default_rng(0).standard_normal((matrix.shape[1], WORD_WIDTH), dtype=np.float32)
    for _ in range(3):
        axes = matrix.T @ (matrix @ axes)
        variances, turn = np.linalg.eigh((axes.T @ axes).astype(np.float64))
        kept = variances > 1e-7 * variances.max()
        axes = axes @ (turn[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
        if not kept.any():
            break
    return axes


def _narrowed(embeddings: np.ndarray) -> np.ndarray:
    points = np.asarray(embeddings, dtype=np.float32)
    if points.shape[1] > EMBEDDING_WIDTH:
        points = points @ np.random.default_rng(0).standard_normal((points.shape[1], EMBEDDING_WIDTH), dtype=np.float32)
    return unit_rows(points)
