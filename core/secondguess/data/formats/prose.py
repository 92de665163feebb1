"""Telling a table from one column of prose, which has commas of its own, and a header from a row."""

import re
from collections.abc import Callable

import regex

IsName = Callable[[str], bool]
"""Whether a cell is a column's name that we know or were given."""

MAX_TITLE_LINES = 10
UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")


def has_text(cells: list[str]) -> bool:
    """Whether a cell is more like a sentence than a name."""
    return any(
        len(cell.strip()) > 40 or len(cell.split()) > 2 or len(UNSPACED_SCRIPT.findall(cell)) > 7 for cell in cells
    )


def is_lone_name(cell: str, is_name: IsName) -> bool:
    return bool(re.fullmatch(r'"?[\w ]+"?', cell.strip())) and is_name(cell.strip().strip('"'))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+([.,]\d+)?", cell.strip()))


def are_labels(cells: list[str]) -> bool:
    """Short values that recur."""
    values = {cell.strip() for cell in cells}
    return len(values) < len(cells) and len(values) <= max(len(cells) / 2, 2) and not has_text(list(values))


class Opening:
    """A file's first rows, under each separator. CleverCSV prefers any separator to none, so this narrows them."""

    def __init__(self, rows: dict[str, list[list[str]]], sample: str, is_name: IsName) -> None:
        self._is_name, self._lines = is_name, sample.strip().splitlines() or [""]
        self._rows = rows

    def under_a_header(self) -> list[str] | None:
        """The separators of the first line of names, of which a lone name has none. None if there is no such line."""
        places = {one: place for one in self._rows if (place := self._header_at(one)) is not None}
        if places:
            return [one for one, place in places.items() if place == min(places.values())]
        return [] if is_lone_name(self._lines[0], self._is_name) else None

    def unspaced(self) -> list[str]:
        """Those that most rows have as a program writes them. A writer puts a space after a comma."""
        if all("\t" in re.sub(r'"[^"]*"', "", line) for line in self._lines):
            return ["\t"]
        return [one for one, rows in self._rows.items() if _most([_is_parted(row, one) for row in rows])]

    def spaced(self, *, has_columns: bool) -> list[str]:
        """Those that set a label or a number off from every text, or that most rows have if it `has_columns`."""
        found = []
        for separator, rows in self._rows.items():
            is_wide = [len(row) > 1 for row in rows]
            ends = ([row[0] for row in rows], [row[-1] for row in rows])
            are_set_off = all(is_wide) and any(are_labels(cells) or all(map(is_number, cells)) for cells in ends)
            if _most(is_wide) and (has_columns or are_set_off):
                found.append(separator)
        return found

    def regular(self) -> list[str]:
        """Those that give every row the same number of cells."""
        widths = {separator: set(map(len, rows)) for separator, rows in self._rows.items()}
        return [separator for separator, found in widths.items() if len(found) == 1 and found != {1}]

    def _header_at(self, separator: str) -> int | None:
        rows = self._rows[separator]
        for place, row in enumerate(rows[: MAX_TITLE_LINES + 1]):
            if len(row) == 1:
                continue
            is_familiar = any(map(self._is_name, row)) and all(len(c.split()) < 5 or self._is_name(c) for c in row)
            is_plain = any(row) and all(re.fullmatch(r"|[A-Za-z_][\w.-]*", cell, re.ASCII) for cell in row)
            has_rows = _most([len(below) > 1 for below in rows[place + 1 :]])
            if place == 0:
                is_header = is_familiar and (has_rows or _is_parted(row, separator))
            else:  # What is above it would be left out as a title.
                is_header = has_rows and (is_plain or (is_familiar and _is_parted(row, separator)))
                is_header |= has_rows and sum(map(self._is_name, row)) > 1
            return place if is_header else None
        return None


def _is_parted(row: list[str], separator: str) -> bool:
    def is_in_a_sentence(before: str, after: str) -> bool:
        is_in_a_number = separator == "," and before[-1:].isdigit() and re.match(r"\d{3}(?!\d|$)", after)
        return separator != "\t" and (after.startswith(" ") or bool(is_in_a_number))

    return not all(map(is_in_a_sentence, row, row[1:]))


def _most(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
