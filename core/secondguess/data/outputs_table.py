"""A model's outputs in a table, with a column for each class or a list in each cell."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.cells import Table, as_text
from secondguess.data.column_kinds import is_prose, sample_of
from secondguess.data.columns import choose_columns, is_familiar_name
from secondguess.data.formats.arrays_file import KNOWN, SPELLINGS
from secondguess.data.formats.table import read_table
from secondguess.data.label_cells import parsed
from secondguess.data.label_columns import with_one_hot_label
from secondguess.data.sources import Source
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions
from secondguess.phrasing import listing

WORDS = {
    "logits": "logits?",
    "probabilities": "probabilit(?:y|ies)|proba?s?|scores?|p",
    "embeddings": "emb(?:edding)?s?",
}


def arrays_in_table(source: Source, options: ReadOptions) -> tuple[dict[str, Any], list[Message]]:
    """The arrays that an .npz file would have, and any warnings about how the table was read."""
    table = read_table(source, replace(options, header=True))
    arrays: dict[str, Any] = {}
    used: list[str] = []
    for key in WORDS:
        columns = _columns_of(table, key)
        used += columns
        if columns and not (key == "probabilities" and "logits" in arrays):
            arrays[key] = _matrix(table, list(columns))
            arrays |= {"classes": list(columns.values())} if len(columns) > 1 and key != "embeddings" else {}
    if not arrays.keys() & {"logits", "probabilities"}:
        raise UserError(
            f"{table.name} has no column for each class, named as in prob_CLASS or logit_CLASS, and no column of lists "
            f"called probabilities or logits. Its columns are {listing(table.cells, 30)}."
        )
    table = replace(table, cells=table.cells.drop(columns=used))
    has_text = options.text is not None or any(
        is_prose(sample_of(table, name)) or (is_familiar_name(name) and not is_familiar_name(name, labels_only=True))
        for name in table.cells
    )
    table = table if has_text else replace(table, cells=table.cells.assign(text=""))
    chosen, warnings = choose_columns(
        table, options.text, options.pair, options.label, options.group, needs_labels=False
    )
    cells = (with_one_hot_label(table, chosen.label) if chosen.label else table).cells
    roles = {
        "text": chosen.text if has_text else None,
        "text_pair": chosen.pair,
        "labels": chosen.label,
        "group": chosen.group,
    }
    others = cells.drop(columns=[name for name in chosen[:3] if name])
    arrays |= {name if name == "split" else _free(name): others[name].to_numpy() for name in others}
    return arrays | {key: cells[name].to_numpy() for key, name in roles.items() if name}, table.warnings + warnings


def _columns_of(table: Table, key: str) -> dict[str, str]:
    """Each with the class in its name. One column alone could be any class's, or the prediction's."""
    word = WORDS[key]
    for pattern in (rf"(?:{word})[_ .:(\[]+(.+?)[)\]]?", rf"(.+)[_ .](?:{word})"):
        found = {name: match[1] for name in table.cells if (match := re.fullmatch(pattern, name, re.IGNORECASE))}
        if len(found) > 1:
            return found
    lists = [name for name in table.cells if re.fullmatch(word, name, re.IGNORECASE)]
    return {name: name for name in lists[:1] if len(table.cells) and as_text(table.cells[name].iloc[0]).startswith("[")}


def _matrix(table: Table, names: list[str]) -> np.ndarray:
    if len(names) == 1:
        rows = [parsed(cell) for cell in table.cells[names[0]].tolist()]
        width = len(rows[0]) if isinstance(rows[0], list) else 0
        cells = pd.DataFrame([row if isinstance(row, list) and len(row) == width else [None] * width for row in rows])
    else:
        cells = table.cells[names]
    # Excel writes a decimal comma in much of the world. No output is large enough for a thousands separator.
    cells = cells.apply(lambda column: column.str.replace(",", ".") if column.dtype == "str" else column)
    matrix = cells.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (is_broken := np.isnan(matrix).any(axis=1) | (matrix.shape[1] == 0)).any():
        raise UserError(
            f"{table.unit.capitalize()} {table.lines[is_broken.argmax()]} of {table.name} lacks a number in "
            f"{listing(names, 4)}. Mend or remove it."
        )
    return matrix


def _free(name: str) -> str:
    return f"file_{name}" if name in (*KNOWN, *SPELLINGS) else name
