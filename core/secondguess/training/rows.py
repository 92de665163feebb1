"""A labelled file, checked and divided for training."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from secondguess.data.cells import as_text
from secondguess.data.dataset import Dataset, require_same_task
from secondguess.data.labels import label_key
from secondguess.data.splits import SPLIT_NAMES, deal_groups, link_groups, number_texts
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import count, listing

MIN_CLASS_ROWS = 5
HELD_OUT_SHARE, HELD_OUT_CAP = 0.15, 2000
SPENT_SHARE, SPENT_CAP = 0.1, 2000
FEW_HELD_OUT = 30


@dataclass(frozen=True)
class TrainingRows:
    """Frames of `text`, `text_pair` and `label`. `training` also says which rows are `spent` on calibration."""

    training: pd.DataFrame
    held_out: pd.DataFrame
    warnings: list[str]


def mark_given_splits(dataset: Dataset, dev: Dataset | None) -> Dataset:
    """The rows that training may use, with `split` set to `dev` for those that the user holds out."""
    rows, warnings = dataset.rows.assign(split=""), list(dataset.warnings)
    if column := next((name for name in dataset.other if name.casefold() == "split"), None):
        values = dataset.other[column].map(as_text).str.strip().str.casefold()
        splits = values.map(SPLIT_NAMES)
        if (splits == "calibration").any() and splits.isna().any():
            raise UserError(
                f"The split column of {dataset.name} marks rows for training, but also holds "
                f"{listing(sorted(set(values[splits.isna()])))}. Make each row say train, dev or test, or rename the "
                "column to train on all rows."
            )
        if not (splits == "calibration").any():
            warnings.append(
                Message(
                    f"The split column of {dataset.name} holds {listing(sorted(set(values)))}, so it is ignored. To "
                    f"be obeyed, it must say train, dev or test in every row, with some of train.",
                    code="unused_split_column",
                )
            )
        else:
            rows = rows.assign(split=splits.where(splits == "dev", ""))[splits != "test"]
            if tests := int((splits == "test").sum()):
                warnings.append(
                    Message(
                        f"{count(tests, 'row')} of {dataset.name} left out: its split column says test.",
                        code="test_rows_left_out",
                    )
                )
    if dev is not None:
        require_same_task(dataset, dev)
        rows, warnings = pd.concat([rows, dev.rows.assign(split="dev")]), warnings + dev.warnings
    return replace(dataset, rows=rows.reset_index(drop=True), warnings=warnings)


def classes_in(labels: pd.Series, names: pd.Series) -> list[str]:
    """From each row's label and the name of its class. Numbers keep their order, so that label 10 is class 10."""
    numbers, keys = pd.to_numeric(labels.map(label_key), errors="coerce"), names.map(label_key)
    spellings = names.groupby(keys).first()
    if numbers.notna().all():
        spellings = spellings[numbers.groupby(keys).min().sort_values(kind="stable").index]
    return spellings.tolist()


def divide_rows(dataset: Dataset, labels: np.ndarray, classes: list[str], *, spend: bool, seed: int) -> TrainingRows:
    """Equal texts, and rows of one group, stay together."""
    rows = dataset.rows[["text", "text_pair"]].assign(label=labels)
    groups = link_groups(number_texts(rows["text"], rows["text_pair"]), dataset.rows["file_group"])
    is_held_out = (dataset.rows["split"] == "dev").to_numpy()
    _check_classes(dataset.name, labels[~is_held_out], labels, classes)
    warnings = []
    if not is_held_out.any():
        is_held_out = deal_groups(labels, groups, [HELD_OUT_SHARE], [HELD_OUT_CAP], seed=seed) == 0
    elif shared := int(np.isin(groups[is_held_out], groups[~is_held_out]).sum()):
        warnings.append(
            f"{count(shared, 'held-out row shares', 'held-out rows share')} a text or a group with a training row, "
            "which flatters the held-out figures and lowers the temperature."
        )
    if not is_held_out.any() or set(labels) != set(labels[~is_held_out]):
        raise UserError(
            f"{dataset.name} has too few distinct texts or groups to hold some out and still train on every class.",
            "Give more rows, a {group} with more values, or a {dev} file.",
        )
    if is_held_out.sum() < FEW_HELD_OUT:
        warnings.append(
            f"Only {count(int(is_held_out.sum()), 'row is', 'rows are')} held out, so the choice of epoch and the "
            "temperature are rough."
        )
    if absent := [name for position, name in enumerate(classes) if position not in set(labels)]:
        warnings.append(f"No row is of {listing(absent)}, so the model will unlearn that.")
    training = rows[~is_held_out].assign(spent=False)
    if spend:
        parts = deal_groups(labels[~is_held_out], groups[~is_held_out], [SPENT_SHARE], [SPENT_CAP], seed=seed)
        training["spent"] = parts == 0
    return TrainingRows(training, rows[is_held_out], warnings)


def _check_classes(name: str, trained: np.ndarray, every: np.ndarray, classes: list[str]) -> None:
    present, rows = np.unique(every), np.bincount(trained, minlength=len(classes))
    if len(present) < 2:
        raise UserError(
            f"Every row of {name} has the label {listing([classes[present[0]]])}.",
            "Training needs two classes or more: check the column with {label}.",
        )
    if rare := [f"{classes[position]} ({rows[position]})" for position in present if rows[position] < MIN_CLASS_ROWS]:
        raise UserError(
            f"Each class needs at least {MIN_CLASS_ROWS} rows to train on, and {name} has too few of {listing(rare)}.",
            "Add rows, remove those, merge them with {label_map} LABEL=OTHER, or check the column with {label}.",
        )
