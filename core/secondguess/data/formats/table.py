"""The one reader behind every command. It goes by a file's content, whatever its extension says."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from secondguess import limits
from secondguess.data.cells import PIECE_CHARACTERS, Table, distinct_names, from_frame, typed
from secondguess.data.columns import is_column_name
from secondguess.data.formats import arrow_rows
from secondguess.data.formats.delimited import Delimited
from secondguess.data.formats.grid import Grid
from secondguess.data.formats.json_rows import JsonRows, is_json
from secondguess.data.formats.labelled_lines import LabelledLines, labelled_lines
from secondguess.data.formats.opening import FORMATS, ZIP, Content, open_content
from secondguess.data.formats.prose import IsName
from secondguess.data.formats.text_file import TextFile
from secondguess.data.formats.workbook import OLD_EXCEL, Sheet
from secondguess.data.sources import Source, is_on_hub
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions

OTHER_FORMATS = {
    rb"%PDF": "a PDF",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive, which you must unpack",
    rb"ARROW1": "a Feather file",
    rb"SQLite format 3": "a database",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x1f\x8b": "compressed twice",
}


class Rows(Protocol):
    def whole(self) -> Table: ...

    def pieces(self, rows: int) -> Iterator[Table]:
        """At least one, of at most that many rows, and fewer where they are long. A column has one type in all."""

    def digest(self) -> str: ...


def read_table(source: Source, options: ReadOptions) -> Table:
    if (frame := arrow_rows.frame_of(source)) is not None:
        limits.require_at_most(len(frame), limits.MAX_ROWS, "The DataFrame", "rows")
        return from_frame("the DataFrame", frame, "DataFrame")
    return open_rows(source, options, partial(is_column_name, options), whole=True).whole()


def open_rows(source: str | Path, options: ReadOptions, is_name: IsName, *, whole: bool) -> Rows:
    """Rows that are not to be held `whole` may be any number, and the empty ones count, since each gets an answer."""
    if not isinstance(source, str | Path):
        raise UserError(
            f"The data must be a path, a pandas DataFrame or a datasets.Dataset, not {type(source).__name__}."
        )
    if is_on_hub(source):
        return arrow_rows.hub_dataset(str(source), whole=whole)
    if (path := Path(source).expanduser()).is_dir():
        return arrow_rows.saved_dataset(path)
    content = open_content(path, whole=whole)
    start = content.start()
    for signature, kind in OTHER_FORMATS.items():
        if re.match(signature, start):
            raise UserError(f"{content.name} is {kind}. Save the rows as {FORMATS}.")
    if start.startswith(b"PAR1"):
        return arrow_rows.ParquetRows(content)
    form: Sheet | Delimited
    if start.startswith((ZIP, OLD_EXCEL)):
        form, warnings = Sheet(content, options.sheet, is_name), []
    else:
        text = TextFile(content, options.encoding, whole=whole)
        if text.is_blank:
            raise UserError(f"{content.name} is empty. It needs a text in each row.")
        if is_json(text):
            found = JsonRows(text, whole=whole)
            return _Records(content, found, found.format, text.warnings + found.warnings)
        if options.separator is None and not options.header and (lines := labelled_lines(text, is_name)):
            if whole:
                text.require_few_filled_lines()
            return _Records(content, lines, lines.format, text.warnings)
        form, warnings = Delimited(text, options, is_name, whole=whole), text.warnings
    grid = Grid(form.lines, header=options.header, is_name=is_name, keeps_empty_rows=not whole)
    return _Records(content, grid, form.format, warnings + form.warnings + grid.warnings)


class _Records:
    """A file that has been checked from end to end. Its cells stay exactly as typed, unless it is JSON."""

    def __init__(
        self, content: Content, reader: Grid | JsonRows | LabelledLines, format: str, warnings: list[Message]
    ) -> None:
        self._content, self._reader, self._format, self._warnings = content, reader, format, warnings

    def digest(self) -> str:
        return self._content.digest()

    def whole(self) -> Table:
        return self._table(list(self._reader.rows()))

    def pieces(self, rows: int) -> Iterator[Table]:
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
        reader, name, rows = self._reader, self._content.name, [cells for _, cells in records]
        if isinstance(reader, JsonRows):
            cells = pd.DataFrame(rows, columns=reader.header, dtype=object)
            cells = pd.DataFrame({column: typed(cells[column], kinds) for column, kinds in reader.kinds.items()})
        else:
            cells = pd.DataFrame(rows, columns=distinct_names(reader.header, name), dtype="str")
        return Table(name, cells, np.array([line for line, _ in records]), reader.unit, self._format, self._warnings)
