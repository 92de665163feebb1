"""What `check` and `suite` print."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from secondguess.checks import findings
from secondguess.checks.suite import Suite
from secondguess.checks.verdicts import Verdicts
from secondguess.phrasing import shorten
from secondguess.reporting.terminal import grid, printable, warning_lines

LISTED_ROWS = 10


def checked(found: Verdicts, *, texts: bool) -> Iterator[RenderableType]:
    yield Text(printable(findings.verdict(found, texts=texts)), style="bold" if found.passed else "bold red")
    yield from findings.details(found, texts=texts)
    table = findings.table(found, texts=texts)
    headers = [name if place < table.names else f">{name}" for place, name in enumerate(table.cells)]
    yield grid(headers, table.cells.to_numpy(), bold=table.best)
    yield table.caption
    for line in (one for one in found.regressions if one.kind == "suite" and texts):
        rows = line.changed_rows().query("change == 'broken'").head(LISTED_ROWS)
        lines = ((shorten(row.text, 80), row.label, row.second_prediction or "(absent)") for row in rows.itertuples())
        yield grid(["Must stay right", "True", "Predicted"], lines)
    yield from warning_lines(found.warnings)


def suite_rows(suite: Suite) -> Iterator[RenderableType]:
    yield suite.finding()
    if len(rows := suite.to_frame().astype(object).fillna("")):
        rows = rows.sort_values("right", key=lambda right: right.eq(True), kind="stable").head(4 * LISTED_ROWS)
        lines = ((str(row.row), shorten(row.text, 80), row.label, row.prediction) for row in rows.itertuples())
        yield grid([">Row", "Text", "Label", "Predicted"], lines)
    if suite.out:
        yield f"Wrote {suite.out}."
