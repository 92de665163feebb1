"""Finding the header in lines of cells, whether of a CSV file or of a sheet."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from secondguess.data.cells import require_few_columns
from secondguess.data.formats.prose import MAX_TITLE_LINES, IsName, are_labels, has_text, is_lone_name, is_number
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import count

Record = tuple[int, list[str]]
"""A row's first line in the file, and its cells."""
SAMPLE_ROWS = 200
FENCE = "```"
"""A table that is copied from a chat or from Markdown stands between two."""
ROWS_TO_RECUR = 20
"""With so many rows for each label, a value that never recurs is hardly one of them."""


class Lines(NamedTuple):
    name: str
    records: Callable[[], Iterator[Record]]
    unit: str = "line"
    too_many_cells: Message | None = None
    """The fix for a row that is wider than the first, where that is a fault."""
    is_table: bool = True
    """A .txt file is not, so its first line is seldom a name."""


class Grid:
    """Where `header` is None, a cell that `is_name` knows makes the first row one, unless it recurs below.

    With `keeps_empty_rows`, a row of empty cells is a row. In a single column, it always is.
    """

    def __init__(self, lines: Lines, *, header: bool | None, is_name: IsName, keeps_empty_rows: bool) -> None:
        self._lines, self._is_name, self._keeps_empty_rows, self.unit = lines, is_name, keeps_empty_rows, lines.unit
        self.warnings: list[Message] = []
        opening = list(islice(self._filled(), SAMPLE_ROWS))
        if not opening:
            raise UserError(f"{lines.name} has no rows. It needs a text in each.")
        rows = [cells for _, cells in opening]
        titles = 0 if header is False else self._titles(rows)
        self._first_line, first = opening[titles]
        self._is_fenced = titles > 0 and rows[0][0].startswith(FENCE)
        # With no header, the first rows may only be short of their last cells.
        wide = next((record for record in opening[titles : MAX_TITLE_LINES + 1] if len(record[1]) > 1), opening[titles])
        is_lone = len(first) == 1 and header is not False and is_lone_name(first[0], is_name)
        recurring = self._measure(first, opening[titles] if is_lone or header else wide)
        first = self._padded(first)
        if header is None:
            header = self._is_header(first, rows[titles + 1 :], recurring)
        self._has_header = header
        self.header = first if header else [""] * self._width
        if titles:
            self.warnings.insert(
                0,
                Message(
                    f"{count(titles, lines.unit)} above the header of {lines.name} left out as a title.",
                    code="skipped_lines",
                ),
            )
        elif not header:
            self._first_line = next(lines.records())[0]

    def rows(self) -> Iterator[Record]:
        """All of one width."""
        for line, cells in self._lines.records():
            if self._width == 1:  # An empty line is an empty text, but not at the end of the file.
                is_row = bool(cells) or line < self._last_line
            else:
                is_row = is_filled(cells) or (self._keeps_empty_rows and len(cells) > 1)
            is_fence = self._is_fenced and line == self._last_line and _trimmed(cells) == [FENCE]
            if is_row and not is_fence and line >= self._first_line + self._has_header:
                yield line, self._padded(cells)

    def _titles(self, rows: list[list[str]]) -> int:
        """How many rows stand above the header."""
        filled = [[cell for cell in cells if cell.strip()] for cells in rows[: MAX_TITLE_LINES + 1]]
        # A title may have a separator in it, or a date next to it. Then only a familiar header shows it to be one.
        for place, cells in enumerate(filled):
            is_familiar = len(cells) > 1 and any(map(self._is_name, cells)) and not has_text(cells)
            if is_familiar and all(len(above) < len(cells) for above in filled[:place]):
                return place
        # Rows of a single cell above a row of names are a title. Above any other row, they may be texts.
        place = next((place for place in range(len(filled)) if len(_trimmed(rows[place])) > 1), 0)
        is_table = 2 * sum(len(_trimmed(cells)) > 1 for cells in rows[place:]) > len(rows[place:])
        first, below = rows[place], rows[place + 1 :]
        recurs = any(cell.strip() and cell in _column(below, position) for position, cell in enumerate(first))
        return place if is_table and not _is_like_its_rows(first, below, recurs) else 0

    def _filled(self) -> Iterator[Record]:
        return (record for record in self._lines.records() if is_filled(record[1]))

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * self._width)[: self._width]

    def _measure(self, first: list[str], model: Record) -> set[int]:
        """Find the width, and the first row's cells that come up again in their column, as a label does."""
        # A column that has values but no name is kept, provided that the header leaves a cell for it.
        self._width, self._last_line = len(_trimmed(first)), self._first_line
        require_few_columns(self._width, self._lines.name)
        model_line, model_cells = model
        most, most_filled = len(model_cells), len(_trimmed(model_cells))
        unseen = {position: cell.strip() for position, cell in enumerate(first) if cell.strip()}
        recurring: set[int] = set()
        for line, cells in self._filled():
            if line <= self._first_line:
                continue
            if self._lines.too_many_cells and len(cells) > most and len(_trimmed(cells)) > most_filled:
                cause = f"Line {line} of {self._lines.name} has {len(cells)} cells, but line {model_line} has {most}. "
                raise UserError(self._lines.too_many_cells.after(cause))
            self._width, self._last_line = max(self._width, len(_trimmed(cells))), line
            recurring.update(i for i, cell in unseen.items() if i < len(cells) and cells[i].strip() == cell)
        require_few_columns(self._width, self._lines.name)
        return recurring

    def _is_header(self, first: list[str], below: list[list[str]], recurring: set[int]) -> bool:
        if self._width == 1:
            if is_lone_name(first[0], self._is_name):
                return True
            # Losing a text is worse than scoring a name.
            is_row = has_text(first) or not (first[0].isidentifier() and self._lines.is_table)
        else:
            is_named = any(self._is_name(cell) and i not in recurring for i, cell in enumerate(first))
            if is_named and not has_text([cell for cell in first if not self._is_name(cell)]):
                return True
            is_row = _is_like_its_rows(first, below, bool(recurring), is_named=is_named)
        reading, fix = ("a row", "the header, pass {header}") if is_row else ("the header", "a row, pass {no_header}")
        place = f"{self.unit.capitalize()} {self._first_line} of {self._lines.name}"
        self.warnings.append(Message(f"{place} is read as {reading}.", f"If it is {fix}.", code="guessed_header"))
        return not is_row


def is_filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _is_like_its_rows(first: list[str], below: list[list[str]], recurs: bool, *, is_named: bool = False) -> bool:
    """Whether the first row is one of them. It `recurs` if one of its cells does, as a label would."""
    columns = [(cell.strip(), _column(below, position)) for position, cell in enumerate(first) if cell.strip()]
    if all(cell.strip() in ("", str(position), str(position - 1)) for position, cell in enumerate(first)):
        return False  # pandas numbers the columns that have no names.
    over_numbers = [is_number(cell) for cell, column in columns if column and all(map(is_number, column))]
    if over_numbers:
        return all(over_numbers)
    if recurs:
        return has_text(first) or not all(cell.isidentifier() for cell, _ in columns)
    if is_named or not has_text(first):
        return False
    # A survey's header is made of sentences too, but it has no label. Among few rows, a label may not have recurred.
    labels = [column for cell, column in columns if are_labels(column) and not is_number(cell)]
    is_long = any(len(cell.split()) > 6 and not cell.endswith(("?", ":")) for cell, _ in columns)
    return not any(len(column) >= ROWS_TO_RECUR * len(set(column)) or not is_long for column in labels)


def _column(rows: list[list[str]], position: int) -> list[str]:
    return [cells[position] for cells in rows if position < len(cells) and cells[position].strip()]


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
