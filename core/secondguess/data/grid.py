"""Finding the header in lines of cells, whether of a CSV file or of a sheet."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from secondguess.data.cells import require_few_columns
from secondguess.data.separators import MAX_TITLE_LINES, is_lone_name
from secondguess.errors import UserError
from secondguess.phrasing import count

Record = tuple[int, list[str]]
"""A row's first line in the file, and its cells."""


class Lines(NamedTuple):
    name: str
    records: Callable[[], Iterator[Record]]
    unit: str = "line"
    too_many_cells: str | None = None
    """The fix for a row that is wider than the first, where that is a fault."""
    shows_header: bool = True
    is_table: bool = True
    """A .txt file is not, so its first line is seldom a name."""


class Grid:
    """Where `header` is None, a cell that `is_column_name` knows makes the first row one, unless it recurs below.

    A file that is `unlabelled` may have a single column, and its rows with nothing in them still count.
    """

    def __init__(
        self, lines: Lines, *, header: bool | None, is_column_name: Callable[[str], bool], unlabelled: bool
    ) -> None:
        self._lines, self._unlabelled, self.unit = lines, unlabelled, lines.unit
        self.warnings: list[str] = []
        opening = list(islice(self._filled(), MAX_TITLE_LINES + 1))
        if not opening:
            raise UserError(f"{lines.name} has no rows. It needs a text in each.")
        # Rows of a single cell above a wider one are a title. With no labels and no header, they may be texts.
        titles = next((place for place, (_, cells) in enumerate(opening) if len(_trimmed(cells)) > 1), 0)
        if unlabelled and (header is False or not (lines.shows_header or any(map(is_column_name, opening[titles][1])))):
            titles = 0
        # A title may have a separator in it, or a date beside it. Then only a familiar header shows it to be one.
        filled = [[cell for cell in cells if cell.strip()] for _, cells in opening]
        headers = [place for place, cells in enumerate(filled) if sum(map(is_column_name, cells)) > (not unlabelled)]
        if header is not False and headers and len(filled[headers[0]]) > 1 and not _has_text(filled[headers[0]]):
            titles = (
                headers[0] if all(len(cells) < len(filled[headers[0]]) for cells in filled[: headers[0]]) else titles
            )
        if titles:
            self.warnings.append(f"{count(titles, lines.unit)} above the header of {lines.name} left out as a title.")
        self._first_line, first = opening[titles]
        recurring = self._measure(first)
        first = self._padded(first)
        named = any(is_column_name(cell) and i not in recurring for i, cell in enumerate(first))
        if unlabelled and self._width == 1:
            named = is_lone_name(first[0], is_column_name)
        elif unlabelled:
            named = named and not _has_text([cell for cell in first if not is_column_name(cell)])
        if header is None and not named:
            header = self._guess_header(first, bool(recurring))
        self._has_header = header is not False
        self.header = first if self._has_header else [""] * self._width
        if unlabelled and not self._has_header and not titles:
            self._first_line = next(lines.records())[0]

    def rows(self) -> Iterator[Record]:
        """All of one width."""
        for line, cells in self._lines.records():
            # An empty line is a row only where it can be an empty text, and not at the end of the file.
            is_empty_row = len(cells) > 1 or (self._width == 1 and (bool(cells) or line < self._last_line))
            if line >= self._first_line + self._has_header and (
                is_filled(cells) or (self._unlabelled and is_empty_row)
            ):
                yield line, self._padded(cells)

    def _filled(self) -> Iterator[Record]:
        return (record for record in self._lines.records() if is_filled(record[1]))

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * self._width)[: self._width]

    def _measure(self, first: list[str]) -> set[int]:
        """Find the width, and the first row's cells that come up again in their column, as a label does."""
        # A column that has values but no name is kept, provided that the header leaves a cell for it.
        self._width, self._last_line = len(_trimmed(first)), self._first_line
        require_few_columns(self._width, self._lines.name)
        unseen = {position: cell.strip() for position, cell in enumerate(first) if cell.strip()}
        recurring: set[int] = set()
        for line, cells in self._filled():
            if line <= self._first_line:
                continue
            if self._lines.too_many_cells and len(cells) > len(first) and len(_trimmed(cells)) > len(_trimmed(first)):
                raise UserError(
                    f"Line {line} of {self._lines.name} has {len(cells)} cells, but line {self._first_line} has "
                    f"{len(first)}. {self._lines.too_many_cells}"
                )
            self._width, self._last_line = max(self._width, len(_trimmed(cells))), line
            recurring.update(i for i, cell in unseen.items() if i < len(cells) and cells[i].strip() == cell)
        require_few_columns(self._width, self._lines.name)
        return recurring

    def _guess_header(self, first: list[str], has_label: bool) -> bool:
        is_row = _has_text(first) and (has_label or self._unlabelled)
        # Losing a text is worse than scoring a name.
        is_row |= self._unlabelled and self._width == 1 and not (first[0].isidentifier() and self._lines.is_table)
        reading, fix = ("a row", "the header, pass --header") if is_row else ("the header", "a row, pass --no-header")
        place = f"{self.unit.capitalize()} {self._first_line} of {self._lines.name}"
        self.warnings.append(f"{place} is read as {reading}. If it is {fix}.")
        return not is_row


def is_filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _has_text(cells: list[str]) -> bool:
    return any(len(cell.split()) > 2 or len(cell.strip()) > 40 for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
