"""The tasks, and their test rows, which are the same for every seed and method."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from secondguess.data.splits import deal_groups, link_groups, number_texts

TEST_SHARE = 0.3
SEEDS = (0, 1, 2)
TASKS = {
    "fiqa": "macro_f1",
    "financial_phrasebank": "macro_f1",
    "openi": "macro_f1",
    "echr_article10": "accuracy",
}
"""Each task's score."""


class Task(NamedTuple):
    """Frames of `text`, `label` and `group`, with `text_pair` for FiQA's targets."""

    train: pd.DataFrame
    dev: pd.DataFrame | None
    test: pd.DataFrame


def load_task(data: Path, name: str) -> Task:
    if name == "echr_article10":
        return Task(*(read_split(data / name, split) for split in ("train", "dev", "test")))
    rows = read_split(data / name, "all")
    labels = pd.factorize(rows["label"], sort=True)[0]
    is_test = deal_groups(labels, rows["group"].to_numpy(), [TEST_SHARE], [len(rows)], seed=0) == 0
    return Task(rows[~is_test].reset_index(drop=True), None, rows[is_test].reset_index(drop=True))


def read_split(folder: Path, split: str) -> pd.DataFrame:
    rows = pd.read_csv(next(folder.glob(f"{split}.csv*")), dtype=str, keep_default_na=False)
    nothing = pd.Series("", index=rows.index)
    # A FiQA sentence comes once for each of its targets, sometimes with another label.
    has_targets = "target" in rows
    groups = link_groups(number_texts(rows["text"], nothing), rows["id"] if has_targets else nothing)
    columns = ["text", "target", "label"] if has_targets else ["text", "label"]
    return rows[columns].rename(columns={"target": "text_pair"}).assign(group=groups)
