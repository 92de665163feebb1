"""The review queue's average precision, beside cleanlab's rankings of the same model's probabilities."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.decisions.stored import Stored
from benchmarks.results import Result
from secondguess.arrays import softmax
from secondguess.estimators.label_doubt import doubt_labels

METHODS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
FLIPPED, FLIP_SEEDS = 0.05, range(5)


def precisions(task: Stored, labels: np.ndarray, is_wrong: np.ndarray, rows: np.ndarray) -> dict[str, float]:
    from cleanlab.rank import get_label_quality_scores

    doubts = {"Queue": doubt_labels(task.outputs, labels, task.groups, task.rows("calibration"), seed=0).doubt}
    for method in METHODS:
        doubts[method] = -get_label_quality_scores(labels, softmax(task.outputs.logits), method=method)
    found = {name: average_precision_score(is_wrong[rows], doubt[rows]) for name, doubt in doubts.items()}
    return found | {"By chance": is_wrong[rows].mean()}


def with_flips(task: Stored, seed: int) -> dict[str, float]:
    generator, classes = np.random.default_rng(seed), task.outputs.logits.shape[1]
    flipped = generator.random(len(task.labels)) < FLIPPED
    labels = np.where(flipped, (task.labels + generator.integers(1, classes, len(flipped))) % classes, task.labels)
    return precisions(task, labels, flipped, task.rows("test"))


def compare(imdb: Stored, verdicts: np.ndarray, tasks: dict[str, Stored]) -> Iterator[pd.DataFrame | Result]:
    test, is_wrong = imdb.rows("test"), verdicts == "wrong_label"
    lines = {
        "imdb_label_errors": precisions(imdb, imdb.labels, is_wrong, test),
        "The same, re-checked rows alone": precisions(
            imdb, imdb.labels, is_wrong, test[verdicts[test] != "not_reviewed"]
        ),
    }
    for name, task in tasks.items():
        lines[f"{name}, 5% flipped"] = pd.DataFrame(with_flips(task, seed) for seed in FLIP_SEEDS).mean().to_dict()
    table = pd.DataFrame(lines).T
    yield table.map("{:.3f}".format).rename_axis("Average precision")
    behind = (table[list(METHODS)].max(axis=1) - table["Queue"]).max()
    yield Result("The queue's largest shortfall from cleanlab's best", f"{behind:z.3f}", "0", round(behind, 3) <= 0)
