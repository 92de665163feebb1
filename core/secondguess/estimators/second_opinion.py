"""A second opinion from the texts themselves, which owes nothing to the model's view of them."""

import copy
from typing import Self

import numpy as np
from scipy import linalg, sparse

from secondguess.arrays import Array, on_device_of, softmax, to_numpy, unit_rows
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Estimator, Examples, Outputs, checked_labels, lead_of_rival
from secondguess.estimators.hashed_text import Frequencies, term_hashes

MAX_TEACHERS = 5000
"""The fit takes time with the cube of their number."""
SHARPNESS = 2.0
"""Of the kernel on the sentences' cosine."""
MAX_WEIGHTS = 4_000_000
"""Terms times classes."""
ROWS_PER_CHUNK = 1000


class SecondOpinion(Estimator):
    """How far a kernel ridge regression prefers another class to the prediction. Only `Combined` uses it.

    The kernel adds a constant, the cosine of TF-IDF vectors and, if there are `sentences`, a radial kernel on those.
    The fitted rows teach it, and the model's training rows fill the room that they leave.
    """

    key = "second_opinion"
    name = "Second opinion"
    needs = ("logits", "texts")
    learns = True
    ridge = 1.0

    def __init__(self, examples: Examples | None = None) -> None:
        self._examples = examples

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        own = Examples(self._read(outputs, "texts"), self._sentences(outputs), checked_labels(outputs, labels))
        chosen = np.random.default_rng(0).permutation(len(outputs))[:MAX_TEACHERS]
        self._teacher_of_row = np.full(len(outputs), -1)
        self._teacher_of_row[chosen] = np.arange(len(chosen))
        parts = [own.take(chosen)]
        if self._examples is not None:
            order = np.random.default_rng(0).permutation(len(self._examples.labels))
            parts.append(self._examples.take(order[: MAX_TEACHERS - len(chosen)]))

        classes, terms = outputs.logits.shape[1], [term_hashes(text) for part in parts for text in part.texts]
        self.hashes_, self.counts_, self.rows_ = Frequencies.among(terms, min(MAX_WEIGHTS // classes, 100_000))
        if not len(self.hashes_):
            raise NotEnoughDataError("the texts have no words")
        self._words = self._weighted(terms)
        kernel = (self._words @ self._words.T).toarray() + 1
        self.centre_, self.points_ = np.zeros(0, np.float32), np.zeros((len(terms), 0), np.float16)
        if own.sentences is not None:
            sentences = unit_rows(np.concatenate([np.asarray(part.sentences) for part in parts], dtype=np.float32))
            self.centre_ = sentences.mean(axis=0)
            self.points_ = self._centred(sentences).astype(np.float16)
            kernel += self._closeness(self.points_)
        kernel[np.diag_indices_from(kernel)] += self.ridge
        self._inverse, self._gone = _inverse(kernel), np.zeros(0, dtype=np.int64)
        targets = np.eye(classes, dtype=np.float32)[np.concatenate([part.labels for part in parts])]
        targets[: len(chosen)] -= self._expected(outputs.take(chosen))
        self._all_duals = self._inverse @ targets
        return self._with_duals(self._all_duals)

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        """The inverse of the whole kernel gives the fit without some teachers, for the cost of solving for those."""
        other, dropped = copy.copy(self), np.delete(self._teacher_of_row, keep)
        other._teacher_of_row = self._teacher_of_row[keep]
        other._gone = gone = np.union1d(self._gone, dropped[dropped >= 0])
        lines = self._inverse[gone]
        factor = linalg.cho_factor(lines.take(gone, axis=1).T, overwrite_a=True, check_finite=False)
        return other._with_duals(self._all_duals - lines.T @ linalg.cho_solve(factor, self._all_duals[gone]))

    def class_scores(self, outputs: Outputs) -> np.ndarray:
        """Shaped (n, classes), each roughly from 0 to 1."""
        self.require_fitted()
        scores = self._weighted(list(map(term_hashes, self._read(outputs, "texts")))) @ self.term_weights_
        scores = scores.astype(np.float64) + self.duals_.sum(axis=0, dtype=np.float64)
        if len(self.centre_):
            points = self._centred(unit_rows(np.asarray(self._read(outputs, "sentences"), dtype=np.float32)))
            for start in range(0, len(points), ROWS_PER_CHUNK):
                rows = slice(start, start + ROWS_PER_CHUNK)
                scores[rows] += self._closeness(points[rows]) @ self.duals_
        return scores

    def score(self, outputs: Outputs) -> Array:
        return on_device_of(outputs.logits, lead_of_rival(self.class_scores(outputs), to_numpy(outputs.logits)))

    def _sentences(self, outputs: Outputs) -> np.ndarray | None:
        return outputs.sentences

    def _expected(self, outputs: Outputs) -> np.ndarray | float:
        """What is taken from the fitted rows' one-hot labels."""
        return 0.0

    def _with_duals(self, duals: np.ndarray) -> Self:
        self.duals_, self.term_weights_ = duals, self._words.T @ duals
        return self

    def _weighted(self, terms: list[np.ndarray]) -> sparse.csr_array:
        """TF-IDF vectors of length 1."""
        weights = (1 + np.log((1 + self.rows_) / (1 + self.counts_))).astype(np.float32)
        vectors = Frequencies(self.hashes_, self.counts_, self.rows_).presence(terms).multiply(weights)
        return vectors.multiply(1 / np.sqrt(vectors.power(2).sum(axis=1)).clip(1e-6)[:, None]).tocsr()

    def _centred(self, sentences: np.ndarray) -> np.ndarray:
        return unit_rows(sentences - self.centre_)

    def _closeness(self, points: np.ndarray) -> np.ndarray:
        cosines = points.astype(np.float32) @ (SHARPNESS * self.points_.astype(np.float32)).T
        cosines -= SHARPNESS
        return np.exp(cosines, out=cosines)


class WordResidual(SecondOpinion):
    """The same on the words alone, fitted to what the model's probabilities miss: the words that mislead it."""

    key = "word_residual"
    name = "Word residual"
    ridge = 2.0

    def _sentences(self, outputs: Outputs) -> None:
        return None

    def _expected(self, outputs: Outputs) -> np.ndarray:
        return to_numpy(softmax(outputs.logits))


def _inverse(kernel: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, which is overwritten."""
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    lower = linalg.lapack.spotri(factor, lower=True, overwrite_c=True)[0]
    return (lower + np.tril(lower, -1).T).T
