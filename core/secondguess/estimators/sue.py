"""Sparsity-based uncertainty estimation (Ficsor and Berend 2025)."""

import copy
import math
from typing import Any, Literal, Self

import numpy as np

from secondguess.arrays import Array, as_float64, namespace, on_device_of, to_numpy, unit_rows
from secondguess.errors import NotEnoughDataError, UserError
from secondguess.estimators.base import Estimator, Outputs, Terms, checked_labels
from secondguess.estimators.sparse import learn_dictionary, sparse_codes
from secondguess.messages import Message
from secondguess.options import Settings
from secondguess.phrasing import count

MIN_DICTIONARY_ROWS = 6
MIN_ROWS_PER_OUTCOME = 5
MOSTLY_EMPTY = 0.9


class SUE(Estimator):
    """How strongly a row's dictionary atoms go with errors. Negative is confident, positive is uncertain.

    Parameters
    ----------
    atoms : int
        K, which is cut to two thirds of the rows that the dictionary learns from.
    penalty : float
        Lambda. Default: 1.2 / sqrt(width).
    dictionary_share : float
        The share of the fitted rows that teach the dictionary. The others fill the PMI table.
    norm : {"l2", "l1"}
        How rows are scaled. l1 is as the paper prints it, and leaves most codes empty.
    seed : int
        Seeds the division of the rows, and the first atoms.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :2], points), points[:, 1] + points[:, 2] > points[:, 0]
    >>> SUE(atoms=16).fit(outputs, labels).codes(outputs).shape
    (300, 16)
    """

    key = "sue"
    name = "SUE"
    description = "Splits the embedding into a few dictionary atoms, and weighs how each goes with errors."
    colour = "#D55E00"
    needs = ("logits", "embeddings")
    learns = True

    def __init__(
        self,
        *,
        atoms: int = 256,
        penalty: float | None = None,
        dictionary_share: float = 0.2,
        norm: Literal["l2", "l1"] = "l2",
        seed: int = 0,
    ) -> None:
        if atoms < 1:
            raise UserError(f"SUE needs at least 1 atom, not {atoms}.")
        if penalty is not None and not 0 < penalty < 1:
            raise UserError(f"SUE's penalty must lie between 0 and 1, not {penalty}.")
        if not 0 < dictionary_share < 1:
            raise UserError(f"SUE's dictionary share must lie between 0 and 1, not {dictionary_share}.")
        if norm not in ("l2", "l1"):
            raise UserError(f"SUE's norm must be l2 or l1, not '{norm}'.")
        self.atoms = atoms
        self.penalty = penalty
        self.dictionary_share = dictionary_share
        self.norm = norm
        self.seed = seed

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        points = self._points(outputs)
        teachers, counted, correct = self._divide(outputs, labels, groups)
        self._learn_atoms(points[teachers])
        self._counted, self._correct = counted, correct[counted]
        self._support = to_numpy(sparse_codes(points[counted], self.dictionary_, penalty=self.penalty_) > 0)
        return self._count()

    def most_atoms(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> int:
        """How many atoms these rows can teach."""
        return 2 * len(self._divide(outputs, labels, groups)[0]) // 3

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        # One dictionary serves every fold, so that an atom means the same thing in every row.
        other, kept = copy.copy(self), np.isin(self._counted, keep)
        other._counted = np.argsort(keep)[np.searchsorted(np.sort(keep), self._counted[kept])]
        other._correct, other._support = self._correct[kept], self._support[kept]
        return other._count()

    def codes(self, outputs: Outputs) -> Array:
        """Each row's weight on each atom, shaped (n, atoms)."""
        self.require_fitted()
        return sparse_codes(self._points(outputs), self.dictionary_, penalty=self.penalty_)

    def score(self, outputs: Outputs) -> Array:
        codes = self.codes(outputs)
        return namespace(codes).sum(codes * on_device_of(codes, -self.pmi_[:, 1]), axis=1)

    def terms(self, outputs: Outputs) -> Terms | None:
        codes = to_numpy(self.codes(outputs))
        row, atom = np.nonzero(codes)
        return Terms(row, atom, codes[row, atom], -codes[row, atom] * self.pmi_[atom, 1])

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(
            atoms=settings.sue_atoms,
            penalty=settings.sue_penalty,
            norm=settings.sue_norm,
            seed=settings.seed,
            dictionary_share=settings.sue_share,
        )

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("atoms", "penalty", "dictionary_share", "norm", "seed")}

    def state(self) -> dict[str, np.ndarray]:
        return {
            "dictionary": to_numpy(self.dictionary_),
            "penalty": np.array(self.penalty_),
            "counts": self.counts_,
            "pmi": self.pmi_,
        }

    def warnings(self) -> list[str]:
        empty = 1 - self._support.any(axis=1).mean()
        if empty < MOSTLY_EMPTY:
            return []
        text = f"{empty:.0%} of SUE's codes are empty, so it gives those rows the same score."
        advice = "Use {sue_norm:l2}." if self.norm == "l1" else "Use a smaller {sue_penalty}."
        return [Message(text, advice, code="empty_codes")]

    def _learn_atoms(self, points: Array) -> None:
        self.penalty_ = self.penalty or 1.2 / math.sqrt(points.shape[1])
        atoms = min(self.atoms, 2 * len(points) // 3)
        self.dictionary_ = learn_dictionary(points, atoms=atoms, penalty=self.penalty_, seed=self.seed)

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(as_float64(self._read(outputs, "embeddings")), order=1 if self.norm == "l1" else 2)

    def _divide(self, outputs: Outputs, labels: Array, groups: Array | None) -> tuple[np.ndarray, ...]:
        """The rows that teach the dictionary, those that are counted, and whether each row is correct."""
        correct = to_numpy(outputs.logits).argmax(axis=1) == checked_labels(outputs, labels)
        teaches = self._dictionary_part(np.arange(len(outputs)) if groups is None else to_numpy(groups))
        teachers, counted = np.flatnonzero(teaches & correct), np.flatnonzero(~teaches)
        _require_enough(len(teachers), correct[counted])
        return teachers, counted, correct

    def _dictionary_part(self, groups: np.ndarray) -> np.ndarray:
        """Whole groups, in random order, up to the dictionary's share of the rows."""
        _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        order = np.random.default_rng(self.seed).permutation(len(sizes))
        starts = np.cumsum(sizes[order]) - sizes[order]
        return np.isin(group_of_row, order[starts < round(self.dictionary_share * len(groups))])

    def _count(self) -> Self:
        outcomes = (~self._correct, self._correct)
        self.counts_ = np.stack([self._support[outcome].sum(axis=0) for outcome in outcomes], axis=1)
        self.pmi_ = pointwise_mutual_information(self.counts_)
        return self


def pointwise_mutual_information(counts: np.ndarray) -> np.ndarray:
    """ln P(atom, outcome) / (P(atom) P(outcome)) from counts shaped (atoms, 2): wrong, then correct.

    Each atom gains one count, divided in the table's overall proportion. An unseen atom is then neutral,
    and one seen only on errors is finite.
    """
    totals = counts.sum(axis=0)
    if not totals.all():
        return np.zeros(counts.shape)
    overall = totals / totals.sum()
    smoothed = counts + overall
    return np.log(smoothed / smoothed.sum(axis=1, keepdims=True) / overall)


def _require_enough(teachers: int, correct: np.ndarray) -> None:
    if teachers < MIN_DICTIONARY_ROWS:
        raise NotEnoughDataError(
            f"its dictionary needs {MIN_DICTIONARY_ROWS} correctly classified rows, "
            f"and its share of the calibration rows has {teachers}"
        )
    for outcome, found in (("error", int((~correct).sum())), ("correct prediction", int(correct.sum()))):
        if found < MIN_ROWS_PER_OUTCOME:
            raise NotEnoughDataError(
                f"it needs {count(MIN_ROWS_PER_OUTCOME, outcome)} to learn from, "
                f"and the {len(correct):,} calibration rows that it counts have {found}"
            )
