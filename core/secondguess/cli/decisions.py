"""The commands that correct labels, certify a threshold and score new texts."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import RenderableType
from typer import Argument, Option

import secondguess
from secondguess.cli import options as o
from secondguess.cli import printing
from secondguess.cli.forcing import Force
from secondguess.phrasing import count, percent

if TYPE_CHECKING:
    from secondguess.gating.certificate import Certificate
    from secondguess.judgements.review import Review

ONE_CLASS = "Bounding one class's errors too"


def review(
    run: o.RunName,
    out: Annotated[
        Path | None, Option(help="Write the corrected data to this .parquet, .csv or .jsonl file.", metavar="FILE")
    ] = None,
    force: Force = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Show the metrics with and without the corrected labels, and export these. Rows are marked in the dashboard."""
    found = secondguess.review(run, out=out, force=force, workspace=workspace)
    printing.show(found.summary(), lambda summary: _review(found, summary), as_json)


def gate(
    run: o.RunName,
    risk: Annotated[float, Option(help="The highest error rate among accepted predictions.")] = 0.05,
    confidence: Annotated[float, Option(help="How sure the promise must be.")] = 0.95,
    estimator: Annotated[
        str | None,
        Option(help="Default: the recommended one. Naming one makes the test stricter.", metavar="KEY"),
    ] = None,
    prespecified: Annotated[
        bool, Option("--prespecified", help="You chose --estimator before seeing any test result.")
    ] = False,
    of_class: Annotated[
        str | None,
        Option("--class", help="The class to watch. Default: the rarest.", metavar="NAME", rich_help_panel=ONE_CLASS),
    ] = None,
    max_missed: Annotated[
        float | None, Option(help="The most of its rows that are accepted as another class.", rich_help_panel=ONE_CLASS)
    ] = None,
    max_false_flags: Annotated[
        float | None, Option(help="The most of the other rows that are accepted as it.", rich_help_panel=ONE_CLASS)
    ] = None,
    out: Annotated[Path | None, Option(help="Save the gate to this folder, if certified.", metavar="DIR")] = None,
    force: Force = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Certify a threshold for an error rate, and say how much it automates."""
    arguments = o.passed_on(locals())
    certificate = secondguess.gate(**arguments)
    printing.show(certificate.summary(), lambda summary: _certificate(certificate, summary), as_json)


def score(
    gate: Annotated[Path, Argument(help="A folder that `gate --out` wrote.", metavar="GATE")],
    data: Annotated[Path, Argument(help="New texts, in any form that `analyze` reads.", metavar="DATA")],
    out: Annotated[Path, Option(help="A .parquet, .csv or .jsonl file, or a folder for shards.", metavar="FILE")],
    force: Force = False,
    text: o.Text = None,
    pair: o.Pair = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    separator: o.Separator = None,
    sheet: o.Sheet = None,
    model: Annotated[
        str | None, Option(help="Where the gate's model is, if it has moved.", metavar="DIR", rich_help_panel=o.MODEL)
    ] = None,
    trust_remote_code: o.TrustRemoteCode = False,
    device: o.Device = "auto",
    precision: Annotated[
        str, Option(help="auto takes the gate's own.", metavar="auto|bf16|fp32", rich_help_panel=o.MODEL)
    ] = "auto",
    ray: o.Ray = None,
    ray_workers: o.RayWorkers = None,
    workspace: Annotated[Path | None, Option(hidden=True)] = None,
    as_json: o.Json = False,
) -> None:
    """Give each new text its prediction, confidence and uncertainty, and accept or defer it."""
    arguments = o.passed_on(locals(), without="workspace")
    with printing.resumable("The finished rows are kept"):
        printing.show(secondguess.score(**arguments), _scored, as_json)


def _review(found: "Review", summary: dict[str, Any]) -> Iterator[RenderableType]:
    from secondguess.judgements import corrections

    yield printing.heading(f"Review of {summary['run']}")
    yield from corrections.findings(found)
    if len(found.marks):
        table = corrections.metric_table(found)
        yield printing.table([table.columns[0], *(f">{name}" for name in table.columns[1:])], table.to_numpy())
    if summary["out"]:
        yield f"Wrote {summary['out']}."
    yield from printing.warning_lines(summary["warnings"])


def _certificate(certificate: "Certificate", summary: dict[str, Any]) -> Iterator[RenderableType]:
    from secondguess.gating import findings

    yield printing.heading(findings.verdict(certificate))
    yield from findings.details(certificate)
    if certificate.certified:
        lines = sorted(summary["classes"], key=lambda line: (line["class"] != certificate.watched_class, line["rows"]))
        shares = ("automated", "missed", "falsely_flagged")
        yield printing.table(
            ["Class", ">Test rows", ">Automated", ">Missed", ">Falsely flagged"],
            [
                (line["class"], f"{line['rows']:,}", *("-" if line[k] is None else percent(line[k]) for k in shares))
                for line in lines[: printing.CLASSES_SHOWN]
            ],
        )
        if (more := len(lines) - printing.CLASSES_SHOWN) > 0:
            yield f"... and {more:,} more classes, which --json lists"
    yield from printing.warning_lines(summary["warnings"])
    if summary["out"]:
        yield f"Saved. To use it:\n  secondguess score {shlex.quote(summary['out'])} DATA --out decisions.csv"
    elif certificate.certified:
        yield "To save it, add --out DIR."


def _scored(result: dict[str, Any]) -> Iterator[RenderableType]:
    share = "" if result["coverage"] is None else f" ({percent(result['coverage'])})"
    yield (
        f"Wrote {count(result['rows'], 'row')} to {result['out']}: {result['accepted']:,} accepted{share} and "
        f"{result['deferred']:,} deferred."
    )
    yield from printing.warning_lines(result["warnings"])
