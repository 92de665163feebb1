"""Noticing when new texts' scores are unlike those that a gate was certified on."""

import math
from typing import Any

import numpy as np

from secondguess.metrics.certification import counts_up_to
from secondguess.phrasing import percent

EDGES = 100
FALSE_ALARM = 0.001
MIN_DISTANCE = 0.05
"""In a long file even a harmless difference is significant."""


def reference_of(scores: np.ndarray, threshold: float, independent_rows: int) -> dict[str, Any]:
    """The share of the scores at or below each of some `edges`."""
    edges = np.unique([threshold, *np.quantile(scores, np.arange(1, EDGES) / EDGES, method="inverted_cdf")])
    # Rounding must not move a block of equal scores across its own edge.
    edges += 1e-6 * np.abs(edges)
    shares = counts_up_to(edges, scores) / len(scores)
    return {"edges": edges.tolist(), "shares": shares.tolist(), "rows": independent_rows}


class DriftWatch:
    """A two-sample Kolmogorov-Smirnov test in constant memory, on all rows and on each of `pieces` stretches."""

    def __init__(self, reference: dict[str, Any], *, pieces: int = 1) -> None:
        self._edges, self._shares = np.array(reference["edges"]), np.array(reference["shares"])
        self._reference_rows, self._pieces = reference["rows"], pieces
        self._counts, self._rows = np.zeros(len(self._edges)), 0
        self._stretch: tuple[int, int] | None = None

    def add(self, scores: np.ndarray, first_row: int = 0) -> None:
        """NaN stands for an empty text."""
        counts, rows = counts_up_to(self._edges, scores), int(np.isfinite(scores).sum())
        self._counts, self._rows = self._counts + counts, self._rows + rows
        if self._stretch is None and self._is_far(counts, rows, FALSE_ALARM / self._pieces):
            self._stretch = first_row, first_row + len(scores) - 1

    @property
    def distance(self) -> float | None:
        """The largest gap between the two distributions, from 0 to 1."""
        return float(np.abs(self._counts / self._rows - self._shares).max()) if self._rows else None

    def warnings(self, accepted: int, certified_coverage: float) -> list[str]:
        advice = "The promise may not hold for these texts: label some of them, and certify again."
        if self._is_far(self._counts, self._rows, FALSE_ALARM):
            return [
                f"The scores have drifted from those that the gate was certified on (a distance of {self.distance:.2f}"
                f"). It accepts {percent(accepted / self._rows)} of these texts, and accepted "
                f"{percent(certified_coverage)} of the test rows. {advice}"
            ]
        if self._stretch:
            first, last = self._stretch
            return [f"The scores have drifted in a part of the file, first in rows {first:,} to {last:,}. {advice}"]
        return []

    def _is_far(self, counts: np.ndarray, rows: int, level: float) -> bool:
        if not rows:
            return False
        by_chance = math.sqrt(-math.log(level / 2) / 2 * (1 / rows + 1 / self._reference_rows))
        return bool(np.abs(counts / rows - self._shares).max() > max(by_chance, MIN_DISTANCE))
