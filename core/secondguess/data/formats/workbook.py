"""One sheet of an Excel workbook, as lines of cells."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice, repeat
from typing import Any

from secondguess.data.cells import require_few_columns
from secondguess.data.formats.grid import Lines, Record, is_filled
from secondguess.data.formats.opening import ZIP, Content
from secondguess.data.formats.prose import MAX_TITLE_LINES, IsName, has_text
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import count, listing

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"}
MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
MAX_SHEET_ROWS = 1_048_576
"""Excel's own limit."""
MOST_NOTE_ROWS = 30


class Sheet:
    def __init__(self, content: Content, sheet: str | None, is_name: IsName) -> None:
        self._name, self._wanted, self._is_name = content.name, sheet, is_name
        self.warnings: list[Message] = []
        try:
            with content.open() as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # They are about styles and extensions, which we do not read.
                held = file.read()
                title, rows = self._from_xlsx(held) if held.startswith(ZIP) else self._from_xls(held)
        except UserError:
            raise
        except Exception as error:  # The libraries raise whatever their parsers do.
            raise UserError(
                f"{content.name} is not an Excel workbook that can be read ({error}). If it has a password, remove "
                "that; otherwise save it again as .xlsx or CSV."
            ) from error
        self.format = f"Excel, sheet '{title}'"
        self.lines = Lines(content.name, lambda: iter(rows), "row")
        if faulty := [number for number, cells in rows if ERRORS.intersection(cells)]:
            self.warnings.append(
                Message(
                    f"{count(len(faulty), 'row')} of {content.name} hold an Excel error such as #NAME? in place of a "
                    f"value: row {listing(faulty, 8)}. Excel takes a text that starts with = or - for a formula.",
                    code="excel_errors",
                )
            )

    def _from_xlsx(self, held: bytes) -> tuple[str, list[Record]]:
        import openpyxl

        def rows_of(sheet: Any) -> Iterator[tuple[Any, ...]]:
            sheet.reset_dimensions()  # Some programs state a wrong size.
            return sheet.iter_rows(values_only=True)

        with closing(openpyxl.load_workbook(io.BytesIO(held), read_only=True)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            openings = {sheet.title: _opening(rows_of(sheet)) for sheet in visible}
            title = self._choose([sheet.title for sheet in book.worksheets], openings)
            written = self._records(rows_of(book[title]))
            merged = list(_merged_ranges(held, book[title]._worksheet_path))
        if not any(cell.startswith("=") for _, cells in written for cell in cells):
            return title, _filled_down(written, merged)
        with closing(openpyxl.load_workbook(io.BytesIO(held), read_only=True, data_only=True)) as book:
            book[title].reset_dimensions()
            for (_, cells), row in zip(written, book[title].iter_rows(), strict=False):
                for position, cell in enumerate(row[: len(cells)]):
                    # pandas writes a text that starts with = as a formula, which then has no result.
                    has_result = cell.value is not None or cell.data_type == "str"
                    if has_result and cell.data_type != "e":
                        cells[position] = _shown(cell.value)
        return title, _filled_down(written, merged)

    def _from_xls(self, held: bytes) -> tuple[str, list[Record]]:
        import xlrd

        book = xlrd.open_workbook(file_contents=held, logfile=io.StringIO(), ragged_rows=True, formatting_info=True)
        visible = [sheet for sheet in book.sheets() if not sheet.visibility]
        openings = {sheet.name: _opening(map(sheet.row_values, range(sheet.nrows))) for sheet in visible}
        title = self._choose(book.sheet_names(), openings)

        def value(cell: Any, datemode: int) -> Any:
            if cell.ctype == xlrd.XL_CELL_DATE:
                return xlrd.xldate_as_datetime(cell.value, datemode)
            if cell.ctype == xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
            return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

        sheet = book.sheet_by_name(title)
        records = self._records(map(value, row, repeat(book.datemode)) for row in sheet.get_rows())
        return title, _filled_down(records, [(top, end, left) for top, end, left, _ in sheet.merged_cells])

    def _choose(self, titles: list[str], openings: dict[str, list[list[str]]]) -> str:
        if self._wanted is None:
            filled = {title: rows for title, rows in openings.items() if rows}
            return self._only_table(filled) if len(filled) > 1 else next(iter(filled), titles[0])
        if alike := [title for title in titles if title.casefold() == str(self._wanted).casefold()]:
            return alike[0]
        raise UserError(f"{self._name} has no sheet '{self._wanted}'.", "Give {sheet} one of {}.", listing(titles))

    def _only_table(self, openings: dict[str, list[list[str]]]) -> str:
        """The other sheets must be notes: a few lines with no header, or fewer still of names and values."""
        headed = [title for title, rows in openings.items() if any(map(self._is_header, rows[: MAX_TITLE_LINES + 1]))]
        tables = [
            title
            for title, rows in openings.items()
            if title in headed
            or len(rows) > MOST_NOTE_ROWS
            or (sum(len(cells) > 1 for cells in rows) > (MAX_TITLE_LINES if headed else 1))
        ]
        if len(tables) != 1:
            raise UserError(
                f"{self._name} has several sheets: {listing(openings)}.",
                'Choose one, as with {sheet} "{}".',
                (tables or list(openings))[0],
            )
        others = listing(title for title in openings if title not in tables)
        self.warnings.append(
            Message(
                f"The rows of {self._name} are taken from its sheet {listing(tables)}, not {others}.",
                code="guessed_table",
            )
        )
        return tables[0]

    def _is_header(self, cells: list[str]) -> bool:
        return any(map(self._is_name, cells)) and not has_text(cells)

    def _records(self, rows: Iterable[Iterable[Any]]) -> list[Record]:
        """Without the empty cells that formatting leaves to the right and below."""
        records: list[Record] = []
        for number, row in enumerate(rows, start=1):
            if number > MAX_SHEET_ROWS:
                raise ValueError("it has more rows than Excel allows")
            cells = ["" if value is None else _shown(value) for value in row]
            while cells and not cells[-1]:
                cells.pop()
            require_few_columns(len(cells), self._name)
            records.append((number, cells))
        while records and not is_filled(records[-1][1]):
            records.pop()
        return records


def _opening(rows: Iterable[Iterable[Any]]) -> list[list[str]]:
    """The filled cells of a sheet's first filled rows."""
    filled = ([str(value) for value in row if value not in (None, "")] for row in rows)
    return list(islice(filter(None, filled), MOST_NOTE_ROWS + 1))


def _merged_ranges(held: bytes, path: str) -> Iterator[tuple[int, int, int]]:
    """Each one's first row, the row after its last, and its first column. openpyxl's quick mode leaves them out."""
    from openpyxl.utils.cell import range_boundaries

    with zipfile.ZipFile(io.BytesIO(held)) as archive, archive.open(path) as file:
        tail = b""
        while block := file.read(1 << 20):
            for found in MERGED.finditer(tail + block):
                left, top, _, bottom = range_boundaries(found[1].decode())
                yield top - 1, bottom, left - 1
            tail = block[-60:]


def _filled_down(records: list[Record], merged: list[tuple[int, int, int]]) -> list[Record]:
    """A cell that is merged over several rows is the value of each."""
    for top, end, column in merged:
        require_few_columns(column, "The sheet")
        value = "".join(records[top][1][column : column + 1]) if top < len(records) else ""
        for _, cells in records[top + 1 : end] if value else ():
            if is_filled(cells):
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
    return records


def _shown(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return "" if value is None else str(getattr(value, "text", value))
