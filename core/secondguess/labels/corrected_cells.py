"""Writing corrected labels into a file's cells, in the way that the file writes its own."""

import json
from contextlib import suppress

import pandas as pd

from secondguess.data.cells import as_text
from secondguess.data.dataset import read_dataset
from secondguess.data.label_cells import FASTTEXT_PREFIX, bits_of
from secondguess.data.label_sets import Spelling, spelling_of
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
    spelling, written = spelling_of(cells[file.rows.index], [*mapping], column), {}
    has_empty_cells = (cells[file.rows.index] == "").any()
    for row, labels in wanted.items():
        old = [item.strip() for item in spelling.items.get(cells[row], [])]
        if spelling.width:
            bits = [mapping[f"{at}"] in labels if f"{at}" in mapping else bit for at, bit in enumerate(bits_of(old))]
            items = [f"{int(bit)}" for bit in bits]
        else:  # A label that the model does not have is none of the correction's business.
            own = set(map(label_key, spellings.values())) | set(map(label_key, mapping))
            items = [spellings[name] for name in labels] + [item for item in old if label_key(item) not in own]
        # Spelling out an empty set would change what the file's empty cells mean.
        written[row] = _cell(items, spelling) or ("" if has_empty_cells else NO_LABELS)
    return table[column], table.assign(**{column: with_labels(cells, pd.Series(written, dtype="str"))})


def _cell(items: list[str], spelling: Spelling) -> str:
    if any(cell.startswith(FASTTEXT_PREFIX) for cell in spelling.lists):
        return " ".join(FASTTEXT_PREFIX + item for item in items)
    if any(spelling.items[cell] for cell in spelling.lists):
        return json.dumps([int(item) if item.isdecimal() else item for item in items], ensure_ascii=False)
    return (spelling.separator or ";").join(items)
