"""CSV and TSV as people save them. A file is gone through several times, and never held whole."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest

from secondguess.data import separators
from secondguess.data.separators import MAX_TITLE_LINES, NO_SEPARATOR, SEPARATORS, Quoting
from secondguess.data.text_file import TextFile
from secondguess.errors import UserError
from secondguess.phrasing import count

Record = tuple[int, list[str]]
"""A row's first line in the file, and its cells."""


class Delimited:
    """Where `header` is None, a cell that `is_column_name` knows makes the first row one, unless it recurs below.

    A file that is `unlabelled` may have a single column, and its rows with nothing in them still count.
    """

    def __init__(
        self,
        file: TextFile,
        *,
        quoting: Quoting | None,
        header: bool | None,
        is_column_name: Callable[[str], bool],
        unlabelled: bool = False,
        separator: str | None = None,
    ) -> None:
        if quoting not in (None, "csv", "none"):
            raise UserError(f"--quoting must be csv or none, not '{quoting}'.")
        csv.field_size_limit(2**31 - 1)
        self._file, self._unlabelled = file, unlabelled
        self.warnings: list[str] = []
        self._hint = re.match(r"sep=([\t,;|])(?=[\r\n])", file.sample)  # Excel's own way to name the separator
        shows_header = not unlabelled
        if separator is not None or self._hint:
            self._separator = (
                self._hint[1] if self._hint and not separator else separators.named_separator(separator or "")
            )
        elif not unlabelled:
            self._separator = separators.likeliest_separator(file)
        else:
            self._separator, shows_header = separators.separator_if_any(file, is_column_name)
            if not shows_header and any(candidate in file.sample for candidate in SEPARATORS):
                reading = SEPARATORS.get(self._separator, "one column of texts")
                self.warnings.append(f"{file.name} is read as {reading}. If it is not, pass --separator.")
        self._quoting = quoting or self._guess_quoting()
        self.format = SEPARATORS.get(self._separator, "one column of texts")

        opening = list(islice(self._filled(self._quoting), MAX_TITLE_LINES + 1))
        if not opening:
            raise UserError(f"{file.name} has no rows. It needs a text{'' if unlabelled else ' and a label'} in each.")
        # Rows of a single cell above a wider one are a title. With no labels and no header, they may be texts.
        titles = next((place for place, (_, cells) in enumerate(opening) if len(_trimmed(cells)) > 1), 0)
        if unlabelled and (header is False or not (shows_header or any(map(is_column_name, opening[titles][1])))):
            titles = 0
        if titles:
            self.warnings.append(f"{count(titles, 'line')} above the header of {file.name} left out as a title.")
        self._first_line, first = opening[titles]
        recurring = self._measure(first)
        first = self._padded(first)
        named = any(is_column_name(cell) and i not in recurring for i, cell in enumerate(first))
        if unlabelled and self._width == 1:
            named = separators.is_lone_name(first[0], is_column_name)
        elif unlabelled:
            named = named and not _has_text([cell for cell in first if not is_column_name(cell)])
        if header is None and not named:
            header = self._guess_header(first, bool(recurring))
        self._has_header = header is not False
        self.header = first if self._has_header else [""] * self._width
        if unlabelled and not (self._has_header or self._hint):
            self._first_line = 1

    def rows(self) -> Iterator[Record]:
        """All of one width."""
        for line, cells in self._records(self._quoting):
            # An empty line is a row only where it can be an empty text, and not at the end of the file.
            is_empty_row = len(cells) > 1 or (self._width == 1 and (bool(cells) or line < self._last_line))
            if line >= self._first_line + self._has_header and (
                _is_filled(cells) or (self._unlabelled and is_empty_row)
            ):
                yield line, self._padded(cells)

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * self._width)[: self._width]

    def _measure(self, first: list[str]) -> set[int]:
        """Find the width, and the first row's cells that come up again in their column, as a label does."""
        # A column that has values but no name is kept, provided that the header leaves a cell for it.
        self._width, self._last_line = len(_trimmed(first)), self._first_line
        unseen = {position: cell.strip() for position, cell in enumerate(first) if cell.strip()}
        recurring: set[int] = set()
        for line, cells in self._filled(self._quoting):
            if line <= self._first_line:
                continue
            if len(cells) > len(first) and len(_trimmed(cells)) > len(_trimmed(first)):
                raise UserError(
                    f"Line {line} of {self._file.name} has {len(cells)} cells, but line {self._first_line} has "
                    f"{len(first)}. Put a text that holds {self._separator!r} in double quotes."
                )
            self._width, self._last_line = max(self._width, len(_trimmed(cells))), line
            recurring.update(i for i, cell in unseen.items() if i < len(cells) and cells[i].strip() == cell)
        return recurring

    def _guess_header(self, first: list[str], has_label: bool) -> bool:
        is_row = _has_text(first) and (has_label or self._unlabelled)
        # Losing a text is worse than scoring a name.
        is_row |= self._unlabelled and self._width == 1 and not (first[0].isidentifier() and self._is_table)
        reading, fix = ("a row", "the header, pass --header") if is_row else ("the header", "a row, pass --no-header")
        self.warnings.append(f"Line {self._first_line} of {self._file.name} is read as {reading}. If it is {fix}.")
        return not is_row

    def _guess_quoting(self) -> Quoting:
        """Spreadsheets quote TSV as they do CSV, but in GLUE's TSV a quote is a plain character."""
        if self._separator not in ("\t", NO_SEPARATOR):
            return "csv"
        if not self._file.has_quotes:
            return "none"
        lines = rows = differs_from = 0
        widths, same_shape, bare = set(), True, False
        try:
            for plain, quoted in zip_longest(self._filled("none"), self._filled("csv")):
                lines, rows = lines + bool(plain), rows + bool(quoted)
                widths |= {len(plain[1])} if plain else set()
                same_shape = same_shape and bool(plain and quoted) and len(plain[1]) == len(quoted[1])
                if plain and quoted:
                    differs_from = differs_from or plain[0] * (plain[1] != quoted[1])
                    # A program that quotes would never have left a bare quote inside a cell.
                    bare = bare or any(a == b and '"' in a for a, b in zip(plain[1], quoted[1], strict=False))
        except UserError:
            return self._plain_quotes()
        if lines != rows and len(widths) == 1 and (self._separator == "\t" or not self._is_table):
            raise UserError(
                f"{self._file.name} has {lines:,} lines, or {rows:,} if the quotes from line {differs_from} on join "
                "some of them. Pass --quoting none if quotes are plain characters, or --quoting csv if they enclose "
                "texts."
            )
        is_prose = self._separator == NO_SEPARATOR and not self._is_table
        return self._plain_quotes() if (bare or is_prose) and same_shape else "csv"

    def _plain_quotes(self) -> Quoting:
        if self._separator == NO_SEPARATOR and self._is_table:
            self.warnings.append(
                f"The double quotes in {self._file.name} do not pair up as CSV's do, so they stay in the texts."
            )
        return "none"

    @property
    def _is_table(self) -> bool:
        return not self._file.name.lower().endswith(".txt")

    def _records(self, quoting: Quoting) -> Iterator[Record]:
        lines = chain(["\n"], islice(self._file.lines(), 1, None)) if self._hint else self._file.lines()
        reader, line = separators.reader(self._file, lines, self._separator, quoting, strict=True), 1
        try:
            for cells in reader:
                yield line, [cell.replace("\r\n", "\n") for cell in cells]
                line = reader.line_num + 1
        except csv.Error:
            raise UserError(
                f"The row at line {line} of {self._file.name} opens a double quote that does not close at the end of "
                'its cell. Write a quote inside a text as "", or pass --quoting none if quotes are plain characters.'
            ) from None

    def _filled(self, quoting: Quoting) -> Iterator[Record]:
        return (record for record in self._records(quoting) if _is_filled(record[1]))


def _has_text(cells: list[str]) -> bool:
    return any(len(cell.split()) > 2 or len(cell.strip()) > 40 for cell in cells)


def _is_filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
