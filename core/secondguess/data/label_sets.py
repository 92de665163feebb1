"""The labels of a file whose rows may have any number: as lists, in delimited cells, or in a column for each."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.data.cells import Table, as_text
from secondguess.data.label_cells import MARKERS, as_bits, bits_of, listed
from secondguess.data.labels import label_key
from secondguess.errors import OptionError, UserError
from secondguess.messages import Message
from secondguess.multi_label import NO_LABELS, MultiLabel
from secondguess.phrasing import count, listing
from secondguess.task import NO_CLASS, Task

SEPARATORS = (";", "|", "#", ",", "+", " ")
"""The first that a file has parts its labels."""
EMPTY_SETS = {NO_LABELS, "none", "no label", "no labels", "set()", "()"}
EMPTY = "[]"


def known_labels(task: Task, label_map: Mapping[str, str]) -> list[str] | None:
    """What `read_dataset` takes as `multi_label`, for more rows of a task that is settled."""
    return [*task.classes, *label_map] if task.multi_label else None


def columns_of(table: Table, names: Sequence[str]) -> list[str]:
    """Those that are named for a label, if there are several."""
    keys = set(map(label_key, names))
    found = [column for column in table.cells if label_key(column) in keys]
    return found if len(found) > 1 else []


def with_column_of_sets(table: Table, columns: list[str]) -> Table:
    """In place of columns of noughts and ones, one that lists those with a 1."""
    bits = {name: as_bits(table.cells[name]) for name in columns}
    if others := [name for name, found in bits.items() if found is None]:
        raise UserError(
            f"In {table.name}, a label's column must hold 0 or 1 in every row, and {listing(others)} does not.",
            "Fill it in or remove those rows, or name the columns with {label}.",
        )
    patterns, numbers = np.unique(np.column_stack(list(map(np.asarray, bits.values()))), axis=0, return_inverse=True)
    sets = np.array([_as_cell(np.array(columns, dtype=object)[pattern]) for pattern in patterns], dtype=object)
    cells = table.cells.drop(columns=columns).assign(
        **{",".join(columns): pd.array(sets[numbers.ravel()], dtype="str")}
    )
    return replace(table, cells=cells)


class Spelling(NamedTuple):
    """How a file writes its sets of labels."""

    items: dict[str, list[str]]
    """Those of each cell that is labelled."""
    lists: list[str]
    """The cells that are lists, and not delimited."""
    separator: str | None
    width: int
    """If every cell has a nought or a one for each label, how many."""


def spelling_of(texts: pd.Series, names: Sequence[str], file: str) -> Spelling:
    """`names` are known to be single labels."""
    known = set(map(label_key, names))
    distinct = [text for text in texts.unique() if text and label_key(text) not in MARKERS - known]
    lists = {text: items for text in distinct if label_key(text) not in known and (items := _items(text)) is not None}
    delimited = [text for text in distinct if text not in lists]
    separator = separator_in(delimited, names)
    found = lists | {
        one: [one] if label_key(one) in known or not separator else one.split(separator) for one in delimited
    }
    widths = {len(bits_of(items)) for items in found.values()}
    width = min(widths) if len(widths) == 1 and min(widths) > 1 else 0
    if not width and max(widths, default=0) > 2:
        raise OptionError(
            "label", f"holds lists of noughts and ones in {file}, but not one for each label in every row."
        )
    return Spelling(found, list(lists), separator, width)


def sets_in(cells: pd.Series, names: Sequence[str], file: str) -> tuple[pd.Series, int, list[Message]]:
    """Each as a JSON list, or empty for a row that nobody has labelled. Also the `Spelling`'s width."""
    texts = cells.map(as_text).astype("str").str.strip()
    found, lists, _, width = spelling_of(texts, names, file)
    if width:
        found = {text: [f"{place}" for place in np.flatnonzero(bits_of(items))] for text, items in found.items()}
    read, warnings = {text: _as_cell(items) for text, items in found.items()}, []
    # A file that has a way to say "no label" does not say so by saying nothing.
    if not (lists or width) and read and (empty := int((texts == "").sum())):
        read[""] = EMPTY
        text = f"In {file}, an empty cell is read as a text to which no label applies: {count(empty, 'row')}."
        advice = f"If those are not labelled yet, write {NO_LABELS} where none applies."
        warnings.append(Message(f"{text} {advice}", code="empty_sets"))
    return texts.map(lambda text: read.get(text, "")).astype("str"), width, warnings


def separator_in(cells: Iterable[str], names: Sequence[str]) -> str | None:
    """A plus or a space may well be part of a name, so it counts only between known labels or numbers."""
    known = set(map(label_key, names))
    cells = [cell for cell in cells if label_key(cell) not in known]

    def parts_labels(separator: str, cell: str) -> bool:
        parts = [label_key(part) for part in cell.split(separator)]
        return len(parts) > 1 and (separator not in "+ " or all(part in known or part.isdecimal() for part in parts))

    return next((one for one in SEPARATORS if any(parts_labels(one, cell) for cell in cells)), None)


def without_labels(sets: pd.Series, labels: Sequence[str]) -> pd.Series:
    keys = set(map(label_key, labels))
    kept = {cell: _as_cell(one for one in json.loads(cell) if label_key(one) not in keys) for cell in sets.unique()}
    return sets.map(kept).astype("str")


def single_labels(sets: pd.Series) -> pd.Series:
    """Each label of each set, by the set's row."""
    return sets.map({cell: json.loads(cell or EMPTY) for cell in sets.unique()}).explode().dropna().astype("str")


def outcomes_of(file_labels: pd.Series, mapping: Mapping[str, int], task: Task) -> np.ndarray:
    """Each row's label as the task has it, from the class of each of the file's labels."""
    if not isinstance(task, MultiLabel) or (file_labels == "").all():
        return file_labels.map(mapping).fillna(NO_CLASS).to_numpy(dtype=np.int64)
    named = {cell: [task.classes[mapping[one]] for one in json.loads(cell)] for cell in file_labels.unique()}
    return file_labels.map({cell: task.outcome_of(names) for cell, names in named.items()}).to_numpy(dtype=object)


def require_every_column(columns: Sequence[str], mapping: Mapping[str, int], classes: Sequence[str], file: str) -> None:
    """A label that has no column is not known to be absent."""
    have = sorted({mapping[column] for column in columns})
    if lacking := [name for place, name in enumerate(classes) if place not in have]:
        raise UserError(
            f"{file} has no column for {listing(lacking)}, so it does not say which texts have those labels.",
            "To analyse the others, pass {classes:={}}",
            ",".join(classes[place] for place in have),
        )


def _items(cell: str) -> list[str] | None:
    if label_key(cell) in EMPTY_SETS:
        return []
    if found := re.fullmatch(r"[({]('.*?),?[)}]", cell):  # As pandas writes a tuple or a set.
        cell = f"[{found[1]}]"
    if re.fullmatch(r"\[\s*(?:True|False)(?:[,\s]+(?:True|False))*\]", cell):
        return re.findall(r"\w+", cell)
    if re.fullmatch(r"\[[\d. \s]*\]|\[('[^']*'\s+)+'[^']*'\]", cell):  # NumPy writes an array with no commas.
        return [item.strip("'") for item in re.findall(r"'[^']*'|[\d.]+", cell)]
    return listed(cell)


def _as_cell(labels: Iterable[str]) -> str:
    return json.dumps(sorted({label.strip() for label in labels} - {""}), ensure_ascii=False)
