"""Planning the analysis of outputs that were computed elsewhere."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.plan import Plan, checked_against, plan_for
from secondguess.analysis.request import Request
from secondguess.data.columns import NO_LABEL, NO_PAIR, Columns
from secondguess.data.copies import certain_copies
from secondguess.data.dataset import Dataset, read_dataset, require_same_task
from secondguess.data.formats.arrays_file import Imported, check_arrays, holds_arrays, read_arrays
from secondguess.data.formats.arrow_rows import frame_of
from secondguess.data.labels import match_labels
from secondguess.data.outputs_table import arrays_in_table
from secondguess.errors import OptionError, UserError
from secondguess.messages import Message
from secondguess.models.imported import ImportedOutputs
from secondguess.options import ReadOptions
from secondguess.store.workspace import Workspace
from secondguess.task import NO_CLASS


def plan_import(request: Request, arrays: dict[str, Any], workspace: Workspace) -> Plan:
    """The outputs are in the request's data, which may be a table or a mapping, or among the `arrays`, or in both."""
    if request.name is not None:
        workspace.folder(request.name)
    arrays = {key: value for key, value in arrays.items() if value is not None}
    file: Any = request.data
    path = Path(file).expanduser() if isinstance(file, str | Path) else None
    reading, warnings, is_table = (
        ReadOptions(ignore_label=request.reading.ignore_label, out_of_scope=request.reading.out_of_scope),
        list[Message](),
        False,
    )
    if path and holds_arrays(path):
        given = read_arrays(path)
    elif is_table := bool(path) or frame_of(file) is not None:
        columns = {role: arrays.pop(role) for role in Columns._fields if isinstance(arrays.get(role), str | int)}
        reading = replace(request.reading, **columns)
        given, warnings = arrays_in_table(file, reading)
    elif file is None or isinstance(file, Mapping):
        given = dict(file or {})
    else:
        raise UserError(f"Give a file, a DataFrame, or arrays by name as in logits=..., not a {type(file).__name__}.")
    title = path.name if path else "the arrays"
    found = check_arrays(given | arrays, title)
    dataset = _dataset_of(replace(found, warnings=warnings + found.warnings), title, reading)
    others = {}
    if request.reference is not None:
        if "text" not in found.columns:
            raise OptionError("reference", "is compared with the texts, so import an array called text too.")
        others["reference"] = read_dataset(
            request.reference, replace(reading if is_table else request.reading, group=None), obey_split_column=False
        )
        require_same_task(dataset, others["reference"])
    request = replace(request, data=path if path and not arrays else found.columns, reading=reading)
    plan = plan_for(request, request.settings, workspace, ImportedOutputs(found), dataset, others)
    plan = replace(plan, label_is_guessed=is_table and reading.label is None, has_texts="text" in found.columns)
    # The labels are checked before anything is written.
    is_whole = np.array_equal(kept := plan.rows["row"], np.arange(len(found.logits)))
    checked_against(plan, found.logits if is_whole else found.logits[kept])
    return plan


def _dataset_of(arrays: Imported, name: str, reading: ReadOptions) -> Dataset:
    """A row with no text goes by its number."""
    frame, columns = arrays.columns, arrays.columns.columns
    if "text" not in columns:
        frame = frame.assign(text=[f"Row {row}" for row in range(len(frame))])
    pair, label = "text_pair" if "text_pair" in columns else NO_PAIR, "label" if "label" in columns else NO_LABEL
    options = ReadOptions("text", pair, label, "group" if "group" in columns else None)
    options = replace(options, ignore_label=reading.ignore_label, out_of_scope=reading.out_of_scope)
    dataset = read_dataset(frame, options, needs_labels=False, name=name)
    copy_of = None if "text" in columns else _first_copies(arrays, dataset.rows)
    return replace(dataset, warnings=arrays.warnings + dataset.warnings, copy_of=copy_of)


def _first_copies(arrays: Imported, rows: pd.DataFrame) -> np.ndarray:
    labels = np.full(len(arrays.logits), NO_CLASS)
    with suppress(UserError):  # Labels that match no class are the plan's to report.
        labels[rows["row"]] = rows["file_label"].map(match_labels(rows["file_label"].unique(), arrays.classes, {}))
    sets = certain_copies(arrays.logits, arrays.embeddings, labels)[rows["row"]]
    _, first, number = np.unique(sets, return_index=True, return_inverse=True)
    return first[number]
