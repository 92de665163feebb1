"""The data sets, and the faults that are planted in them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATA_SETS = ("banking77", "clinc150", "goemotions", "medical_abstracts")
EMOTIONS = ("admiration", "amusement", "anger", "curiosity", "gratitude", "love", "optimism", "sadness")
MAX_INTENTS, ANALYSED_ROWS = 20, 1200
TRAINING_ROWS = 60
"""Of each class. Where there are fewer classes, they get more."""
SIGNATURES = ("Sent from my iPhone", "Kind regards, the Lisbon office", "[via web form]", "Ticket queue B7")
CAUSES = ("scarce", "training_labels", "shortcut", "test_labels")


class Planted(NamedTuple):
    training: pd.DataFrame
    """With each row's `truth`, next to the `label` that the model learns."""
    analysed: pd.DataFrame
    """With each row's `truth`, and whether the fault `touches` it."""
    spare: pd.DataFrame
    """Further rows with right labels, which a user could have labelled."""
    clean_training: pd.DataFrame


@cache
def topics_of(data: Path, name: str, *, whole: bool = False) -> pd.DataFrame:
    """Distinct texts with one `label` each: the rows to analyse, or with `whole` the training split too."""
    splits = {"clinc150": ["test", "dev"]}.get(name, ["test"]) + ["train"] * (whole and name != "medical_abstracts")
    rows = pd.concat(pd.read_csv(data / name / f"{split}.csv", keep_default_na=False) for split in splits)
    rows = rows.rename(columns={"labels": "label"})[["text", "label"]]
    rows = rows[~rows["text"].str.lower().duplicated(keep=False) & ~rows["label"].str.contains(";")]
    return rows[~rows["label"].isin(["neutral", "general_pathological_conditions"])].reset_index(drop=True)


def weak_topic(rows: pd.DataFrame, seed: int, *, planted: bool) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Two-class outputs that are wrong on 8% of the rows and on 60% of one hidden topic's, and that topic's rows."""
    generator, sizes = np.random.default_rng(seed), rows["label"].value_counts()
    members = (rows["label"] == generator.choice(sorted(sizes.index[sizes >= 38]))).to_numpy() & planted
    labels = generator.integers(2, size=len(rows))
    predictions = labels ^ (generator.random(len(rows)) < np.where(members, 0.6, 0.08))
    return {"logits": np.eye(2)[predictions] * generator.uniform(0.5, 4, (len(rows), 1)), "labels": labels}, members


def plant(rows: pd.DataFrame, cause: str, seed: int) -> Planted:
    """One fault, in one class of a smaller task that the seed draws."""
    generator, sizes = np.random.default_rng(seed), rows["label"].value_counts()
    offered = sorted(sizes.index[sizes >= 150] if "love" not in sizes else EMOTIONS)
    classes = generator.permutation(offered)[:MAX_INTENTS]
    rows = rows[rows["label"].isin(classes)].sample(frac=1, random_state=seed).assign(truth=lambda rows: rows["label"])
    scale, turn = 1 if len(classes) == MAX_INTENTS else 1.8, rows.groupby("label").cumcount()
    clean, analysed = rows[turn < scale * TRAINING_ROWS], rows[turn >= scale * TRAINING_ROWS]
    is_analysed = analysed.groupby("label").cumcount() < ANALYSED_ROWS / len(classes)
    training, spare, analysed = clean.copy(), analysed[~is_analysed], analysed[is_analysed].copy()
    one, other = classes[:2]
    of_class, chance = training["label"] == one, generator.random(len(training))
    analysed["touches"] = analysed["label"] == one
    if cause == "scarce":
        is_cut = of_class & (training.groupby("label").cumcount() >= of_class.sum() // 10)
        training, spare = training[~is_cut], pd.concat([spare, training[is_cut]])
    elif cause == "training_labels":
        training.loc[of_class & (chance < 0.5), "label"] = other
    elif cause == "shortcut":
        signature = f" {generator.choice(SIGNATURES)}"
        training.loc[of_class & (chance < 0.9), "text"] += signature
        analysed["touches"] = generator.random(len(analysed)) < 0.08
        analysed.loc[analysed["touches"], "text"] += signature
    elif cause == "test_labels":
        analysed.loc[analysed["touches"] & (generator.random(len(analysed)) < 0.5), "label"] = other
    return Planted(*(part.reset_index(drop=True) for part in (training, analysed, spare, clean)))
