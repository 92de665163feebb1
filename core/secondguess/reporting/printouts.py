"""A run, a list of runs and a file in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from secondguess.analysis import findings, out_of_scope, reports, slices
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.features import resume_command, status_of, warnings_of
from secondguess.analysis.stray_answers import stray_answers
from secondguess.phrasing import count, listing, percent, shorten
from secondguess.reporting.presenters import presenters
from secondguess.reporting.terminal import CLASSES_SHOWN, grid, heading, warning_lines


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
        yield grid(["Class", ">Rows", ">Share"], lines)
    if len(classes) > CLASSES_SHOWN:
        yield f"... and {len(classes) - CLASSES_SHOWN:,} more classes"
    if outside := description["out_of_scope"]:
        yield f"Out of scope: {count(outside, 'more row')}"
    examples = [
        (row["label"], " | ".join(shorten(row[part], 100) for part in ("text", "text_pair") if row[part]))
        for row in description["examples"]
    ]
    yield grid(["Label", "First rows"], examples)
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
    yield grid(["Run", "Status", ">Rows", ">Accuracy", "Updated"], lines)
    yield from warning_lines([run["problem"] for run in result["runs"] if "problem" in run])


def run_results(run: BaseRun) -> Iterator[RenderableType]:

    yield heading(f"Run {run.name}")
    yield f"{run.record.model.name} on {run.record.data.name}"
    splits = ", ".join(f"{rows:,} {split}" for split, rows in run.split_sizes.items())
    yield f"{splits} rows\n" if run.has("labels") else ""
    yield from findings.overview(run)
    if len(stray := stray_answers(run)):
        yield f"The commonest answers that are no class: {listing(stray.value_counts().index, 3)}."
    if run.has("labels") and run.task.multi_label:
        yield _label_grid(run)
    if run.has("labels"):
        figures = reports.estimator_table(run)[["Estimator", "e-AURC ×100", "Against SR", "Error AUROC"]]
        yield grid(["Estimator", ">e-AURC ×100", "Against SR", ">Error AUROC"], figures.itertuples(index=False))
        yield from filter(None, [out_of_scope.finding(run), slices.finding(run)])
    for presenter in presenters():
        yield from presenter.printout(run)
    is_stopped = status_of(run) == "stopped"
    if note := findings.unfinished(run):
        yield f"{note} Repeat it to resume." if is_stopped else note
    if is_stopped and (command := resume_command(run)):
        yield f"  {command}"
    yield from warning_lines(warnings_of(run))


def _label_grid(run: BaseRun) -> RenderableType:
    """Those with the most mistakes."""
    table = reports.class_table(run)
    table = table.loc[(table["missed"] + table["added"]).nlargest(CLASSES_SHOWN).index]
    columns = [shorten(name, 40) for name in table["class"]], table["threshold"].map("{:.2f}".format)
    counts = (table[name].map("{:,}".format) for name in ("rows", "missed", "added"))
    lines = zip(*columns, *counts, table["f1"].map("{:.2f}".format).replace("nan", "-"), strict=True)
    return grid(["Label", ">Threshold", ">Rows", ">Missed", ">Added", ">F1"], lines)
