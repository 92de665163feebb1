"""The stored results of the models, and statistics over them."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.trust.cells import Cell
from benchmarks.trust.synonyms import sample
from benchmarks.trust.tasks import SEEDS, TASKS, load_task
from secondguess import metrics
from secondguess.arrays import log_softmax
from secondguess.metrics.bootstrap import percentile_interval, resample_counts

VARIANTS = {
    "Plain": ("plain", "raw"),
    "Plain + temperature": ("plain", "scaled"),
    "Head dropout": ("plain", "head_dropout"),
    "TATU": ("tatu", "triplet"),
    "TATU as printed": ("printed", "triplet"),
}
"""Each line of the tables: a model, and a kind of its probabilities."""


class Stored:
    def __init__(self, data: Path, work: Path) -> None:
        self.work = work
        self.tasks = {name: load_task(data, name) for name in TASKS}

    def arrays(self, cell: Cell) -> dict[str, np.ndarray]:
        return _arrays(cell.path(self.work, "npz")) | _arrays(cell.path(self.work, "shared.npz"))

    def record(self, cell: Cell) -> dict:
        return json.loads(cell.path(self.work, "json").read_text())

    def figures(self, cell: Cell, variant: str, side: str = "clean") -> dict[str, float]:
        arrays = self.arrays(cell)
        logits, labels = arrays[f"{side}_{variant}"], arrays[f"{side}_labels"]
        # The triplet's class is that of the logits, whatever the dropout samples say.
        predictions = arrays[f"{side}_{'raw' if variant == 'triplet' else variant}"].argmax(axis=1)
        found = metrics.calibration_metrics(logits, labels) | _scores(labels, predictions, logits.shape[1])
        return found | {"score": found[TASKS[cell.task]], "class_brier": found["brier"] / logits.shape[1]}

    def majority(self, task: str) -> float:
        """The score of always answering the training rows' commonest class."""
        train, _, test = self.tasks[task]
        classes = sorted(set(train["label"]))
        answers = np.full(len(test), classes.index(train["label"].mode()[0]))
        return _scores(test["label"].map(classes.index).to_numpy(), answers, len(classes))[TASKS[task]]

    def row_nll(self, cell: Cell, variant: str) -> np.ndarray:
        arrays = self.arrays(cell)
        labels = arrays["clean_labels"]
        return -log_softmax(arrays[f"clean_{variant}"])[np.arange(len(labels)), labels]

    def interval(self, per_row: Callable[[str, int], np.ndarray], *, sampled: bool = False) -> tuple[float, ...]:
        """The mean over tasks and seeds of a figure for each row, and its 95% interval over groups of test rows."""
        means, resampled = [], []
        for number, (name, task) in enumerate(self.tasks.items()):
            values = np.mean([per_row(name, seed) for seed in SEEDS], axis=0)
            rows = sample(name, task).drop_duplicates(["text", "text_pair"]) if sampled else task.test
            counts = np.concatenate(list(resample_counts(rows["group"].to_numpy(), seed=number)))
            means.append(values.mean())
            resampled.append(counts @ values / counts.sum(axis=1))
        return float(np.mean(means)), *percentile_interval(np.mean(resampled, axis=0))


def _scores(labels: np.ndarray, predictions: np.ndarray, classes: int) -> dict[str, float]:
    macro_f1 = metrics.class_table(labels, predictions, classes=classes)["f1"].mean()
    return {"accuracy": float((labels == predictions).mean()), "macro_f1": float(macro_f1)}


@cache
def _arrays(path: Path) -> dict[str, np.ndarray]:
    return dict(np.load(path)) if path.exists() else {}
