"""Results as a person reads them in a terminal, or as JSON."""

import json
import re
import shlex
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from secondguess.phrasing import count, percent, shorten
from secondguess.progress import console as messages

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


def show_shifts(run: "Run", as_json: bool) -> None:
    show(run.summary(), lambda _: _shift_results(run), as_json)


def show_saliency(run: "Run", as_json: bool) -> None:
    show(run.summary(), lambda _: _saliency_results(run), as_json)


@contextmanager
def resumable(what_is_kept: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        messages.print(f"Stopped. {what_is_kept}: repeat the command to resume.")
        raise typer.Exit(130) from None


def training_results(result: dict[str, Any]) -> Iterator[RenderableType]:
    rows, found, is_tatu = result["rows"], result["held_out"], result["method"] == "tatu"
    yield heading(f"{'TATU' if is_tatu else 'Plain'} model in {result['out']}")
    yield (
        f"Trained {result['base']['name']} on {count(rows['training'] + rows['calibration'], 'row')} of "
        f"{result['data']['name']}, and kept epoch {result['best_epoch']} of {result['epochs_run']}."
    )
    yield (
        f"On the {count(rows['held_out'], 'held-out row')} that chose it: accuracy {percent(found['accuracy'])} "
        f"(majority baseline {percent(found['majority_accuracy'])}), macro-F1 {found['macro_f1']:.3f}, "
        f"NLL {found['nll']:.3f} at a temperature of {result['temperature']:.2f}"
        + (f", map entropy {found['map_entropy']:.2f}." if is_tatu else ".")
    )
    yield from warning_lines(result["warnings"])
    yield f"\nAnalyse it on rows that it has not seen:\n  secondguess analyze {shlex.quote(result['out'])} DATA --serve"


def file_description(description: dict[str, Any]) -> Iterator[RenderableType]:
    yield f"{count(description['rows'], 'row')}, read as {description['format']}"
    for role in ("text", "pair", "label", "group"):
        if description[role] is not None:
            yield f"  {role + ':':<7}{description[role]}"
    if description["other_columns"]:
        yield f"  other: {', '.join(description['other_columns'])}"
    classes = list(description["classes"].items())
    lines = [(name, f"{rows:,}", percent(rows / description["rows"])) for name, rows in classes[:CLASSES_SHOWN]]
    if lines:
        yield table(["Class", ">Rows", ">Share"], lines)
    if len(classes) > CLASSES_SHOWN:
        yield f"... and {len(classes) - CLASSES_SHOWN:,} more classes"
    examples = [
        (row["label"], " | ".join(shorten(row[part], 100) for part in ("text", "text_pair") if row[part]))
        for row in description["examples"]
    ]
    yield table(["Label", "First rows"], examples)
    yield from warning_lines(description["warnings"])


def run_list(result: dict[str, Any]) -> Iterator[RenderableType]:
    if not result["runs"]:
        yield "No runs yet. Make one with `secondguess demo` or `secondguess analyze MODEL DATA`."
        return
    lines = [
        (run["run"], run["status"])
        + (
            ("",) * 3
            if "problem" in run
            else (
                f"{run['rows']:,}",
                "no labels" if run["accuracy"] is None else percent(run["accuracy"]),
                run["updated"][:10],
            )
        )
        for run in result["runs"]
    ]
    yield table(["Run", "Status", ">Rows", ">Accuracy", "Updated"], lines)
    yield from warning_lines([run["problem"] for run in result["runs"] if "problem" in run])


def _run_results(run: "Run") -> Iterator[RenderableType]:
    from secondguess.runs import findings, reports, slices

    yield heading(f"Run {run.name}")
    yield f"{run.manifest['model']['name']} on {run.manifest['data']['name']}"
    splits = ", ".join(f"{rows:,} {split}" for split, rows in run.split_sizes.items())
    yield f"{splits} rows\n" if run.has("labels") else ""
    yield from findings.overview(run)
    if run.has("labels"):
        figures = reports.estimator_table(run)[["Estimator", "e-AURC ×100", "Against SR", "Error AUROC"]]
        yield table(["Estimator", ">e-AURC ×100", "Against SR", ">Error AUROC"], figures.itertuples(index=False))
        yield slices.finding(run)
    if run.shifts:
        yield _shift_table(run)
    if run.saliency:
        yield from _saliency_table(run)
    if note := findings.unfinished(run):
        note += " Repeat it to resume." * (run.status == "stopped")
        yield note
    if run.status == "stopped" and (command := reports.resume_command(run)):
        yield f"  {command}"
    yield from warning_lines([*run.manifest["warnings"], *run.saliency_warnings])


def _saliency_results(run: "Run") -> Iterator[RenderableType]:
    from secondguess.runs import saliency_reports

    yield heading(f"Run {run.name}")
    if run.saliency:
        yield from _saliency_table(run)
    elif not run.unsupported_methods:
        yield "The maps are stored. To measure the methods, give --rows a number above 0."
    yield from warning_lines(saliency_reports.caveats(run))


def _saliency_table(run: "Run") -> Iterator[RenderableType]:
    from secondguess.runs import saliency_reports

    yield saliency_reports.verdict(run)
    numbers, texts = saliency_reports.method_numbers(run), saliency_reports.method_table(run)
    columns = {"Method": texts["Method"], ">Comprehensiveness": texts["Comprehensiveness"]}
    for measure in ("sufficiency", "plausibility", "seconds"):
        if measure in numbers:
            columns[f">{measure.capitalize()}"] = numbers[measure].map("{:z.2f}".format)
    yield table(list(columns), zip(*columns.values(), strict=True))


def _shift_results(run: "Run") -> Iterator[RenderableType]:
    from secondguess.runs import shift_findings, shifts

    yield heading(f"Run {run.name}")
    yield _shift_table(run)
    for results in run.shifts.values():
        if sentences := shift_findings.making(results):
            yield f"{results['title']}: {' '.join(sentences)}"
    if run.shifts:
        results = next(iter(run.shifts.values()))
        lines = [
            (line["name"], *(_change(line, metric, "{:.3f}") for metric in ("ece", "brier", "nll")))
            for line in shifts.variant_table([(run, results)]).to_dict("records")
        ]
        yield table([shorten(_printable(results["title"]), 30).lstrip(">"), ">ECE", ">Brier", ">NLL"], lines)


def _shift_table(run: "Run") -> Table:
    from secondguess.runs import shifts

    lines = []
    for results in run.shifts.values():
        raw = shifts.variant_table([(run, results)]).iloc[0]
        changes = _change(raw, "accuracy", "{:.1%}"), _change(raw, "ece", "{:.3f}")
        lines.append((results["title"], f"{results['rows']:,}", *changes))
    return table(["Clean -> shifted", ">Rows", ">Accuracy", ">Raw ECE"], lines)


def _change(line: Any, metric: str, form: str) -> str:
    return " -> ".join(form.format(line[f"{metric}_{side}"]) for side in ("clean", "shifted"))


def heading(title: str) -> Text:
    return Text(_printable(f"\n{title}"), style="bold")


def table(headers: list[str], lines: Iterable[Iterable[str]], *, bold: Container[tuple[int, int]] = ()) -> Table:
    """A header that starts with > is for a right-aligned column."""
    found = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        found.add_column(
            Text(_printable(header.lstrip(">"))), justify="right" if header.startswith(">") else "left", overflow="fold"
        )
    for y, line in enumerate(lines):
        found.add_row(*(Text(_printable(cell), "bold" * ((y, x) in bold)) for x, cell in enumerate(line)))
    return found


def warning_lines(warnings: list[str]) -> Iterator[Text]:
    return (Text(_printable(f"Warning: {warning}"), style="yellow") for warning in warnings)


def _printable(text: str) -> str:
    """A file's text must not reach the terminal as control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
