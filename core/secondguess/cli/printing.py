"""Results as a person reads them in a terminal, or as JSON."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from secondguess.phrasing import count, percent, shorten

if TYPE_CHECKING:
    from secondguess.runs.run import Run

CLASSES_SHOWN = 20


def show(result: dict[str, Any], render: Callable[[dict[str, Any]], Iterable[RenderableType]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, allow_nan=False), flush=True)
        return
    console = Console(markup=False, emoji=False, highlight=False)
    for part in render(result):
        # A line is left for the terminal to wrap, so that a command in it can be copied whole.
        console.print(_printable(part) if isinstance(part, str) else part, soft_wrap=not isinstance(part, Table))


def show_run(run: "Run", as_json: bool) -> None:
    show(run.summary(), lambda _: _run_results(run), as_json)


def file_description(description: dict[str, Any]) -> Iterator[RenderableType]:
    yield f"{count(description['rows'], 'row')}, read as {description['format']}"
    for role in ("text", "pair", "label", "group"):
        if description[role] is not None:
            yield f"  {role + ':':<7}{description[role]}"
    if description["other_columns"]:
        yield f"  other: {', '.join(description['other_columns'])}"
    classes = list(description["classes"].items())
    lines = [(name, f"{rows:,}", percent(rows / description["rows"])) for name, rows in classes[:CLASSES_SHOWN]]
    yield _table(["Class", ">Rows", ">Share"], lines)
    if len(classes) > CLASSES_SHOWN:
        yield f"... and {len(classes) - CLASSES_SHOWN:,} more classes"
    examples = [
        (row["label"], " | ".join(shorten(row[part], 100) for part in ("text", "text_pair") if row[part]))
        for row in description["examples"]
    ]
    yield _table(["Label", "First rows"], examples)
    yield from _warnings(description["warnings"])


def run_list(result: dict[str, Any]) -> Iterator[RenderableType]:
    if not result["runs"]:
        yield "No runs yet. Make one with `secondguess demo` or `secondguess analyze MODEL DATA`."
        return
    lines = [
        (run["run"], run["status"])
        + (("",) * 3 if "problem" in run else (f"{run['rows']:,}", percent(run["accuracy"]), run["updated"][:10]))
        for run in result["runs"]
    ]
    yield _table(["Run", "Status", ">Rows", ">Accuracy", "Updated"], lines)
    yield from _warnings([run["problem"] for run in result["runs"] if "problem" in run])


def _run_results(run: "Run") -> Iterator[RenderableType]:
    from secondguess.runs import findings, reports

    yield Text(_printable(f"\nRun {run.name}"), style="bold")
    yield f"{run.manifest['model']['name']} on {run.manifest['data']['name']}"
    yield ", ".join(f"{rows:,} {split}" for split, rows in run.split_sizes.items()) + " rows\n"
    yield from findings.overview(run)
    table = reports.estimator_table(run)[["Estimator", "e-AURC ×100", "Against SR", "Error AUROC"]]
    yield _table(["Estimator", ">e-AURC ×100", "Against SR", ">Error AUROC"], table.itertuples(index=False))
    if note := findings.unfinished(run):
        yield note
    if run.status == "stopped" and (command := reports.repeat_command(run)):
        yield f"  {command}"
    yield from _warnings(run.manifest["warnings"])


def _table(headers: list[str], lines: Iterable[Iterable[str]]) -> Table:
    """A header that starts with > is for a right-aligned column."""
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(header.lstrip(">"), justify="right" if header.startswith(">") else "left", overflow="fold")
    for line in lines:
        table.add_row(*(Text(_printable(cell)) for cell in line))
    return table


def _warnings(warnings: list[str]) -> Iterator[Text]:
    return (Text(_printable(f"Warning: {warning}"), style="yellow") for warning in warnings)


def _printable(text: str) -> str:
    """A file's text must not reach the terminal as control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
