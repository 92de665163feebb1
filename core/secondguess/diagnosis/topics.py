"""Finding the topic, a ball in the space of texts, whose rows have the most surprising errors."""

from typing import NamedTuple

import numpy as np

from secondguess.arrays import unit_rows
from secondguess.diagnosis.excess import log_likelihood_ratio, with_the_rest
from secondguess.diagnosis.space import nearest

SEEDS = 500
SEED_NEIGHBOURS = 12
BROAD_TOPICS = (6, 24)
MIN_ROWS, MAX_SHARE = 6, 0.34
REFINED = 4
ROUNDS = 3
PUSH = 0.6
"""How far a centre moves away from the correct rows just outside its ball."""


class Ball(NamedTuple):
    score: float
    centre: np.ndarray
    radius: float
    """The least cosine with the centre."""
    label: int | None


class TopicSearch:
    """`points` are those of the rows that choose. `everything` has other rows too, which only shape the topics."""

    def __init__(self, points: np.ndarray, labels: np.ndarray, wrong: np.ndarray, everything: np.ndarray) -> None:
        self._points, self._labels, self._wrong, self._everything = points, labels, wrong, everything
        generator = np.random.default_rng(0)
        seeds = generator.permutation(np.flatnonzero(wrong))[:SEEDS]
        centres = points[seeds]
        for _ in range(2):
            centres = unit_rows(everything[nearest(centres, everything, SEED_NEIGHBOURS)].sum(axis=1))
        self._centres = np.vstack([centres, *(_k_means(everything, k, generator) for k in BROAD_TOPICS)])
        self._most = max(int(MAX_SHARE * len(points)), MIN_ROWS)
        self._order = np.argsort(-(self._centres @ points.T), axis=1)[:, : self._most]
        self._classes = np.array([self._usual_class(line) for line in self._order])

    def best(self, left: np.ndarray, expected: np.ndarray, class_cost: float) -> Ball:
        """Among the rows that are `left`. Keeping to one true class must earn `class_cost` more."""
        balls, order = [], self._order
        for is_within in (False, True):
            counted = left[order] & (self._labels[order] == self._classes[:, None] if is_within else True)
            sizes = np.bincount(self._labels, left)[self._classes, None] if is_within else left.sum()
            scores = self._scores(order, counted, expected, _sizes(self._most), sizes).max(axis=1)
            for line in np.argsort(-scores)[:REFINED]:
                label = int(self._classes[line]) if is_within else None
                ball = self._refined(self._centres[line], label, left, expected)
                balls.append(ball._replace(score=ball.score - class_cost * is_within))
        return max(balls, key=lambda ball: ball.score)

    def _refined(self, centre: np.ndarray, label: int | None, left: np.ndarray, expected: np.ndarray) -> Ball:
        """Move the centre to the middle of the ball and of its errors, a few times."""
        counted, cosines = left & (label is None or self._labels == label), self._points @ centre
        (fitted, radius), unpulled = self._reach(cosines, counted, expected), cosines
        for _ in range(ROUNDS):
            is_inside = cosines >= radius
            if not (is_error := is_inside & counted & self._wrong).any():
                break
            ring = np.argsort(-cosines)[is_inside.sum() : 3 * is_inside.sum()]
            pulls, ring = (is_error / is_error.sum()).astype(np.float32), ring[~self._wrong[ring]]
            pulls[ring] = -PUSH / max(len(ring), 1)
            is_member = (self._everything @ centre >= radius).astype(np.float32)
            centre = is_member @ self._everything / max(is_member.sum(), 1) + pulls @ self._points
            centre /= (length := max(np.linalg.norm(centre), 1e-6))
            cosines = self._points @ centre
            (fitted, radius), unpulled = self._reach(cosines, counted, expected), cosines - pulls / length
        # Any ball can be fitted to its errors, so the rows are also judged without their own pull on it.
        return Ball((fitted + self._reach(unpulled, counted, expected)[0]) / 2, centre, radius, label)

    def _reach(self, cosines: np.ndarray, counted: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
        """The best score of any radius, and the radius to use."""
        order = np.argsort(-cosines)[None, : self._most]
        scores = self._scores(order, counted[order], expected, np.arange(order.shape[1]), counted.sum())[0]
        # The single best radius ends at some error, by chance. The median of the likely ones carries over better.
        weights = np.exp(scores - scores.max()).cumsum()
        return float(scores.max()), float(cosines[order[0, np.searchsorted(weights, weights[-1] / 2)]]) - 1e-5

    def _scores(
        self, order: np.ndarray, counted: np.ndarray, expected: np.ndarray, ends: np.ndarray, among: np.ndarray
    ) -> np.ndarray:
        """For each line of `order`, the score of the rows up to each of the `ends`, `among` so many in all."""
        starts = np.concatenate([[0], ends[:-1] + 1])
        rows, errors, due = (
            np.add.reduceat(values, starts, axis=1, dtype=np.float32).cumsum(axis=1)
            for values in (counted, counted & self._wrong[order], counted * expected.astype(np.float32)[order])
        )
        return with_the_rest(log_likelihood_ratio(rows, errors, due), rows, among) * (rows >= MIN_ROWS)

    def _usual_class(self, nearest_first: np.ndarray) -> int:
        """That of most of the nearest errors."""
        errors = nearest_first[self._wrong[nearest_first]][:7]
        return int(np.bincount(self._labels[errors], minlength=1).argmax())


def _sizes(most: int) -> np.ndarray:
    return np.unique(np.geomspace(MIN_ROWS, most, 24).round().astype(int)) - 1


def _k_means(points: np.ndarray, k: int, generator: np.random.Generator) -> np.ndarray:
    centres = points[generator.permutation(len(points))[:k]]
    for _ in range(6):
        closest = (points @ centres.T).argmax(axis=1)
        centres = unit_rows((closest == np.arange(len(centres))[:, None]).astype(np.float32) @ points)
    return centres
