"""Labelled rows, ready for a model."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from secondguess import limits
from secondguess.data.annotations import answered, has_answers
from secondguess.data.cells import Table, as_text, require_short
from secondguess.data.columns import Columns
from secondguess.data.label_cells import labels_in
from secondguess.data.label_sets import outcomes_of, require_every_column, sets_in, single_labels, without_labels
from secondguess.data.labels import label_key, match_labels
from secondguess.data.reading import read_with_columns
from secondguess.data.sources import Source
from secondguess.data.splits import SPLIT_NAMES, number_texts
from secondguess.errors import OptionError, UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions
from secondguess.phrasing import count, listing
from secondguess.task import Task


@dataclass(frozen=True)
class Dataset:
    """`rows` has `row` (its position in the file), `text`, `text_pair`, `file_label`, `file_group` and `split`.

    `marked_train` is there if the file's own split column has rows for training.
    A missing pair, group or split is an empty string. `other` has the file's remaining columns. Both are
    indexed by an id, which is `row` for the main file and counts on through any further files.
    """

    name: str
    format: str
    columns: Columns
    rows: pd.DataFrame
    other: pd.DataFrame
    warnings: list[Message]
    rejections: frozenset[str] = frozenset()
    """The labels that only say what a row is not."""
    copy_of: np.ndarray | None = None
    """Where there are no texts to show it, the position of the first row that each row repeats."""
    out_of_scope: "Dataset | None" = None
    """The file's rows that no class fits, which are not among its `rows`."""
    has_label_sets: bool = False
    """Whether each `file_label` is a JSON list of any number of labels."""
    label_width: int = 0
    """How many noughts and ones each label's cell has, if it has one for each label."""

    @property
    def labels(self) -> pd.Series:
        """Every label that a row has, by the row's id."""
        return _labels_of(self.rows, self.has_label_sets)

    @property
    def label_columns(self) -> list[str]:
        """Those of noughts and ones that the sets of labels were made from, if any, or their places in a cell."""
        if self.label_width:
            return list(map(str, range(self.label_width)))
        names = (self.columns.label or "").split(",")
        return names if self.has_label_sets and len(names) > 1 else []

    @property
    def files(self) -> str:
        """What a count of all its rows is a count of."""
        return self.name if self.rows["row"].is_unique else f"{self.name} and the other splits' files"

    @property
    def gives_splits(self) -> bool:
        return bool((self.rows["split"] != "").any())

    @property
    def texts(self) -> list[str]:
        return self.rows["text"].tolist()

    @property
    def pairs(self) -> list[str] | None:
        return None if self.columns.pair is None else self.rows["text_pair"].tolist()

    def outcomes(self, task: Task, label_map: Mapping[str, str]) -> np.ndarray:
        """Each row's label as the task has it."""
        labels = [*self.labels.unique(), *self.label_columns]
        mapping = match_labels(labels, task.label_classes, label_map, exclusive=not task.multi_label)
        if self.label_columns:
            require_every_column(self.label_columns, mapping, task.classes, self.name)
        return outcomes_of(self.rows["file_label"], mapping, task)

    def describe(self) -> dict[str, Any]:
        """What `inspect` reports. A class goes by its first spelling in the file."""
        labels = self.labels
        spellings = labels.groupby(labels.map(label_key), sort=False).agg(["first", "size"])
        spellings = spellings.sort_values("size", ascending=False, kind="stable")
        return {
            "rows": len(self.rows),
            "format": self.format,
            **self.columns._asdict(),
            "other_columns": list(self.other.columns),
            "classes": dict(zip(spellings["first"], spellings["size"].tolist(), strict=True)),
            "out_of_scope": len(self.out_of_scope.rows) if self.out_of_scope else 0,
            "examples": self.rows[["text", "text_pair", "file_label"]]
            .rename(columns={"file_label": "label"})
            .head(3)
            .to_dict("records"),
            "warnings": self.warnings,
            "warning_codes": [warning.code for warning in self.warnings],
        }


def read_dataset(
    source: Source,
    options: ReadOptions,
    *,
    obey_split_column: bool = True,
    needs_labels: bool = True,
    name: str | None = None,
    target: str | None = None,
    multi_label: Sequence[str] | None = None,
) -> Dataset:
    """Unless it `needs_labels`, the label column may be None, and then every `file_label` is empty.

    With `multi_label`, a row may have any number of labels. It lists the names that are known to be labels.
    """
    table, columns, guesses = read_with_columns(source, options, needs_labels, multi_label)
    has_sets = multi_label is not None and columns.label is not None
    table = replace(table, name=name or table.name)
    require_short_texts(table, filter(None, columns[:2]))

    def cells(column: str | None) -> pd.Series:
        values = [""] * len(table.cells) if column is None else [as_text(v) for v in table.cells[column].tolist()]
        return pd.Series(values, dtype="str")

    labels, rejections = labels_in(cells(columns.label), target), frozenset[str]()
    used, width = [name for name in columns[:3] if name], 0
    if has_sets:
        labels, width, notes = sets_in(cells(columns.label), [*(multi_label or ()), *options.out_of_scope], table.name)
        guesses = guesses + notes
        if has_answers(table, columns.label):
            labels, used = answered(labels, cells("answer"), were_proposed=False), [*used, "answer"]
    elif has_answers(table, columns.label):
        proposed = labels_in(cells(columns.label)) if columns.label == "label" else labels
        labels = answered(proposed, cells("answer"), were_proposed=columns.label == "label")
        rejections, used = frozenset(labels[cells("answer") == "reject"]) - {""}, [*used, "answer"]
    rows = pd.DataFrame(
        {
            "row": np.arange(len(table.cells)),
            "text": cells(columns.text),
            "text_pair": cells(columns.pair),
            "file_label": labels,
            "file_group": cells(columns.group).str.strip(),
            "split": "",
        }
    )
    rows, set_aside = _without_empty_rows(rows, table, columns)
    is_ignored, ignored = _with_labels(
        rows, table, "ignore_label", options.ignore_label if columns.label else (), has_sets
    )
    if is_ignored.any():
        text = f"{count(int(is_ignored.sum()), 'row')} of {table.name} set aside for their label, as asked."
        ignored.insert(0, Message(text, code="ignored_rows"))
    rows = rows[~is_ignored]
    fits_none, unused = _with_labels(rows, table, "out_of_scope", options.out_of_scope, has_sets)
    if has_sets and fits_none.any():  # A set can be empty, so such rows are like any others.
        rows = rows.assign(file_label=without_labels(rows["file_label"], options.out_of_scope))
        fits_none[:] = False
    classes = _labels_of(rows, has_sets).drop_duplicates().map(label_key).nunique()
    limits.require_at_most(
        classes, limits.MAX_CLASSES, table.name, "different labels", "Check the column with {label}."
    )
    warnings = [
        *table.warnings,
        *guesses,
        *set_aside,
        *ignored,
        *unused,
        *_conflicting_labels(rows[~rows["file_label"].isin(rejections)], table),
    ]
    other = table.cells.loc[rows.index].drop(columns=used)
    split_column = next((name for name in other if name.casefold() == "split"), None)
    if split_column and obey_split_column and columns.label:
        splits, warning = _given_splits(cells(split_column)[rows.index], table.name)
        warnings += [warning] if warning else []
        if splits is not None:
            rows, other = rows.assign(split=splits), other.drop(columns=split_column)
            marked = cells(split_column)[rows.index].str.strip().str.casefold().str.startswith("train")
            rows = rows.assign(marked_train=marked) if marked.any() else rows
    whole = Dataset(
        table.name, table.format, columns, rows, other, [], rejections, has_label_sets=has_sets, label_width=width
    )
    if not fits_none.any():
        return replace(whole, warnings=warnings)
    outside = replace(whole, rows=rows[fits_none], other=other[fits_none])
    return replace(whole, rows=rows[~fits_none], other=other[~fits_none], warnings=warnings, out_of_scope=outside)


def require_short_texts(table: Table, columns: Iterable[str]) -> None:
    for column in columns if len(table.cells) else ():
        lengths = table.cells[column].astype("str").str.len().fillna(0).to_numpy()
        require_short(int(lengths.max()), f"{table.unit.capitalize()} {table.lines[lengths.argmax()]} of {table.name}")


def join_splits(parts: dict[str, Dataset]) -> Dataset:
    """One data set from a file for each split. It takes its name from the first."""
    rows, other, warnings = [], [], []
    next_id = 0
    for split, part in parts.items():
        require_same_task(next(iter(parts.values())), part)
        ids = part.rows.index + next_id
        rows.append(part.rows.assign(split=split).set_axis(ids))
        other.append(part.other.set_axis(ids))
        warnings += part.warnings
        next_id = ids[-1] + 1
    joined = pd.concat(other)
    mixed = {name: joined[name].map(as_text).astype("str") for name in joined if joined[name].dtype == object}
    rejections = frozenset[str]().union(*(part.rejections for part in parts.values()))
    outside = {split: part.out_of_scope for split, part in parts.items() if part.out_of_scope}
    return replace(
        next(iter(parts.values())),
        rows=pd.concat(rows),
        other=joined.assign(**mixed),
        warnings=warnings,
        rejections=rejections,
        out_of_scope=join_splits(outside) if outside else None,
    )


def require_same_task(main: Dataset, other: Dataset) -> None:
    if (main.columns.pair is None) != (other.columns.pair is None):
        raise UserError(f"Only one of {main.name} and {other.name} has pairs of texts. Give both the same columns.")


def pairs_of(rows: pd.DataFrame) -> list[str] | None:
    """The second texts of a table of rows, if it has any."""
    return rows["text_pair"].tolist() if "text_pair" in rows and (rows["text_pair"] != "").any() else None


def hash_frame(frame: pd.DataFrame) -> str:
    """A digest of the names, the values and their order."""
    digest = hashlib.sha256()
    for name in frame:
        digest.update(ascii((name, frame[name].tolist())).encode())
    return digest.hexdigest()


def _without_empty_rows(rows: pd.DataFrame, table: Table, columns: Columns) -> tuple[pd.DataFrame, list[Message]]:
    needed = {"text": "text"} | ({"label": "file_label"} if columns.label else {})
    needed |= {"second text": "text_pair"} if columns.pair else {}
    warnings = []
    for role, column in needed.items():
        empty = rows[column].str.strip() == ""
        if empty.all():
            raise UserError(
                f"No row of {table.name} has a {role}.", "Check the columns with {text}, {pair} and {label}."
            )
        if empty.any():
            warnings.append(
                Message(
                    f"{count(int(empty.sum()), 'row')} of {table.name} set aside for an empty {role}: "
                    f"{_places(table, rows.index[empty])}.",
                    code="empty_rows",
                )
            )
        rows = rows[~empty]
    return rows, warnings


def _with_labels(
    rows: pd.DataFrame, table: Table, option: str, labels: tuple[str, ...], has_sets: bool
) -> tuple[pd.Series, list[Message]]:
    """Which rows have one of the labels that an option names, and a warning of any that none has."""
    if not labels:
        return pd.Series(False, rows.index), []
    keys = _labels_of(rows, has_sets).map(label_key)
    is_named = pd.Series(rows.index.isin(keys.index[keys.isin([label_key(label) for label in labels])]), rows.index)
    if is_named.all():
        raise OptionError(option, f"leaves no row of {table.name}.", "To do without labels, pass {label:none}.")
    unused = [label for label in labels if label_key(label) not in set(keys)]
    text = f"names {listing(unused)}, which no row of {table.name} has as its label."
    return is_named, [Message(text, code="unused_option", subject=option)] if unused else []


def _labels_of(rows: pd.DataFrame, has_sets: bool) -> pd.Series:
    return single_labels(rows["file_label"]) if has_sets else rows["file_label"][rows["file_label"] != ""]


def _conflicting_labels(rows: pd.DataFrame, table: Table) -> list[Message]:
    text_ids = number_texts(rows["text"], rows["text_pair"])
    conflicts = (rows["file_label"].map(label_key).groupby(text_ids).transform("nunique") > 1).to_numpy()
    if not conflicts.any():
        return []
    first = rows.index[text_ids == text_ids[conflicts][0]]
    texts = count(len(set(text_ids[conflicts])), "text is", "texts are")
    return [
        Message(
            f"In {table.name}, {texts} repeated with different labels, the first at {_places(table, first)}.",
            code="conflicting_labels",
        )
    ]


def _places(table: Table, positions: pd.Index) -> str:
    return f"{table.unit}{'s' if len(positions) > 1 else ''} {listing(table.lines[positions].tolist(), 8)}"


def _given_splits(values: pd.Series, name: str) -> tuple[pd.Series | None, Message | None]:
    values = values.str.strip().str.casefold()
    splits = values.map(SPLIT_NAMES)
    if splits.isna().any() or not {"calibration", "test"} <= set(splits):
        return None, (
            Message(
                f"The split column of {name} holds {listing(sorted(set(values)))}, so it is kept as an ordinary "
                f"column. To set the splits, it must say calibration, dev or test in every row, with some of both "
                f"calibration and test.",
                code="unused_split_column",
            )
        )
    return splits, None
