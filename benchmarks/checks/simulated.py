"""Made-up models of 20 classes with 200 rows each, which go through `import` and `check` as any others do."""

import tempfile
from collections.abc import Iterator
from itertools import permutations, product

import numpy as np
from scipy import special

import secondguess
from benchmarks.results import Result

CLASSES, ROWS, ACCURACY, LOSS = 20, 200, 0.88, 0.15
EQUALS, WORSE = 4, 2
LIKENESSES = {"Errors shared as by two seeds": 0.85, "Independent errors": 0.0}
"""The correlation between two models' margins on a row."""


def measure(files: int) -> Iterator[Result]:
    for title, likeness in LIKENESSES.items():
        alarms, caught, shared = [], [], []
        for seed in range(files):
            with tempfile.TemporaryDirectory() as workspace:
                runs = list(_runs(np.random.default_rng(seed), likeness, workspace))
                for new, old in permutations(runs[:EQUALS], 2):
                    alarms.append(not secondguess.check(new, against=old).passed)
                    shared.append(new.rows["wrong"][old.rows["wrong"]].mean())
                for new, old in product(runs[EQUALS:], runs[:EQUALS]):
                    failing = secondguess.check(new, against=old).regressions
                    caught.append(("class", "0") in [(line.kind, line.name) for line in failing])
        title = f"{title} ({np.mean(shared):.0%} in common)"
        yield Result(
            f"{title}, equal models fail", f"{np.mean(alarms):.1%} of {len(alarms)}", "5%", np.mean(alarms) <= 0.05
        )
        yield Result(
            f"{title}, the class is named", f"{np.mean(caught):.1%} of {len(caught)}", "90%", np.mean(caught) >= 0.9
        )


def _runs(generator: np.random.Generator, likeness: float, workspace: str) -> Iterator[secondguess.Run]:
    labels = np.repeat(np.arange(CLASSES), ROWS)
    ease, rows = generator.normal(size=len(labels)), np.arange(len(labels))
    rivals, shops = (
        (labels + generator.integers(1, CLASSES, len(labels))) % CLASSES,
        generator.choice([*"ABCDEFGH"], len(labels)),
    )
    for turn in range(EQUALS + WORSE):
        means = special.ndtri(ACCURACY - LOSS * (labels == 0) * (turn >= EQUALS))
        margins = means + np.sqrt(likeness) * ease + np.sqrt(1 - likeness) * generator.normal(size=len(labels))
        logits = np.full((len(labels), CLASSES), -12.0)
        logits[rows, labels], logits[rows, rivals] = 2 * special.ndtri(ACCURACY) * margins, 0  # It is calibrated.
        given = {"logits": logits, "labels": labels, "classes": list(map(str, range(CLASSES))), "shop": shops}
        yield secondguess.import_(**given, name=f"model-{turn}", workspace=workspace, progress=False)
