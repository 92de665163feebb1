"""TATU's distilled variant against a plain model with a temperature, on five small training sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import entr, softmax
from scipy.stats import spearmanr

import secondguess
from benchmarks.maps.tasks import BASE
from benchmarks.results import Result
from benchmarks.trust.tasks import SEEDS, load_task, read_split
from secondguess import metrics
from secondguess.data.dataset import pairs_of
from secondguess.models.resolve import find_predictor
from secondguess.options import Settings
from secondguess.saliency.methods.distilled import FEWEST_TEXTS
from secondguess.training import fine_tuning

TASKS = {"fiqa": 900, "financial_phrasebank": 700, "hatexplain": 700, "openi": 500, "medical_abstracts": 300}
"""The most rows that each is trained on. Few rows and a small base let two cores do it all in an hour."""
EPOCHS, MAX_LENGTH, TEST_ROWS = 4, 128, 1000


def measure(data: Path, work: Path) -> Iterator[Result]:
    differences = []
    for task in TASKS:
        plain = over_seeds(data, work, task, "plain", method="plain")[["accuracy", "nll", "e_aurc"]]
        variant = over_seeds(data, work, task, "variant", distilled=True)
        variant = variant[["accuracy", "sampled_nll", "sampled_e_aurc"]].set_axis(plain.columns, axis=1)
        differences.append(variant - plain)
        told = ", ".join(f"{name} {variant[name].mean():.3f} against {plain[name].mean():.3f}" for name in plain)
        yield Result(f"{task}, the variant against plain", told)
    for name, values in pd.concat(differences).items():
        target, is_met = ("-0.005", values.mean() >= -0.005) if name == "accuracy" else ("below 0", values.mean() < 0)
        yield Result(f"{name}, the variant less plain", f"{values.mean():+.4f} ± {values.sem():.4f}", target, is_met)


def over_seeds(data: Path, work: Path, task: str, name: str, **options: Any) -> pd.DataFrame:
    train, test = _rows(data, task)
    lines = []
    for seed in SEEDS:
        if not (folder := work / f"{task}-{name}-{seed}").joinpath("model.safetensors").exists():
            schedule = {"epochs": EPOCHS, "max_length": MAX_LENGTH, "seed": seed, "progress": False}
            with patch.object(fine_tuning, "MOST_TEXTS", FEWEST_TEXTS):  # The head has no bearing on these figures.
                secondguess.train(BASE, train, out=folder, group="group", **schedule, **options)
        lines.append(_figures(folder, test))
    return pd.DataFrame(lines)


def _rows(data: Path, task: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    if (data / task / "all.csv").exists():
        train, _, test = load_task(data, task)
    else:
        rows = read_split(data / task, "test").drop_duplicates("group").sample(frac=1, random_state=0)
        train, test = rows[TEST_ROWS:], rows[:TEST_ROWS]
    train, test = (
        rows.sample(most, random_state=0) if len(rows) > most else rows
        for rows, most in ((train, TASKS[task]), (test, TEST_ROWS))
    )
    return train, test


def _figures(folder: Path, test: pd.DataFrame) -> dict[str, float]:
    """Every model takes its temperature from the same held-out rows. `sampled` is with head dropout."""
    model = find_predictor(folder, Settings(), None)
    assert model.info.card is not None
    found, temperature = model.predict(test["text"].tolist(), pairs_of(test)), model.info.card.record.temperature
    labels = test["label"].map(model.classes.index).to_numpy(dtype=np.int64)
    passes = Settings().head_passes
    sampled, unscaled = model.head_probabilities(found.embeddings, [temperature, 1.0], passes=passes, seed=0)
    wrong, scaled = found.logits.argmax(axis=1) != labels, softmax(found.logits / temperature, axis=1)
    figures = {"accuracy": 1 - wrong.mean(), "agreement": spearmanr(entr(scaled).sum(1), entr(sampled).sum(1))[0]}
    for prefix, shares in (("", scaled), ("sampled_", sampled), ("unscaled_", unscaled)):
        figures[f"{prefix}nll"] = metrics.nll(np.log(shares), labels)
        figures[f"{prefix}e_aurc"] = metrics.e_aurc(entr(shares).sum(axis=1), wrong)
    return figures
