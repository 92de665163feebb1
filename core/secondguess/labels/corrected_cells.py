"""Writing corrected labels into a file's cells, in the way that the file writes its own."""

import json
from contextlib import suppress

import pandas as pd

from secondguess.data.cells import as_text
from secondguess.data.dataset import read_dataset
from secondguess.data.label_cells import bits_of, listed
from secondguess.data.label_sets import separator_in
from secondguess.data.labels import label_key, number_of
from secondguess.labels.labelled_file import LabelledFile
from secondguess.multi_label import NO_LABELS, labels_named
from secondguess.options import ReadOptions


def with_labels(labels: pd.Series, fixed: pd.Series) -> pd.Series:
    """Numbers and booleans stay what they are, where the new labels allow it."""
    if labels.dtype.kind in "biuf":
        with suppress(ValueError):
            values = pd.to_numeric(fixed.replace({"True": "1", "False": "0"})).astype(labels.dtype)
            (typed := labels.copy())[fixed.index] = values
            return typed
    (texts := labels.map(as_text).astype("str"))[fixed.index] = fixed.astype("str")
    return texts


def sets_of(file: LabelledFile) -> pd.Series:
    """The sets of labels that the file now holds, by id."""
    assert file.source is not None
    options = ReadOptions(**dict(file.columns), **file.reading)
    return read_dataset(file.source, options, multi_label=file.task.classes).rows["file_label"]


def with_label_sets(
    table: pd.DataFrame, file: LabelledFile, fixed: pd.Series, mapping: dict[str, str]
) -> tuple[pd.Series, pd.DataFrame]:
    """The labels as they were, and the table with the `fixed` ones. `mapping` has the class of each label."""
    column, classes, wanted = str(file.columns.label), file.task.classes, fixed.map(labels_named)
    if column not in table:  # Each label has a column of its own.
        corrected = {}
        for name in column.split(","):
            marks = (
                ("False", "True") if set(table[name].map(as_text).map(label_key)) & {"true", "false"} else ("0", "1")
            )
            has = [marks[mapping[name] in labels] for labels in wanted]
            corrected[name] = with_labels(table[name], pd.Series(has, wanted.index, dtype="str"))
        return pd.Series(file.task.names(file.rows["label"]), file.rows.index), table.assign(**corrected)

    cells = table[column].map(as_text).astype("str").str.strip()
    is_numbered = all(number_of(label) is not None for label in mapping)
    first = min((number_of(label) or 0) - classes.index(name) for label, name in mapping.items()) if mapping else 0
    spellings = {name: str(place + first) if is_numbered else name for place, name in enumerate(classes)}
    spellings |= {name: label for label, name in mapping.items()}
    lists = [items for cell in cells.unique() if (items := listed(cell)) is not None]
    separator = separator_in(cells.unique(), list(mapping)) or ";"

    def cell_of(labels: list[str]) -> str:
        if lists and all(len(bits_of(items)) == len(classes) for items in lists):
            return json.dumps([int(name in labels) for name in classes])
        items = [spellings[name] for name in labels]
        if lists:
            return json.dumps(list(map(int, items)) if is_numbered else items, ensure_ascii=False)
        # Spelling out an empty set would change what the file's empty cells mean.
        return separator.join(items) or ("" if (cells[file.rows.index] == "").any() else NO_LABELS)

    return table[column], table.assign(**{column: with_labels(cells, wanted.map(cell_of))})
