"""CSV and TSV as people save them."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from secondguess.errors import UserError
from secondguess.phrasing import count

Quoting = Literal["csv", "none"]
Record = tuple[int, list[str]]
"""A row's first line in the file, and its cells."""

SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
SAMPLE_CHARACTERS = 500_000
MAX_TITLE_LINES = 10


class Delimited(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    format: str
    warnings: list[str]


def decode(content: bytes, name: str, encoding: str | None) -> tuple[str, list[str]]:
    """The file's text, and a warning where its encoding had to be guessed."""
    marked = next((codec for mark, codec in BYTE_ORDER_MARKS.items() if content.startswith(mark)), None)
    warnings = []
    try:
        text = content.decode(encoding or marked or "utf-8")
    except LookupError:
        raise UserError(f"There is no encoding called '{encoding}'. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        problem = f"Line {line} of {name} is not valid {error.encoding.upper()}"
        text = content.decode("cp1252", errors="replace")
        if encoding or marked or not _looks_western(content, text):
            raise UserError(f"{problem}. Save it as UTF-8, or name its encoding with --encoding.") from None
        warnings.append(f"{problem}, so it was read as Windows-1252. If accents look wrong, pass --encoding.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(
            f"Line {line} of {name} holds a zero byte, which plain text does not. Remove it, "
            "or if the file is UTF-16, pass --encoding utf-16-le."
        )
    return text.lstrip("\ufeff").removesuffix("\x1a"), warnings


def _looks_western(content: bytes, text: str) -> bool:
    """Western text has lone accents. Other scripts come in runs, and a mixed file has valid UTF-8 too."""
    partly_utf8 = not content.decode("utf-8", errors="ignore").isascii()
    return not partly_utf8 and "\ufffd" not in text and not re.search(r"[\xc0-\xff]{4}", text)


def read_delimited(
    text: str, name: str, *, quoting: Quoting | None, header: bool | None, is_column_name: Callable[[str], bool]
) -> Delimited:
    """Where `header` is None, a cell that `is_column_name` knows makes the first row one, unless it recurs below."""
    if quoting not in (None, "csv", "none"):
        raise UserError(f"--quoting must be csv or none, not '{quoting}'.")
    csv.field_size_limit(2**31 - 1)
    if hint := re.match(r"sep=([\t,;|])(?=[\r\n])", text):  # Excel's own way to name the separator
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = max(SEPARATORS, key=lambda candidate: _regularity(text[:SAMPLE_CHARACTERS], candidate))
    quoting = quoting or (_tsv_quoting(text, name) if separator == "\t" else "csv")
    records = _records(text, separator, quoting, name)
    if not records:
        raise UserError(f"{name} has no rows. It needs a text and a label in each row.")

    warnings = []
    if titles := _title_lines(records):
        records = records[titles:]
        warnings.append(f"{count(titles, 'line')} above the header of {name} left out as a title.")
    first_line, first = records[0]
    # A column that has values but no name is kept, provided that the header leaves a cell for it.
    width = max(len(_trimmed(cells)) for _, cells in records)
    for line, cells in records:
        if len(cells) > len(first) and len(_trimmed(cells)) > len(_trimmed(first)):
            raise UserError(
                f"Line {line} of {name} has {len(cells)} cells, but line {first_line} has "
                f"{len(first)}. Put a text that holds {separator!r} in double quotes."
            )
    rows = [(cells + [""] * width)[:width] for _, cells in records]
    lines = [line for line, _ in records]
    if header is None and not any(is_column_name(cell) and not _recurs(rows, i) for i, cell in enumerate(rows[0])):
        header = not _first_row_is_data(rows)
        reading, fix = ("the header", "a row, pass --no-header") if header else ("a row", "the header, pass --header")
        warnings.append(f"Line {first_line} of {name} is read as {reading}. If it is {fix}.")
    if header is False:
        return Delimited([""] * width, rows, lines, SEPARATORS[separator], warnings)
    return Delimited(rows[0], rows[1:], lines[1:], SEPARATORS[separator], warnings)


def _reader(text: str, separator: str, quoting: Quoting, *, strict: bool) -> Any:
    # With "a, b" spacing, a quoted cell starts after the space.
    spaced = separator != "\t" and bool(
        re.match(rf"[^\r\n{separator}]*(\{separator} +[^\r\n{separator}]+)+[\r\n]", text)
    )
    mode: Any = csv.QUOTE_MINIMAL if quoting == "csv" else csv.QUOTE_NONE
    return csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=mode,
        strict=strict,
        skipinitialspace=spaced,
    )


def _records(text: str, separator: str, quoting: Quoting, name: str) -> list[Record]:
    """Every row that is not blank."""
    reader = _reader(text, separator, quoting, strict=True)
    records, line = [], 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append((line, [cell.replace("\r\n", "\n") for cell in cells]))
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"The row at line {line} of {name} opens a double quote that does not close at the end of its "
            'cell. Write a quote inside a text as "", or pass --quoting none if quotes are plain characters.'
        ) from None
    return records


def _regularity(sample: str, separator: str) -> float:
    """The share of rows that have the commonest number of cells, if that is more than one."""
    best = 0.0
    modes: tuple[Quoting, ...] = ("csv", "none") if separator == "\t" else ("csv",)
    for quoting in modes:
        widths = [len(cells) for cells in _reader(sample, separator, quoting, strict=False) if cells]
        for _, rows in Counter(width for width in widths if width > 1).most_common(1):
            best = max(best, rows / len(widths))
    return best


def _tsv_quoting(text: str, name: str) -> Quoting:
    """Spreadsheets quote TSV as they do CSV, but in GLUE's TSV a quote is a plain character."""
    if '"' not in text:
        return "none"
    try:
        quoted = _records(text, "\t", "csv", name)
    except UserError:
        return "none"
    plain = _records(text, "\t", "none", name)
    if len(plain) != len(quoted) and len({len(cells) for _, cells in plain}) == 1:
        line = next(ours[0] for ours, theirs in zip(plain, quoted, strict=False) if theirs[1] != ours[1])
        raise UserError(
            f"{name} has {len(plain):,} lines, or {len(quoted):,} if the quotes from line {line} on join some "
            "of them. Pass --quoting none if quotes are plain characters, or --quoting csv if they enclose texts."
        )
    # A program that quotes would never have left a bare quote inside a cell.
    bare = any(
        a == b and '"' in a for (_, x), (_, y) in zip(plain, quoted, strict=False) for a, b in zip(x, y, strict=False)
    )
    same_shape = [len(cells) for _, cells in plain] == [len(cells) for _, cells in quoted]
    return "none" if bare and same_shape else "csv"


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _title_lines(records: list[Record]) -> int:
    """How many rows at the top hold a single cell, above a wider one."""
    widths = [len(_trimmed(cells)) for _, cells in records[: MAX_TITLE_LINES + 1]]
    return next((position for position, width in enumerate(widths) if width > 1), 0)


def _recurs(rows: list[list[str]], position: int) -> bool:
    """Whether a cell of the first row comes up again in its column, as a label does."""
    cell = rows[0][position].strip()
    return bool(cell) and any(row[position].strip() == cell for row in rows[1:])


def _first_row_is_data(rows: list[list[str]]) -> bool:
    """A row has a text of several words, and a label that comes up again below it."""
    has_text = any(len(cell.split()) > 2 or len(cell.strip()) > 40 for cell in rows[0])
    return has_text and any(_recurs(rows, position) for position in range(len(rows[0])))
