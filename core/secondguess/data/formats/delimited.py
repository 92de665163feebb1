"""CSV and TSV as people save them. A file is gone through several times, and never held whole."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from secondguess import limits
from secondguess.data.cells import require_short
from secondguess.data.columns import NO_LABEL
from secondguess.data.formats.dialect import detect_dialect
from secondguess.data.formats.grid import Lines, Record
from secondguess.data.formats.prose import IsName
from secondguess.data.formats.separators import NO_SEPARATOR, ONE_COLUMN, QUOTES, SEPARATORS, named_separator
from secondguess.data.formats.text_file import TextFile
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions

Shape = Counter[int]
"""How many rows have each number of cells."""


class Delimited:
    """The dialect comes from the file's start. Its quote is held against all of it, since the first may come late."""

    def __init__(self, file: TextFile, options: ReadOptions, is_name: IsName, *, whole: bool) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_TEXT_CHARACTERS))
        self._file, self._is_table, self._whole = file, file.suffix != ".txt", whole
        self._shapes: dict[str, Shape | None] = {}
        hint = re.match(r"sep=([\t,;|])[\r\n]+", file.sample)  # Excel's own way to name the separator
        self._skipped, start = (1, file.sample[hint.end() :]) if hint else (0, file.sample)
        given = hint[1] if hint else None
        if options.separator is not None:
            given = named_separator(options.separator)
        has_columns = any(column not in (None, NO_LABEL) for column in (options.label, options.pair, options.group))
        dialect = detect_dialect(file.name, start, given, is_name, has_columns=has_columns)
        self._separator, self.warnings = dialect.separator, dialect.warnings
        self.format = SEPARATORS.get(self._separator, ONE_COLUMN)
        # With "a, b" spacing, a quoted cell starts after the space.
        spaced = rf"[^\r\n{self._separator}]*([{self._separator}] +[^\r\n{self._separator}]+)+[\r\n]"
        self._is_spaced = self._separator in ",;|" and bool(re.match(spaced, start))
        if options.quoting is None:
            self._quote = self._fitting_quote(dialect.has_single_quotes)
        else:
            self._quote = QUOTES[options.quoting]
        self._require_few_rows(self._quote)
        fix = Message(
            f"Put a text that holds {self._separator!r} in double quotes.", "For one column, pass {separator:none}."
        )
        self.lines = Lines(file.name, self._records, "line", fix, self._is_table)

    def _fitting_quote(self, has_single_quotes: bool) -> str:
        if has_single_quotes and self._shape("'"):
            return "'"
        self._require_few_rows('"')
        if self._separator in ("\t", NO_SEPARATOR):
            return '"' if self._file.has_quotes and self._has_quoted_cells() else ""
        double = self._shape('"')
        if double and not _misfits(double):
            return '"'
        single, plain = self._shape("'"), self._shape("")
        # Apostrophes that only happen to pair up would join lines, or mend no row.
        if single and plain and single.total() == plain.total():
            return "'" if _misfits(single) < min(_misfits(plain), _misfits(double or plain)) else '"'
        return '"'

    def _has_quoted_cells(self) -> bool:
        """Spreadsheets quote TSV as they do CSV, but in GLUE's TSV or a list of texts a quote is a plain character."""
        name, quoted, plain = self._file.name, self._shape('"'), self._shape("")
        is_list = self._separator == NO_SEPARATOR and not self._is_table
        if quoted and plain and quoted != plain:
            if _misfits(plain) or _misfits(quoted):
                return _misfits(quoted) <= _misfits(plain)
            if quoted.total() != plain.total() and (self._separator == "\t" or is_list):
                reader = self._reader('"')
                first = next((row for row, _ in enumerate(reader, start=1) if reader.line_num != row), 1)
                raise UserError(
                    f"{name} has {plain.total():,} lines, or {quoted.total():,} if the quotes from line "
                    f"{first + self._skipped} on join some of them.",
                    "Pass {quoting:none} if quotes are plain characters, or {quoting:csv} if they enclose texts.",
                )
            return True
        # A program that quotes would never have left a bare quote inside a cell.
        if quoted and plain and not is_list and not any(c.find('"') > 0 for row in self._reader("") for c in row):
            return True
        if self._separator == NO_SEPARATOR and self._is_table:
            self.warnings.append(
                Message(
                    f"The double quotes in {name} do not pair up as CSV's do, so they stay in the texts.",
                    code="guessed_quoting",
                )
            )
        return False

    def _require_few_rows(self, quote: str) -> None:
        if self._whole and self._file.line_count > limits.MAX_ROWS and (shape := self._shape(quote)):
            limits.require_at_most(shape.total() - 1, limits.MAX_ROWS, self._file.name, "rows")

    def _shape(self, quote: str) -> Shape | None:
        """None if the quotes do not pair up. It does no work on the cells, so that a refusal is quick."""
        if quote == '"' and not self._file.has_quotes:
            quote = ""
        if quote not in self._shapes:
            rows = islice(filter(None, self._reader(quote)), limits.MAX_ROWS + 2 if self._whole else None)
            try:
                self._shapes[quote] = Counter(map(len, rows))
            except csv.Error:
                self._shapes[quote] = None
        return self._shapes[quote]

    def _reader(self, quote: str) -> Any:
        return csv.reader(
            islice(self._file.lines(), self._skipped, None),
            delimiter=self._separator,
            quotechar=quote or None,
            quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
            skipinitialspace=self._is_spaced,
            strict=True,
        )

    def _records(self) -> Iterator[Record]:
        reader, first = self._reader(self._quote), 1 + self._skipped
        line, name = first, self._file.name
        try:
            for cells in reader:
                yield line, [cell.replace("\r\n", "\n") for cell in cells]
                line = first + reader.line_num
        except csv.Error as error:
            if "field limit" in str(error) and first + reader.line_num == line + 1:
                require_short(limits.MAX_TEXT_CHARACTERS + 1, f"Line {line} of {name}")
            kind = "single" if self._quote == "'" else "double"
            raise UserError(
                f"The row at line {line} of {name} opens a {kind} quote that does not close at the end of its cell, "
                f"or within {limits.MAX_TEXT_CHARACTERS:,} characters.",
                "Write a quote inside a text as {}, or pass {quoting:none} if quotes are plain characters.",
                self._quote * 2,
            ) from None


def _misfits(shape: Shape) -> int:
    return shape.total() - max(shape.values())
