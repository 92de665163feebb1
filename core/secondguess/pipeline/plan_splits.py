"""The splits of a planned run, given what the model has seen and what the run's folder already holds."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from secondguess.data.dataset import Dataset
from secondguess.data.split_rows import assign_splits
from secondguess.data.splits import SPLITS, plain_forms
from secondguess.errors import UserError
from secondguess.model.source import ModelSource
from secondguess.phrasing import EVERY_FIGURE, count
from secondguess.runs.manifest import read_manifest
from secondguess.runs.stages import Stage

MOSTLY_SEEN = 0.9
"""Past this share, the user can only mean to look at the training rows themselves."""


class Splits(NamedTuple):
    rows: pd.DataFrame
    origin: Literal["given", "hashed", "kept"]
    warnings: list[str]


def plan_splits(dataset: Dataset, reference: Dataset | None, source: ModelSource, folder: Path, seed: int) -> Splits:
    seen, warnings = _seen_in_training(dataset, reference, source), []
    has_new_tests = not dataset.gives_splits or (dataset.rows["split"][~seen] == "test").any()
    is_set_aside = seen.mean() <= MOSTLY_SEEN and has_new_tests and dataset.columns.label is not None
    if seen.any():
        trained = f"The model was trained on {int(seen.sum()):,} of these {count(len(seen), 'row')}"
        warnings.append(
            f"{trained}. Those can be browsed, but nothing is measured or fitted on them."
            if is_set_aside
            else f"{trained}. That flatters {EVERY_FIGURE}: analyse rows that it has not seen."
        )
    stored = None if dataset.gives_splits else _dealt_earlier(folder, dataset, seed)
    rows, about_splits = assign_splits(dataset, seed=seed, stored=stored, unfit=seen & is_set_aside)
    return Splits(
        rows, "given" if dataset.gives_splits else "hashed" if stored is None else "kept", warnings + about_splits
    )


def _seen_in_training(dataset: Dataset, reference: Dataset | None, source: ModelSource) -> np.ndarray:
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
    with suppress(UserError, KeyError, TypeError):
        manifest = read_manifest(folder)
        data = manifest["data"]
        is_alike = manifest["seed"] == seed and data["columns"].get("group") == dataset.columns.group
        if is_alike and data.get("splits", "kept") == "kept":
            rows = Stage(folder, "rows", manifest["stages"]["rows"]).table("rows")
            return rows if set(rows["split"]) == set(SPLITS) else None
    return None
