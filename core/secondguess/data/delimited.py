"""CSV and TSV as people save them. A file is gone through several times, and never held whole."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any, Literal

from secondguess.data.text_file import TextFile
from secondguess.errors import UserError
from secondguess.phrasing import count

Quoting = Literal["csv", "none"]
Record = tuple[int, list[str]]
"""A row's first line in the file, and its cells."""

NO_SEPARATOR = "\0"
"""It cannot occur in a text file."""
SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
MAX_TITLE_LINES = 10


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
    ) -> None:
        if quoting not in (None, "csv", "none"):
            raise UserError(f"--quoting must be csv or none, not '{quoting}'.")
        csv.field_size_limit(2**31 - 1)
        self._file, self._unlabelled = file, unlabelled
        self.warnings: list[str] = []
        self._hint = re.match(r"sep=([\t,;|])(?=[\r\n])", file.sample)  # Excel's own way to name the separator
        self._separator = self._hint[1] if self._hint else self._guess_separator(is_column_name)
        self._quoting = quoting or self._guess_quoting()
        self.format = SEPARATORS.get(self._separator, "one column of texts")

        opening = list(islice(self._filled(self._quoting), MAX_TITLE_LINES + 1))
        if not opening:
            raise UserError(f"{file.name} has no rows. It needs a text{'' if unlabelled else ' and a label'} in each.")
        # Rows of a single cell above a wider one are a title.
        if titles := next((place for place, (_, cells) in enumerate(opening) if len(_trimmed(cells)) > 1), 0):
            self.warnings.append(f"{count(titles, 'line')} above the header of {file.name} left out as a title.")
        self._first_line, first = opening[titles]
        recurring = self._measure(first)
        first = self._padded(first)
        if header is None and not any(is_column_name(cell) and i not in recurring for i, cell in enumerate(first)):
            header = self._guess_header(first, bool(recurring))
        self._has_header = header is not False
        self.header = first if self._has_header else [""] * self._width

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
        return set() if self._unlabelled else recurring

    def _guess_header(self, first: list[str], has_label: bool) -> bool:
        has_text = any(len(cell.split()) > 2 or len(cell.strip()) > 40 for cell in first)
        is_row = has_text and (has_label or self._unlabelled)
        if self._separator == NO_SEPARATOR and self._file.name.lower().endswith(".txt"):
            is_row = True
        reading, fix = ("a row", "the header, pass --header") if is_row else ("the header", "a row, pass --no-header")
        self.warnings.append(f"Line {self._first_line} of {self._file.name} is read as {reading}. If it is {fix}.")
        return not is_row

    def _guess_separator(self, is_column_name: Callable[[str], bool]) -> str:
        regularity = {separator: self._regularity(separator) for separator in SEPARATORS}
        best = max(regularity, key=regularity.__getitem__)
        if not self._unlabelled:
            return best
        for separator in sorted(regularity, key=regularity.__getitem__, reverse=True):
            first = next(iter(self._sampled(separator, "csv")), [])
            if len(first) > 1 and any(map(is_column_name, first)) and all(len(cell.split()) < 5 for cell in first):
                return separator
        if first and len(first) == 1 and is_column_name(first[0]):
            return NO_SEPARATOR
        # Lines of prose hold commas too, but not the same number in nearly each.
        is_prose = self._file.name.lower().endswith(".txt") and best != "\t"
        return NO_SEPARATOR if is_prose or regularity[best] < 0.75 else best

    def _regularity(self, separator: str) -> float:
        """The share of rows that have the commonest number of cells, if that is more than one."""
        best = 0.0
        modes: tuple[Quoting, ...] = ("csv", "none") if separator == "\t" else ("csv",)
        for quoting in modes:
            widths = list(map(len, self._sampled(separator, quoting)))
            for _, rows in Counter(width for width in widths if width > 1).most_common(1):
                best = max(best, rows / len(widths))
        return best

    def _guess_quoting(self) -> Quoting:
        """Spreadsheets quote TSV as they do CSV, but in GLUE's TSV a quote is a plain character."""
        if self._separator not in ("\t", NO_SEPARATOR):
            return "csv"
        if not self._file.has_quotes or (self._separator == NO_SEPARATOR and self._file.name.lower().endswith(".txt")):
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
            return "none"
        if lines != rows and len(widths) == 1 and self._separator == "\t":
            raise UserError(
                f"{self._file.name} has {lines:,} lines, or {rows:,} if the quotes from line {differs_from} on join "
                "some of them. Pass --quoting none if quotes are plain characters, or --quoting csv if they enclose "
                "texts."
            )
        return "none" if bare and same_shape else "csv"

    def _sampled(self, separator: str, quoting: Quoting) -> list[list[str]]:
        return list(filter(None, self._reader(io.StringIO(self._file.sample, newline=""), separator, quoting, False)))

    def _reader(self, lines: Iterable[str], separator: str, quoting: Quoting, strict: bool) -> Any:
        # With "a, b" spacing, a quoted cell starts after the space.
        spaced = separator in ",;|" and bool(
            re.match(rf"[^\r\n{separator}]*(\{separator} +[^\r\n{separator}]+)+[\r\n]", self._file.sample)
        )
        mode: Any = csv.QUOTE_MINIMAL if quoting == "csv" else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=separator, quoting=mode, strict=strict, skipinitialspace=spaced)

    def _records(self, quoting: Quoting) -> Iterator[Record]:
        lines = chain(["\n"], islice(self._file.lines(), 1, None)) if self._hint else self._file.lines()
        reader, line = self._reader(lines, self._separator, quoting, True), 1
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


def _is_filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
