"""Results as a person reads them in a terminal."""

import re
from collections.abc import Container, Iterable, Iterator

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

CLASSES_SHOWN = 20


def print_out(parts: Iterable[RenderableType]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for part in parts:
        # A line is left for the terminal to wrap, so that a command in it can be copied whole.
        console.print(printable(part) if isinstance(part, str) else part, soft_wrap=not isinstance(part, Table))


def heading(title: str) -> Text:
    return Text(printable(f"\n{title}"), style="bold")


def grid(headers: list[str], lines: Iterable[Iterable[str]], *, bold: Container[tuple[int, int]] = ()) -> Table:
    """A header that starts with > is for a right-aligned column."""
    found = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        found.add_column(
            Text(printable(header.lstrip(">"))), justify="right" if header.startswith(">") else "left", overflow="fold"
        )
    for y, line in enumerate(lines):
        found.add_row(*(Text(printable(cell), "bold" if (y, x) in bold else "") for x, cell in enumerate(line)))
    return found


def warning_lines(warnings: Iterable[str]) -> Iterator[Text]:
    return (Text(printable(f"Warning: {warning}"), style="yellow") for warning in warnings)


def printable(text: str) -> str:
    """A file's text must not reach the terminal as control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
