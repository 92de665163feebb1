"""How often a study's intervals hold the truth, on simulated raters who disagree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from benchmarks.results import Result
from secondguess.metrics import crossed_mean

MEANS = np.array([3.7, 3.0])
NOISE = 0.7
TRIALS = 5000


class Scenario(NamedTuple):
    """Standard deviations in steps of the scale. Raters and texts have an effect of their own on each condition."""

    raters: float
    texts: float
    size: int = 20
    missing: float = 0.0


class Coverage(NamedTuple):
    mean: float
    difference: float
    width: float


SCENARIOS = {
    "Raters differ most": Scenario(0.8, 0.3),
    "Both differ": Scenario(0.5, 0.5),
    "Texts differ most": Scenario(0.2, 0.8),
    "6 texts": Scenario(0.5, 0.5, size=6),
    "30% missing": Scenario(0.5, 0.5, missing=0.3),
}


def coverage(raters: int, scenario: Scenario, trials: int) -> Coverage:
    """Of a condition's mean and of a paired difference, with ratings that are rounded to the five steps."""
    generator = np.random.default_rng(0)
    spread = np.linalg.norm([scenario.raters, scenario.texts, NOISE])
    truths = 1 + ndtr((MEANS[:, None] - np.arange(1.5, 5)) / spread).sum(axis=1)
    found = []
    for _ in range(trials):
        shapes = {
            (2, raters, 1): scenario.raters,
            (2, 1, scenario.size): scenario.texts,
            (2, raters, scenario.size): NOISE,
        }
        latent = MEANS[:, None, None] + sum(generator.normal(0, scale, shape) for shape, scale in shapes.items())
        ratings = np.where(generator.random(latent.shape) < scenario.missing, np.nan, latent.round().clip(1, 5))
        found.append([crossed_mean(values)[1:3] for values in (ratings[0], ratings[0] - ratings[1])])
    low, high = np.array(found).T
    wanted = np.array([[truths[0]], [truths[0] - truths[1]]])
    covered = ((low <= wanted) & (wanted <= high)).sum(axis=1) / np.isfinite(low).sum(axis=1)
    return Coverage(*covered, np.nanmedian(high[1] - low[1]))


def measure() -> Iterator[Result]:
    for name, scenario in SCENARIOS.items():
        for raters in (3, 5):
            found = coverage(raters, scenario, TRIALS)
            measured = f"{found.mean:.1%}; {found.difference:.1%}; {found.width:.2f} wide"
            yield Result(f"Coverage with {raters} raters: {name}", measured, "93%", min(found[:2]) >= 0.93)
