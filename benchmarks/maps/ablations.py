"""The paper's TATU with one part taken away at a time, on FiQA."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.maps.variant import over_seeds
from benchmarks.results import Result

TASK = "fiqa"
TRAINED = {
    "no_attention": ("Without the attention loss", {"beta": 0.0}),
    "no_calibration": ("Without the calibration loss", {"gamma": 0.0}),
}


def measure(data: Path, work: Path) -> Iterator[Result]:
    whole = over_seeds(data, work, TASK, "tatu")
    yield _line("TATU", whole, "sampled_")
    yield _line("Without head dropout", whole, "")
    yield _line("Without the temperature", whole, "unscaled_")
    for name, (title, options) in TRAINED.items():
        yield _line(title, over_seeds(data, work, TASK, name, **options), "sampled_")
    yield _line("Plain, with a temperature", over_seeds(data, work, TASK, "plain", method="plain"), "")
    yield Result("Rank correlation of the entropy with head dropout and without", f"{whole['agreement'].min():.4f}")


def _line(title: str, seeds: pd.DataFrame, prefix: str) -> Result:
    figures = {"accuracy": seeds["accuracy"], "NLL": seeds[f"{prefix}nll"], "e-AURC": seeds[f"{prefix}e_aurc"]}
    return Result(title, ", ".join(f"{name} {one.mean():.3f} ± {one.std():.3f}" for name, one in figures.items()))
