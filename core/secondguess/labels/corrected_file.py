"""The reviewed file again, with the reviewed labels in place of the file's."""

from contextlib import suppress

import pandas as pd

from secondguess.data.cells import as_text
from secondguess.data.formats.table import read_table
from secondguess.data.formats.writers import free_names
from secondguess.data.labels import label_key
from secondguess.errors import UserError
from secondguess.labels.corrected_cells import sets_of, with_label_sets, with_labels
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
    fixed = marks["label"][marks["verdict"] == "wrong_label"]
    if file.task.multi_label:
        label, table = with_label_sets(table, file, fixed, review.run.record.data.label_mapping)
    else:
        label = table[columns.label]
        table = table.assign(**{str(columns.label): with_labels(label, fixed.map(_spellings(file)))})
    added = pd.DataFrame({"original_label": label, "review_verdict": marks["verdict"], "review_note": marks["note"]})
    added = added.reindex(table.index).astype({"review_verdict": "str", "review_note": "str"})
    table = table.set_axis(free_names(table.columns, added.columns), axis=1)
    return table.join(added).reset_index(drop=True), [FROM_RUN] if source is None else []


def _spellings(file: LabelledFile) -> dict[str, str]:
    """Each class as the file most often writes it."""
    commonest = file.rows.groupby("label")["file_label"].agg(lambda labels: labels.value_counts().index[0])
    is_numbered = all(label_key(spelling) == str(position) for position, spelling in commonest.items())
    return {name: commonest.get(i, str(i) if is_numbered else name) for i, name in enumerate(file.task.classes)}


def _source_cells(file: LabelledFile) -> pd.DataFrame | None:
    """The whole file, by id, if it still holds exactly the run's rows."""
    rows = file.rows
    if file.source is None or not file.has_source:
        return None
    with suppress(UserError, KeyError):
        cells = read_table(file.source, ReadOptions(**dict(file.columns), **file.reading)).cells
        texts = cells.loc[rows.index, file.columns.text].map(as_text)
        labels = (
            sets_of(file)[rows.index]
            if file.task.multi_label
            else cells.loc[rows.index, file.columns.label].map(as_text)
        )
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
