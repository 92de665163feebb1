"""A file or a DataFrame as a table of cells, before any column has a meaning."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from secondguess.data.delimited import Delimited
from secondguess.data.json_lines import JsonLines, kind_of
from secondguess.data.separators import Quoting
from secondguess.data.text_file import TextFile
from secondguess.errors import UserError

OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF",
}
FORMATS = "CSV, TSV, JSON Lines or Parquet"
PIECE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Table:
    """`lines[i]` is where row i stands in the source: a line of the file if `unit` is "line"."""

    name: str
    cells: pd.DataFrame
    lines: np.ndarray
    unit: str
    format: str
    warnings: list[str] = field(default_factory=list)


class TableSource:
    """A file that has been checked from end to end, and can be read in pieces of bounded size.

    It is read by content, whatever its extension says. Delimited cells stay exactly as typed.
    """

    def __init__(
        self,
        source: str | Path,
        *,
        encoding: str | None,
        quoting: Quoting | None,
        header: bool | None,
        is_column_name: Callable[[str], bool],
        unlabelled: bool = False,
        separator: str | None = None,
    ) -> None:
        if not isinstance(source, str | Path):
            raise UserError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
        self.path = path = Path(source).expanduser()
        self.open_bytes = _opener(path)
        self.warnings: list[str] = []
        with self.open_bytes() as file:
            start = file.read(8)
        for signature, kind in OTHER_FORMATS.items():
            if start.startswith(signature):
                raise UserError(f"{path} is {kind}. Save the rows as {FORMATS}.")
        if start.startswith(b"PAR1"):
            self.format = "Parquet"
            return

        text = TextFile(self.open_bytes, path.name, encoding)
        if text.is_blank:
            raise UserError(f"{path} is empty. It needs a text{'' if unlabelled else ' and a label'} in each row.")
        opening = "".join(text.sample[:200].split())
        if opening.startswith('[{"'):
            raise UserError(
                f"{path} is one JSON array. Write one object on each line instead, as pandas does with "
                "to_json(orient='records', lines=True)."
            )
        self._reader: JsonLines | Delimited
        if opening.startswith('{"') or path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
            self._reader = JsonLines(text)
        else:
            self._reader = Delimited(
                text,
                quoting=quoting,
                header=header,
                is_column_name=is_column_name,
                unlabelled=unlabelled,
                separator=separator,
            )
        self.format, self.warnings = self._reader.format, text.warnings + self._reader.warnings

    def whole(self) -> Table:
        if self.format != "Parquet":
            return self._table(list(self._reader.rows()))
        with self._parquet() as file:
            return from_frame(self.path.name, pd.read_parquet(file), self.format)

    def pieces(self, rows: int) -> Iterator[Table]:
        """Of at most that many rows, and fewer where they are long. A column has one type in all of them."""
        if self.format == "Parquet":
            yield from self._parquet_pieces(rows)
            return
        piece: list[Any] = []
        size = 0
        for record in self._reader.rows():
            if len(piece) == rows or size > PIECE_CHARACTERS:
                yield self._table(piece)
                piece, size = [], 0
            piece.append(record)
            size += sum(len(cell) for cell in record[1] if isinstance(cell, str))
        yield self._table(piece)

    def _table(self, records: list[Any]) -> Table:
        names, rows = self._reader.header, [cells for _, cells in records]
        if isinstance(self._reader, JsonLines):
            cells = pd.DataFrame(rows, columns=names, dtype=object)
            cells = pd.DataFrame({name: _typed(cells[name], kinds) for name, kinds in self._reader.kinds.items()})
        else:
            cells = pd.DataFrame(rows, columns=_distinct_names(names), dtype="str")
        return Table(self.path.name, cells, np.array([line for line, _ in records]), "line", self.format, self.warnings)

    def _parquet_pieces(self, rows: int) -> Iterator[Table]:
        with self._parquet() as file:
            parquet, start = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), 0
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            widest = max((group.total_byte_size / max(group.num_rows, 1) for group in groups), default=1)
            # An index that pandas stored may be the only key to join on.
            names = [name.replace("__index_level_0__", "index") for name in parquet.schema_arrow.names]
            batches = parquet.iter_batches(int(np.clip(PIECE_CHARACTERS / max(widest, 1), 1, rows)))
            nothing = pa.RecordBatch.from_pylist([], parquet.schema_arrow)
            for batch in batches if parquet.metadata.num_rows else [nothing]:
                columns = dict(zip(_distinct_names(names), map(_arrow_column, batch.columns), strict=True))
                yield Table(self.path.name, pd.DataFrame(columns), start + np.arange(len(batch)), "row", self.format)
                start += len(batch)

    @contextmanager
    def _parquet(self) -> Iterator[BinaryIO]:
        try:
            with self.open_bytes() as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise UserError(f"{self.path} is a damaged Parquet file ({error}). Copy or save it again.") from error


def read_table(source: str | Path | pd.DataFrame, **options: Any) -> Table:
    """The options are those of `TableSource`."""
    if isinstance(source, pd.DataFrame):
        return from_frame("the DataFrame", source, "DataFrame")
    return TableSource(source, **options).whole()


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


def _opener(path: Path) -> Callable[[], BinaryIO]:
    try:
        with path.open("rb") as file:
            # A pipe can be read only once.
            return (lambda: path.open("rb")) if path.is_file() else partial(io.BytesIO, file.read())
    except FileNotFoundError:
        raise UserError(f"There is no file at {path}. Check the path; it should be {FORMATS}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give the path of a {FORMATS} file.") from error


def from_frame(name: str, frame: pd.DataFrame, format: str) -> Table:
    frame = frame.set_axis(_distinct_names([str(column) for column in frame.columns]), axis=1)
    named_index = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    return Table(name, _plain_columns(frame.reset_index(drop=not named_index)), np.arange(len(frame)), "row", format)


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
    return _typed(values, set(map(kind_of, values.dropna())))


def _typed(values: pd.Series, kinds: set[type]) -> pd.Series:
    if kinds == {bool} or (kinds and kinds <= {int, float}):
        dtype = "boolean" if bool in kinds else "Float64" if float in kinds else "Int64"
        return pd.Series(pd.array(values.tolist(), dtype=dtype), index=values.index)
    return values.map(as_text).astype("str")


def _arrow_column(column: pa.Array) -> pd.Series:
    """Its type must not depend on whether this piece has a gap."""
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    if pa.types.is_floating(column.type) or pa.types.is_timestamp(column.type):
        return column.to_pandas()
    return pd.Series(map(as_text, column.to_pylist()), dtype="str")
