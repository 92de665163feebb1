"""The splits of a planned run, given what the model has seen and what the run's folder already holds."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from secondguess.data.dataset import Dataset
from secondguess.data.label_checks import CLEAR
from secondguess.data.split_rows import assign_splits
from secondguess.data.splits import SPLITS, plain_forms
from secondguess.errors import UserError
from secondguess.messages import FLATTERING, Message
from secondguess.models.info import ModelInfo
from secondguess.phrasing import count, percent
from secondguess.store.manifest import read_manifest
from secondguess.store.stages import Stage

MOSTLY_SEEN = 0.9
"""Past this share, the user can only mean to look at the training rows themselves."""
LEARNED_RATIO, ENOUGH_TO_FIT = 0.8, 100


class Splits(NamedTuple):
    rows: pd.DataFrame
    origin: Literal["given", "hashed", "kept"]
    warnings: list[Message]


def plan_splits(dataset: Dataset, reference: Dataset | None, source: ModelInfo, folder: Path, seed: int) -> Splits:
    seen, warnings = _seen_in_training(dataset, reference, source), []
    has_new_tests = not dataset.gives_splits or (dataset.rows["split"][~seen] == "test").any()
    is_set_aside = seen.mean() <= MOSTLY_SEEN and has_new_tests and dataset.columns.label is not None
    if seen.any():
        trained = f"The model was trained on {int(seen.sum()):,} of these {count(len(seen), 'row')}"
        warnings.append(
            Message(f"{trained}. Those can be browsed, but nothing is measured or fitted on them.", code="seen_rows")
            if is_set_aside
            else Message(f"{trained}. That flatters every figure: analyse rows that it has not seen.", code=FLATTERING)
        )
    stored = None if dataset.gives_splits else _dealt_earlier(folder, dataset, seed)
    rows, about_splits = assign_splits(dataset, seed=seed, stored=stored, unfit=seen & is_set_aside)
    return Splits(
        rows, "given" if dataset.gives_splits else "hashed" if stored is None else "kept", warnings + about_splits
    )


def without_learned_rows(dataset: Dataset, rows: pd.DataFrame, wrong: np.ndarray, seed: int) -> Splits | None:
    """Other splits if the model does clearly better on the rows marked train, which would then mislead every fit."""
    if "marked_train" not in rows:
        return None
    marked = rows["marked_train"].to_numpy()
    own, other = wrong[marked], wrong[~marked]
    error = np.sqrt(wrong.var() * (1 / len(own) + 1 / len(other)))
    if own.mean() >= min(LEARNED_RATIO * other.mean(), other.mean() - CLEAR * error):
        return None
    unsplit = replace(dataset, rows=dataset.rows.assign(split=""))
    hashed, warnings = assign_splits(unsplit, seed=seed, unfit=marked | rows["spare"].to_numpy())
    if ((rows["split"] != "test") & ~marked).sum() >= ENOUGH_TO_FIT:  # Then the test rows can stay as they are.
        fitting = np.where(hashed["split"] == "dev", "dev", "calibration")
        given = replace(dataset, rows=dataset.rows.assign(split=np.where(rows["split"] == "test", "test", fitting)))
        hashed, warnings = assign_splits(given, seed=seed, unfit=marked)
    notice = Message(
        f"The model is wrong on {percent(own.mean())} of the rows marked train and on {percent(other.mean())} of the "
        "others, so it has learned those. Nothing is fitted on them, and some of the others calibrate instead.",
        code="learned_rows",
    )
    return Splits(hashed.assign(label=rows["label"]), "given", [notice, *warnings])


def _seen_in_training(dataset: Dataset, reference: Dataset | None, source: ModelInfo) -> np.ndarray:
    texts, pairs = dataset.rows["text"], dataset.rows["text_pair"]
    seen = np.zeros(len(texts), dtype=bool)
    if source.card is not None:
        seen |= np.asarray(source.card.has_seen(texts, pairs))
    if reference is not None:
        seen |= (
            plain_forms(texts, pairs).isin(plain_forms(reference.rows["text"], reference.rows["text_pair"])).to_numpy()
        )
    return seen


def _dealt_earlier(folder: Path, dataset: Dataset, seed: int) -> pd.DataFrame | None:
    """The rows of a run from before format 5, whose splits were dealt class by class and cannot be worked out again."""
    with suppress(UserError, KeyError):
        manifest = read_manifest(folder)
        data = manifest.data
        is_alike = manifest.seed == seed and data.columns.group == dataset.columns.group
        if is_alike and data.splits == "kept":
            rows = Stage(folder, "rows", manifest.stages["rows"]).table("rows")
            return rows if set(rows["split"]) == set(SPLITS) else None
    return None
