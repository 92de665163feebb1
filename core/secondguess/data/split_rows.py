"""Giving each row of a data set its split, and saying which rows no fit may use."""

import numpy as np
import pandas as pd

from secondguess.data.dataset import Dataset
from secondguess.data.labels import label_key
from secondguess.data.splits import CAPS, SPLITS, hash_groups, link_groups, plain_forms, splits_of, within_cap
from secondguess.messages import Message
from secondguess.phrasing import count

FEW_TEST_GROUPS = 30


def assign_splits(
    dataset: Dataset, *, seed: int, stored: pd.DataFrame | None = None, unfit: np.ndarray | None = None
) -> tuple[pd.DataFrame, list[Message]]:
    """The rows with `text_id`, `group`, `split` and `spare` filled in, and any warnings about the splits.

    A text that is among the `stored` rows keeps the split that it has there. Rows that are `unfit` to be measured
    or fitted on become spare calibration rows.
    """
    rows, values = dataset.rows.drop(columns="file_group"), dataset.rows["file_group"]
    forms = plain_forms(rows["text"], rows["text_pair"])
    keys = forms if dataset.copy_of is None else pd.Series(forms.to_numpy()[dataset.copy_of], forms.index)
    rows["text_id"] = pd.factorize(keys)[0]
    rows["group"] = link_groups(rows["text_id"].to_numpy(), values)
    if dataset.columns.label is None:
        return rows.assign(split="test", spare=False), []
    unfit = np.zeros(len(rows), dtype=bool) if unfit is None else unfit
    if dataset.gives_splits:
        rows["split"] = rows["split"].mask(unfit, "calibration")
        leaking = _shares_with_later_split(rows) & ~unfit
        rows["spare"] = unfit | leaking
        return rows, _leak_warning(int(leaking.sum())) + _size_warning(rows)

    positions = _positions(keys.where(values == "", values), rows["group"].to_numpy(), ~unfit, seed)
    splits = pd.Series(splits_of(positions), rows.index)
    if stored is not None:
        splits = _stored_splits(forms, stored).groupby(rows["group"]).transform("first").fillna(splits)
    if not (splits[~unfit] == "test").any():
        splits[:] = "test"
    rows["split"], spare = splits.mask(unfit, "calibration").astype("str"), unfit.copy()
    labels = pd.factorize(rows["file_label"].map(label_key))[0]
    for split, cap in CAPS.items():
        inside = np.flatnonzero((rows["split"] == split) & ~unfit)
        spare[inside] = ~within_cap(positions[inside], labels[inside], cap)
    return rows.assign(spare=spare), _size_warning(rows)


def _positions(keys: pd.Series, groups: np.ndarray, usable: np.ndarray, seed: int) -> np.ndarray:
    """A file made of one run's test rows would again be all test, so it alone is hashed another way."""
    has_enough = len(np.unique(groups[usable])) >= FEW_TEST_GROUPS
    salt = str(seed)
    while True:
        positions = hash_groups(keys, groups, salt=salt)
        if not has_enough or {"calibration", "test"} <= set(splits_of(positions[usable])):
            return positions
        salt += "'"


def _stored_splits(forms: pd.Series, stored: pd.DataFrame) -> pd.Series:
    """Missing where a text is new, and everywhere if these are mostly other rows."""
    known = stored["split"].groupby(plain_forms(stored["text"], stored["text_pair"])).first()
    found = forms.map(known).astype(object)
    return found.where(found.notna() & (found.notna().mean() > 0.5))


def _shares_with_later_split(rows: pd.DataFrame) -> np.ndarray:
    order = rows["split"].map(SPLITS.index)
    return (order < order.groupby(rows["group"]).transform("max")).to_numpy()


def _leak_warning(rows: int) -> list[Message]:
    return (
        [
            Message(
                f"Nothing is fitted on {count(rows, 'calibration or dev row')} whose text or group is also in a "
                f"later split.",
                code="shared_texts",
            )
        ]
        if rows
        else []
    )


def _size_warning(rows: pd.DataFrame) -> list[Message]:
    groups = rows.loc[rows["split"] == "test", "group"].nunique()
    return (
        [
            Message(
                f"The test split has only {count(groups, 'distinct text or group', 'distinct texts or groups')}, so "
                f"its figures and their intervals are rough.",
                code="few_test_rows",
            )
        ]
        if groups < FEW_TEST_GROUPS
        else []
    )
