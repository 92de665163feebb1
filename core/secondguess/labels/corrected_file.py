"""The reviewed file again, with the reviewed labels in place of the file's."""

from contextlib import suppress

import pandas as pd

from secondguess.data.cells import as_text
from secondguess.data.formats.table import read_table
from secondguess.data.formats.writers import free_names
from secondguess.data.labels import label_key
from secondguess.errors import UserError
from secondguess.labels.labelled_file import LabelledFile
from secondguess.labels.marks import Marks
from secondguess.options import ReadOptions

FROM_RUN = (
    "The rows are not available as one unchanged file of plain labels, so they come from the run, with any "
    "splits. Their columns may be in another order, and a row that was set aside is missing."
)


def corrected_rows(review: Marks) -> tuple[pd.DataFrame, list[str]]:
    """The table, and a warning if it is not made from the file itself."""
    file, marks = review.plan.file, review.marks
    columns, source = file.columns, _source_cells(file)
    table = _stored_cells(file) if source is None else source
    label = table[columns.label]
    fixed = marks["label"][marks["verdict"] == "wrong_label"].map(_spellings(file))
    corrected = _with_labels(label, fixed)
    added = pd.DataFrame({"original_label": label, "review_verdict": marks["verdict"], "review_note": marks["note"]})
    added = added.reindex(table.index).astype({"review_verdict": "str", "review_note": "str"})
    table = table.assign(**{str(columns.label): corrected})
    table = table.set_axis(free_names(table.columns, added.columns), axis=1)
    return table.join(added).reset_index(drop=True), [FROM_RUN] if source is None else []


def _with_labels(labels: pd.Series, fixed: pd.Series) -> pd.Series:
    """Numbers and booleans stay what they are, where the new labels allow it."""
    if labels.dtype.kind in "biuf":
        with suppress(ValueError):
            values = pd.to_numeric(fixed.replace({"True": "1", "False": "0"})).astype(labels.dtype)
            (typed := labels.copy())[fixed.index] = values
            return typed
    (texts := labels.map(as_text).astype("str"))[fixed.index] = fixed.astype("str")
    return texts


def _spellings(file: LabelledFile) -> dict[str, str]:
    """Each class as the file most often writes it."""
    commonest = file.rows.groupby("label")["file_label"].agg(lambda labels: labels.value_counts().index[0])
    is_numbered = all(label_key(spelling) == str(position) for position, spelling in commonest.items())
    return {name: commonest.get(i, str(i) if is_numbered else name) for i, name in enumerate(file.classes)}


def _source_cells(file: LabelledFile) -> pd.DataFrame | None:
    """The whole file, by id, if it still holds exactly the run's rows."""
    rows = file.rows
    if file.source is None or not file.has_source:
        return None
    with suppress(UserError, KeyError):
        cells = read_table(file.source, ReadOptions(**dict(file.columns), **file.reading)).cells
        texts, labels = (cells.loc[rows.index, name].map(as_text) for name in (file.columns.text, file.columns.label))
        same_other = cells.loc[rows.index, file.other.columns].map(as_text).equals(file.other.map(as_text))
        if same_other and (texts == rows["text"]).all() and (labels.str.strip() == rows["file_label"]).all():
            return cells
    return None


def _stored_cells(file: LabelledFile) -> pd.DataFrame:
    columns = file.columns
    names = {"text": columns.text, "text_pair": columns.pair, "file_label": columns.label}
    cells = pd.DataFrame({name: file.rows[ours] for ours, name in names.items() if name}).join(file.other)
    has_split = any(name.casefold() == "split" for name in cells)
    return cells if has_split or "split" not in file.rows else cells.assign(split=file.rows["split"])
