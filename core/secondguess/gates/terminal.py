"""Certificates and scored files in the terminal."""

import shlex
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from secondguess.gates import batch_findings, findings
from secondguess.gates.certificate import Certificate
from secondguess.phrasing import count, percent
from secondguess.reporting.terminal import CLASSES_SHOWN, grid, heading, warning_lines


def certified(certificate: Certificate, summary: dict[str, Any]) -> Iterator[RenderableType]:

    yield heading(findings.verdict(certificate))
    yield from findings.details(certificate)
    if certificate.certified:
        lines = sorted(summary["classes"], key=lambda line: (line["class"] != certificate.watched_class, line["rows"]))
        shares = ("automated", "missed", "falsely_flagged")
        yield grid(
            ["Class", ">Test rows", ">Automated", ">Missed", ">Falsely flagged"],
            [
                (line["class"], f"{line['rows']:,}", *("-" if line[k] is None else percent(line[k]) for k in shares))
                for line in lines[:CLASSES_SHOWN]
            ],
        )
        if (more := len(lines) - CLASSES_SHOWN) > 0:
            yield f"... and {more:,} more classes, which --json lists"
    yield from warning_lines(summary["warnings"])
    if summary["out"]:
        yield f"Saved. To use it:\n  secondguess score {shlex.quote(summary['out'])} DATA --out decisions.csv"
    elif certificate.certified:
        yield "To save it, add --out DIR."


def scored(result: dict[str, Any], gate: str) -> Iterator[RenderableType]:
    share = "" if result["coverage"] is None else f" ({percent(result['coverage'])})"
    yield (
        f"Wrote {count(result['rows'], 'row')} to {result['out']}: {result['accepted']:,} accepted{share} and "
        f"{result['deferred']:,} deferred."
    )
    if reasons := batch_findings.reasons(result):
        yield reasons
    if accuracy := batch_findings.accuracy(result):
        yield accuracy
    yield from warning_lines(result["warnings"])
    if result["sample"]:
        yield f"To test the promise, fill in the labels of {result['sample']}, and run:"
        yield f"  {shlex.join(['secondguess', 'confirm', gate, result['sample']])} --out NEW_GATE"


def confirmed(result: dict[str, Any]) -> Iterator[RenderableType]:
    first, *rest = batch_findings.confirmation(result)
    yield heading(first)
    yield from rest
    yield from warning_lines(result["warnings"])
    if result["out"]:
        yield f"Saved in {result['out']}. It compares new batches with this sample."
    elif result["certified"]:
        yield "To save a gate that goes by this sample, add --out DIR."
