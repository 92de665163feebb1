"""A review in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from secondguess.labels import corrections
from secondguess.labels.review import Review
from secondguess.reporting.terminal import grid, heading, warning_lines


def reviewed(found: Review, summary: dict[str, Any]) -> Iterator[RenderableType]:

    yield heading(f"Review of {summary['run']}")
    yield from corrections.findings(found)
    if len(found.marks):
        table = corrections.metric_table(found)
        yield grid([table.columns[0], *(f">{name}" for name in table.columns[1:])], table.to_numpy())
    if summary["out"]:
        yield f"Wrote {summary['out']}."
    yield from warning_lines(summary["warnings"])
