"""Each task's training rows, and the rows that are analysed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.data.splits import CAPS, SHARES, SPLITS, deal_groups, link_groups, number_texts


class Recipe(NamedTuple):
    analysed: str
    """The file of the analysed rows."""
    training: str | None = None
    """Without one, `share` of the analysed file is trained on."""
    share: float = 0.6
    group: str | None = None
    epochs: int = 2
    most_rows: int | None = None
    """Of those that are trained on, so that two cores can train every task in about an hour."""
    learning_rate: float | None = None


TASKS = {
    "paradetox": Recipe("all", share=0.7, group="pair_id", most_rows=5000),
    "davidson": Recipe("all", share=0.7, most_rows=4000),
    "jigsaw": Recipe("test", share=0.6, most_rows=2000),
    "cola": Recipe("dev", "train"),
    "qnli": Recipe("dev", "train", most_rows=4000),
    "banking77": Recipe("test", "train", epochs=3, learning_rate=5e-4),
}
"""With the demo, these are the tasks that the targets are stated on."""
RECIPES = TASKS | {"clinc150": Recipe("test", "train", epochs=2, learning_rate=5e-4)}
MAX_LENGTH = 128


class Parts(NamedTuple):
    """Each has `text`, maybe `text_pair`, `label` and `group`."""

    training: pd.DataFrame
    analysed: pd.DataFrame
    unused: pd.DataFrame


def load_task(data: Path, name: str) -> Parts:
    recipe = RECIPES[name]
    rows = read_file(data / name, recipe.analysed, recipe.group)
    if recipe.training:
        training = read_file(data / name, recipe.training)
    else:
        labels = pd.factorize(rows["label"], sort=True)[0]
        trained = deal_groups(labels, rows["group"].to_numpy(), [recipe.share], [len(rows)], seed=0) == 0
        training, rows = rows[trained], rows[~trained]
    used = training.sample(recipe.most_rows or len(training), random_state=0)
    unused = training[~training["group"].isin(used["group"])]
    return Parts(*(part.reset_index(drop=True) for part in (used, rows, unused)))


def read_file(folder: Path, name: str, group: str | None = None) -> pd.DataFrame:
    rows = pd.read_csv(next(folder.glob(f"{name}.csv*")), dtype=str, keep_default_na=False)
    rows = rows[rows["text"].str.strip() != ""].reset_index(drop=True)
    nothing = pd.Series("", index=rows.index)
    groups = link_groups(number_texts(rows["text"], rows.get("text_pair", nothing)), rows[group] if group else nothing)
    return rows[[column for column in ("text", "text_pair", "label") if column in rows]].assign(group=groups)


def draw_splits(labels: np.ndarray, groups: np.ndarray, *, seed: int) -> np.ndarray:
    """With a run's shares and caps, but class by class, so that draws differ in their rows and not in their sizes."""
    return np.array(SPLITS)[deal_groups(labels, groups, SHARES, list(CAPS.values()), seed=seed)]
