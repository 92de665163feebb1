"""Whether the defaults serve a small file, a large one, and one with many classes."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

import secondguess
from benchmarks.trust.cells import Setup
from benchmarks.trust.tasks import read_split
from secondguess.models.card import read_card


class Size(NamedTuple):
    task: str
    test: str
    rows: int
    method: str

    def path(self, work: Path) -> Path:
        return work / "results" / f"{self.task}.{self.rows}.{self.method}.json"


SIZES = [
    Size(*case, method)
    for case in (("sst2", "dev", 20_000), ("sst2", "dev", 1000), ("banking77", "test", 10_003))
    for method in ("tatu", "plain")
]


def measure_size(setup: Setup, size: Size) -> None:
    if (path := size.path(setup.work)).exists():
        return
    train, test = (read_split(setup.data / size.task, split) for split in ("train", size.test))
    if read_card(folder := setup.work / "models" / path.stem) is None:
        rows = train.sample(size.rows, random_state=0)
        secondguess.train(setup.base, rows, out=folder, method=size.method, progress=False)
    found = secondguess.load(folder).predict(test["text"])
    figures = {
        "accuracy": float(np.mean([triplet.prediction for triplet in found] == test["label"])),
        "entropy": float(np.nanmean([triplet.saliency.entropy for triplet in found])),
    }
    path.write_text(json.dumps(figures | {"training": read_card(folder).record}))
