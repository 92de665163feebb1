"""Noticing when new texts are unlike those that a gate was certified on."""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from secondguess.files.records import Record
from secondguess.metrics.certification import counts_up_to
from secondguess.task import Task

EDGES = 100
FALSE_ALARM = 0.001
"""For each of the four tests."""
MIN_DISTANCE = 0.05
"""In a long file even a harmless difference is significant."""
LEAST_EXPECTED = 5


class Distance(NamedTuple):
    size: float
    """From 0 to 1: about the share of the rows that would have to change."""
    is_clear: bool


class Spread(Record):
    """The share of some values at or below each of the `edges`."""

    edges: list[float]
    shares: list[float]

    @classmethod
    def of(cls, values: np.ndarray, limit: float | None) -> Self:
        edges = np.quantile(values, np.arange(1, EDGES) / EDGES, method="inverted_cdf")
        edges = np.unique(edges if limit is None else [limit, *edges])
        # Rounding must not move a block of equal values across its own edge.
        edges += 1e-6 * np.abs(edges)
        return cls(edges=edges.tolist(), shares=(counts_up_to(edges, values) / len(values)).tolist())

    def counts(self, values: np.ndarray) -> np.ndarray:
        return counts_up_to(np.array(self.edges), values)

    def distance(
        self, counts: np.ndarray, rows: int, own_rows: int, level: float = FALSE_ALARM, *, upwards: bool = False
    ) -> Distance:
        """A two-sample Kolmogorov-Smirnov test. With `upwards`, only a move towards higher values counts."""
        gaps = self.shares - counts / rows
        size = float((gaps if upwards else np.abs(gaps)).max(initial=0))
        by_chance = math.sqrt(-math.log(level / 2) / 2 * (1 / rows + 1 / own_rows))
        return Distance(size, size > max(by_chance, MIN_DISTANCE))


class Reference(Record):
    """What the rows that vouch for a gate were like. A gate from before format 3 knows only their scores."""

    rows: int
    """How many were independent."""
    scores: Spread
    novelty: Spread | None = None
    unfamiliar: float = 0.0
    topics: list[float] | None = None
    classes: list[float] | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame, independent: int, threshold: float, topics: int, task: Task) -> Self:
        """From each one's `score`, `novelty`, `topic` and `prediction`, and whether it is `unfamiliar`."""
        return cls(
            rows=independent,
            scores=Spread.of(rows["score"].to_numpy(), threshold),
            novelty=Spread.of(rows["novelty"].to_numpy(), None),
            unfamiliar=float(rows["unfamiliar"].mean()),
            topics=(np.bincount(rows["topic"], minlength=topics) / len(rows)).tolist(),
            classes=(
                np.bincount(task.first_classes(rows["prediction"]), minlength=len(task.first_class_names)) / len(rows)
            ).tolist(),
        )


class DriftWatch:
    """Two-sample tests in constant memory. The scores are also tested on each of `pieces` stretches."""

    def __init__(self, reference: Reference, *, pieces: int = 1) -> None:
        self._reference, self._pieces = reference, pieces
        self.rows, self.counts = 0, dict[str, np.ndarray]()
        self.stretch: tuple[int, int] | None = None
        """The first and last row of the first piece whose scores have drifted."""

    def add(self, rows: pd.DataFrame) -> None:
        """They have the columns that the reference was made from, and are indexed by their place in the file."""
        if rows.empty:
            return
        known = self._reference
        found = {"scores": known.scores.counts(rows["score"].to_numpy())}
        if known.novelty and known.topics and known.classes:
            found["novelty"] = known.novelty.counts(rows["novelty"].to_numpy())
            found["topics"] = np.bincount(rows["topic"], minlength=len(known.topics))
            found["classes"] = np.bincount(rows["prediction"], minlength=len(known.classes))
        self.rows, self.counts = self.rows + len(rows), {name: self.counts.get(name, 0) + found[name] for name in found}
        here = known.scores.distance(found["scores"], len(rows), known.rows, FALSE_ALARM / self._pieces)
        if self.stretch is None and here.is_clear:
            self.stretch = int(rows.index[0]), int(rows.index[-1])

    def distances(self) -> dict[str, Distance]:
        """For the `scores`, the `novelty`, the `topics` and the predicted `classes`."""
        found = {}
        for name, counts in self.counts.items():
            known, rows = getattr(self._reference, name), self._reference.rows
            if isinstance(known, Spread):
                # Texts that the guard was fitted on are less novel than any others, and are no drift.
                found[name] = known.distance(counts, self.rows, rows, upwards=name == "novelty")
            else:
                found[name] = _mix_distance(counts, known, rows)
        return found


def _mix_distance(counts: np.ndarray, shares: list[float], own_rows: int) -> Distance:
    """A chi-squared test of two samples, with rare kinds pooled. The size leaves out what noise adds."""
    rows, known = counts.sum(), np.array(shares)
    pooled = (counts + known * own_rows) / (rows + own_rows)
    cells = _cells(pooled * min(rows, own_rows))
    gaps, pooled, noise = np.bincount(cells, counts / rows - known), np.bincount(cells, pooled), 1 / rows + 1 / own_rows
    statistic, freedom = float((gaps**2 / pooled).sum() / noise), len(pooled) - 1
    if freedom < 1 or statistic <= freedom:
        return Distance(0.0, False)
    size = float(np.abs(gaps).sum() / 2 * math.sqrt(1 - freedom / statistic))
    return Distance(size, bool(special.chdtrc(freedom, statistic) < FALSE_ALARM and size > MIN_DISTANCE))


def _cells(expected: np.ndarray) -> np.ndarray:
    """A cell for each kind. From the rarest up, kinds share one until it is expected to hold enough rows."""
    cells, cell, filled = np.zeros(len(expected), dtype=np.int64), 0, 0.0
    for kind in np.argsort(expected, kind="stable"):
        if filled >= LEAST_EXPECTED:
            cell, filled = cell + 1, 0.0
        cells[kind], filled = cell, filled + expected[kind]
    return cells
