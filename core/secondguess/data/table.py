"""A file or a DataFrame as a table of cells, before any column has a meaning."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from secondguess.data.delimited import Quoting, decode, read_delimited
from secondguess.errors import UserError

OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF",
}
FORMATS = "CSV, TSV, JSON Lines or Parquet"


@dataclass(frozen=True)
class Table:
    """`lines[i]` is where row i stands in the source: a line of the file if `unit` is "line"."""

    name: str
    cells: pd.DataFrame
    lines: np.ndarray
    unit: str
    format: str
    warnings: list[str] = field(default_factory=list)


def read_table(
    source: str | Path | pd.DataFrame,
    *,
    encoding: str | None,
    quoting: Quoting | None,
    header: bool | None,
    is_column_name: Callable[[str], bool],
) -> Table:
    """Read by content, whatever the file's extension says. Delimited cells stay exactly as typed."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("the DataFrame", source, "DataFrame")
    if not isinstance(source, str | Path):
        raise UserError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    content = _read_bytes(path)
    if content.startswith(b"PAR1"):
        try:
            return _from_frame(path.name, pd.read_parquet(io.BytesIO(content)), "Parquet")
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{path} is a damaged Parquet file ({error}). Copy or save it again.") from error
    for signature, kind in OTHER_FORMATS.items():
        if content.startswith(signature):
            raise UserError(f"{path} is {kind}. Save the rows as {FORMATS}.")

    text, warnings = decode(content, path.name, encoding)
    if not text.strip():
        raise UserError(f"{path} is empty. It needs a text and a label in each row.")
    start = "".join(text[:200].split())
    if start.startswith('[{"'):
        raise UserError(
            f"{path} is one JSON array. Write one object on each line instead, as pandas does with "
            "to_json(orient='records', lines=True)."
        )
    if start.startswith('{"') or path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        records, lines = _json_records(text, path.name)
        cells = _plain_columns(pd.DataFrame(records, dtype=object))
        return Table(path.name, cells, np.array(lines), "line", "JSON Lines", warnings)
    parsed = read_delimited(text, path.name, quoting=quoting, header=header, is_column_name=is_column_name)
    cells = pd.DataFrame(parsed.rows, columns=_distinct_names(parsed.header), dtype="str")
    return Table(path.name, cells, np.array(parsed.lines), "line", parsed.format, warnings + parsed.warnings)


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


def _listed(value: Any) -> Any:
    """Parquet's nested lists come as arrays of arrays."""
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UserError(f"There is no file at {path}. Check the path; it should be {FORMATS}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give the path of a {FORMATS} file.") from error


def _from_frame(name: str, frame: pd.DataFrame, format: str) -> Table:
    frame = frame.set_axis(_distinct_names([str(column) for column in frame.columns]), axis=1)
    named_index = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    return Table(name, _plain_columns(frame.reset_index(drop=not named_index)), np.arange(len(frame)), "row", format)


def _json_records(text: str, name: str) -> tuple[list[dict[str, Any]], list[int]]:
    records, lines = [], []
    # Not splitlines(), which also breaks at separators that JSON allows inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, object_pairs_hook=_without_repeats)
            json.dumps(record, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise UserError(f"Line {number} of {name} has half of a Unicode escape pair. Remove it.") from None
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise UserError(
                f"Line {number} of {name} is not a JSON object ({reason}). Write one whole object on each line."
            ) from None
        if not isinstance(record, dict):
            raise UserError(f"Line {number} of {name} is not a JSON object. Write one object on each line.")
        records.append(record)
        lines.append(number)
    return records, lines


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _distinct_names(header: list[str]) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header):
        name = cell.strip() or f"column_{position}"
        while name in names:
            name = f"{name} (column {position})"
        names.append(name)
    return names


def _plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers, booleans and dates keep their type. Anything else becomes text, which Parquet can store."""
    return pd.DataFrame({name: _plain(frame[name]) for name in frame.columns}, index=frame.index)


def _plain(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pd.StringDtype):
        return column
    values = column.astype(object)
    kinds = {type(value) for value in values.dropna()}
    exact_in_float = kinds <= {int, float} and all(abs(v) < 2**53 for v in values.dropna())
    if kinds == {bool} or (kinds and exact_in_float):
        return pd.Series(pd.array(values.tolist()), index=column.index)
    return values.map(as_text).astype("str")
