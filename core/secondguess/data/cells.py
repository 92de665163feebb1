"""A table of cells, before any column has a meaning."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from secondguess import limits
from secondguess.messages import Message

PIECE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Table:
    """`lines[i]` is where row i stands in the source: a line of the file if `unit` is "line"."""

    name: str
    cells: pd.DataFrame
    lines: np.ndarray
    unit: str
    format: str
    warnings: list[Message] = field(default_factory=list)


def as_text(value: Any) -> str:
    """A cell as a string, which is empty where the cell is."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=_listed)
    if isinstance(value, bytes):
        return value.decode("utf-8", errors="backslashreplace")
    return "" if pd.isna(value) else str(value)


def from_frame(name: str, frame: pd.DataFrame, format: str) -> Table:
    """Numbers, booleans and dates keep their type. Anything else becomes text, which Parquet can store."""
    frame = frame.set_axis(distinct_names([str(column) for column in frame.columns], name), axis=1)
    named_index = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    frame = frame.reset_index(drop=not named_index)
    cells = pd.DataFrame({column: _plain(frame[column]) for column in frame.columns}, index=frame.index)
    return Table(name, cells, np.arange(len(frame)), "row", format)


def distinct_names(header: list[str], name: str) -> list[str]:
    require_few_columns(len(header), name)
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        column = cell.strip() or f"column_{position}"
        while column in names:
            column = f"{column} (column {position})"
        names[column] = None
    return list(names)


def require_few_columns(columns: int, name: str) -> None:
    limits.require_at_most(columns, limits.MAX_COLUMNS, name, "columns", "Keep only those that you need.")


def require_short(characters: int, place: str) -> None:
    limits.require_at_most(characters, limits.MAX_TEXT_CHARACTERS, place, "characters in a cell", "Cut that text.")


def kind_of(value: Any) -> type:
    """A number that a float cannot hold exactly, such as a long id, counts as text."""
    return str if type(value) in (int, float) and not abs(value) < 2**53 else type(value)


def typed(values: pd.Series, kinds: set[type]) -> pd.Series:
    if kinds == {bool} or (kinds and kinds <= {int, float}):
        dtype = "boolean" if bool in kinds else "Float64" if float in kinds else "Int64"
        return pd.Series(pd.array(values.tolist(), dtype=dtype), index=values.index)
    return values.map(as_text).astype("str")


def _listed(value: Any) -> Any:
    """Parquet's nested lists come as arrays of arrays."""
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def _plain(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pd.StringDtype):
        return column
    values = column.astype(object)
    return typed(values, set(map(kind_of, values.dropna())))
