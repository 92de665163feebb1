"""CSV and TSV as people save them. A file is gone through several times, and never held whole."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, zip_longest
from typing import Any

from secondguess import limits
from secondguess.data import separators
from secondguess.data.cells import require_short
from secondguess.data.grid import Lines, Record, is_filled
from secondguess.data.options import ReadOptions
from secondguess.data.separators import NO_SEPARATOR, SEPARATORS, Quoting
from secondguess.data.text_file import TextFile
from secondguess.errors import UserError

ONE_COLUMN = "one column of texts"


class Delimited:
    """The separator and the quoting. A file that is `unlabelled` may have no separator."""

    def __init__(
        self,
        file: TextFile,
        options: ReadOptions,
        is_column_name: Callable[[str], bool],
        *,
        unlabelled: bool,
        whole: bool,
    ) -> None:
        if options.quoting not in (None, "csv", "none"):
            raise UserError(f"--quoting must be csv or none, not '{options.quoting}'.")
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_TEXT_CHARACTERS))
        self._file, self._is_table, shows_header = file, file.suffix != ".txt", not unlabelled
        self.warnings: list[str] = []
        self._hint = re.match(r"sep=([\t,;|])(?=[\r\n])", file.sample)  # Excel's own way to name the separator
        if options.separator is not None:
            self._separator = separators.named_separator(options.separator)
        elif self._hint:
            self._separator = self._hint[1]
        elif not unlabelled:
            self._separator = separators.likeliest_separator(file)
        else:
            self._separator, shows_header = separators.separator_if_any(file, is_column_name)
            if not shows_header and any(candidate in file.sample for candidate in SEPARATORS):
                reading = SEPARATORS.get(self._separator, ONE_COLUMN)
                self.warnings.append(f"{file.name} is read as {reading}. If it is not, pass --separator.")
        self.format = SEPARATORS.get(self._separator, ONE_COLUMN)
        if whole and file.line_count > limits.MAX_ROWS:
            self._require_few_rows(options.quoting or "csv")
        fix = f"Put a text that holds {self._separator!r} in double quotes, or pass --separator."
        records = partial(self._records, options.quoting or self._guess_quoting())
        self.lines = Lines(file.name, records, "line", fix, shows_header, self._is_table)

    def _require_few_rows(self, quoting: Quoting) -> None:
        """With no work on the cells, so that a refusal is quick."""
        try:
            rows = filter(None, self._reader(quoting, strict=False))
            found = sum(1 for _ in islice(rows, limits.MAX_ROWS + 2)) - 1
        except csv.Error:
            return  # The careful reading names the line.
        limits.require_at_most(found, limits.MAX_ROWS, self._file.name, "rows")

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

    def _reader(self, quoting: Quoting, *, strict: bool) -> Any:
        lines = islice(self._file.lines(), bool(self._hint), None)
        return separators.reader(self._file, lines, self._separator, quoting, strict=strict)

    def _records(self, quoting: Quoting) -> Iterator[Record]:
        reader, first = self._reader(quoting, strict=True), 1 + bool(self._hint)
        line, name = first, self._file.name
        try:
            for cells in reader:
                yield line, [cell.replace("\r\n", "\n") for cell in cells]
                line = first + reader.line_num
        except csv.Error as error:
            if "field limit" in str(error) and first + reader.line_num == line + 1:
                require_short(limits.MAX_TEXT_CHARACTERS + 1, f"Line {line} of {name}")
            raise UserError(
                f"The row at line {line} of {name} opens a double quote that does not close at the end of its cell, "
                f"or within {limits.MAX_TEXT_CHARACTERS:,} characters. "
                'Write a quote inside a text as "", or pass --quoting none if quotes are plain characters.'
            ) from None

    def _filled(self, quoting: Quoting) -> Iterator[Record]:
        return (record for record in self._records(quoting) if is_filled(record[1]))
