"""Each task's rows, divided as the paper divides them where there are enough."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.decisions.tasks import read_file
from secondguess.data.splits import SPLITS, deal_groups

PAPER_SIZES = {"training": 8000, "calibration": 8000, "dev": 1000}


class Task(NamedTuple):
    title: str
    folder: str
    dealt: str
    """The file that is dealt out: `sizes` for the parts that it names, and the rest to test."""
    sizes: dict[str, int]
    training: str | None = None
    """A file that is trained on whole."""
    group: str | None = None
    renamed: tuple[tuple[str, str], ...] = ()
    passes: tuple[int, ...] = (10, 25, 50)


def glue(title: str, folder: str, dev_rows: int) -> Task:
    """The paper fits on 40% of the official dev set, and tests on the rest."""
    sizes = {"calibration": round(0.3 * dev_rows), "dev": round(0.1 * dev_rows)}
    return Task(title, folder, "dev", sizes, "train", passes=(25,))


TOXIC = (("hate_speech", "toxic"), ("offensive", "toxic"))
TASKS = {
    "paradetox": Task("ParaDetox", "paradetox", "all", PAPER_SIZES, group="pair_id"),
    "davidson": Task("Davidson, 2 classes", "davidson", "all", PAPER_SIZES, renamed=TOXIC),
    "davidson3": Task("Davidson, 3 classes", "davidson", "all", PAPER_SIZES),
    "jigsaw": Task("Jigsaw", "jigsaw", "test", {"training": 4000, "calibration": 4180, "dev": 1000}),
    "cola": glue("CoLA", "cola", 1043),
    "mrpc": glue("MRPC", "mrpc", 408),
    "qnli": glue("QNLI", "qnli", 5463),
    "sst2": glue("SST-2", "sst2", 872),
    "qqp": Task("QQP", "qqp", "all", {"training": 10_000, "calibration": 3000, "dev": 1000}, passes=(25,)),
}
HARD_TASK, HARD_TITLE, HARD_MODEL = "anli_r1", "ANLI R1", "facebook/bart-large-mnli"
"""Too few of its training rows are at hand to train on, so a model is analysed as it comes."""


def load_task(data: Path, name: str, test_rows: int | None = None) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    """The rows to train on, and the rows to analyse with their `split`. Every seed gets the same ones."""
    training, rows = _divided(data, name)
    test = rows[rows["split"] == "test"]
    if test_rows and len(test) > test_rows:
        rows = rows.drop(test.index[_deal(test, [test_rows]) > 0]).reset_index(drop=True)
    return training, rows


def _divided(data: Path, name: str) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    if name == HARD_TASK:
        files = zip(SPLITS, ("train", "dev", "test"), strict=True)
        rows = pd.concat([read_file(data / name, file).assign(split=split) for split, file in files], ignore_index=True)
        return None, rows.assign(group=pd.factorize(rows["text"])[0])
    task = TASKS[name]
    rows = read_file(data / task.folder, task.dealt, task.group).replace({"label": dict(task.renamed)})
    split = np.array([*task.sizes, "test"])[_deal(rows, list(task.sizes.values()))]
    training = read_file(data / task.folder, task.training) if task.training else rows[split == "training"]
    return training.reset_index(drop=True), rows.assign(split=split)[split != "training"].reset_index(drop=True)


def _deal(rows: pd.DataFrame, sizes: list[int]) -> np.ndarray:
    """Each row's part: one for each size, and a last one for the rest."""
    labels, groups = pd.factorize(rows["label"], sort=True)[0], np.unique(rows["group"], return_inverse=True)[1]
    return deal_groups(labels, groups, [size / len(rows) for size in sizes], sizes, seed=0)
