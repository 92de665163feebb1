"""Which character, if any, parts a file's cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal

from secondguess.data.text_file import TextFile
from secondguess.errors import UserError

Quoting = Literal["csv", "none"]

NO_SEPARATOR = "\0"
"""It cannot occur in a text file."""
SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
MAX_TITLE_LINES = 10


def named_separator(name: str) -> str:
    found = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}.get(name.lower(), name)
    if found not in (*SEPARATORS, NO_SEPARATOR):
        raise UserError(f"--separator must be ',', ';', '|', tab or none, not '{name}'.")
    return found


def reader(file: TextFile, lines: Iterable[str], separator: str, quoting: Quoting, *, strict: bool) -> Any:
    # With "a, b" spacing, a quoted cell starts after the space.
    spaced = separator in ",;|" and bool(
        re.match(rf"[^\r\n{separator}]*(\{separator} +[^\r\n{separator}]+)+[\r\n]", file.sample)
    )
    mode: Any = csv.QUOTE_MINIMAL if quoting == "csv" else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, quoting=mode, strict=strict, skipinitialspace=spaced)


def likeliest_separator(file: TextFile) -> str:
    return max(SEPARATORS, key=lambda separator: _regularity(file, separator))


def separator_if_any(file: TextFile, is_column_name: Callable[[str], bool]) -> tuple[str, bool]:
    """For a file that may be one column of prose, with commas of its own. It also says whether a header showed it."""
    regularity = {separator: _regularity(file, separator) for separator in SEPARATORS}
    is_named = is_lone_name(file.sample.lstrip().splitlines()[0], is_column_name)
    for separator in sorted(regularity, key=regularity.__getitem__, reverse=True):
        opening = _sampled(file, separator, "csv")[: MAX_TITLE_LINES + 1]
        first = next((cells for cells in opening if len([cell for cell in cells if cell.strip()]) > 1), [])
        are_names = all(len(cell.split()) < 5 or is_column_name(cell) for cell in first) and any(
            map(is_column_name, first)
        )
        are_plain = bool(first) and all(re.fullmatch(r"|[^\W\d][\w.-]*", cell) for cell in first)
        if _is_prose(file, separator) and regularity[separator] < 1:
            continue
        # A lone name above a header is its title.
        is_header = are_names and are_plain if is_named else are_names or (are_plain and not _is_prose(file, separator))
        if is_header:
            return separator, True
    if is_named:
        return NO_SEPARATOR, True
    best = max(regularity, key=regularity.__getitem__)
    return best if regularity[best] > 0.5 and not _is_prose(file, best) else NO_SEPARATOR, False


def is_lone_name(cell: str, is_column_name: Callable[[str], bool]) -> bool:
    return bool(re.fullmatch(r'"?[\w ]+"?', cell.strip())) and is_column_name(cell.strip().strip('"'))


def _is_prose(file: TextFile, separator: str) -> bool:
    """A writer puts a space after a comma, and a program does not."""
    lines = (re.sub(r'"[^"]*"', "x", line) for line in file.sample.splitlines()[:1000])
    spaced = [found[0].endswith(" ") for line in lines if (found := re.search(rf"\{separator} ?", line))]
    return separator != "\t" and sum(spaced) > len(spaced) / 2


def _regularity(file: TextFile, separator: str) -> float:
    """The share of rows that have the commonest number of cells, if that is more than one."""
    best = 0.0
    modes: tuple[Quoting, ...] = ("csv", "none") if separator == "\t" else ("csv",)
    for quoting in modes:
        widths = list(map(len, _sampled(file, separator, quoting)))
        for _, rows in Counter(width for width in widths if width > 1).most_common(1):
            best = max(best, rows / len(widths))
    return best


def _sampled(file: TextFile, separator: str, quoting: Quoting) -> list[list[str]]:
    lines = io.StringIO(file.sample[: csv.field_size_limit()], newline="")
    return list(filter(None, reader(file, lines, separator, quoting, strict=False)))
