"""The shifted sets in the report and in the terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import RenderableType

from secondguess.analysis.base_run import BaseRun
from secondguess.phrasing import shorten
from secondguess.reporting.presenters import Part, Presenter
from secondguess.reporting.terminal import grid, heading, printable
from secondguess.shift import findings
from secondguess.shift.results import measured_sets, variant_table


def attacked(run: BaseRun) -> Iterator[RenderableType]:

    yield heading(f"Run {run.name}")
    yield _set_grid(run)
    for results in measured_sets(run).values():
        if sentences := findings.making(results):
            yield f"{results['title']}: {' '.join(sentences)}"
    if measured_sets(run):
        results = next(iter(measured_sets(run).values()))
        lines = [
            (line["name"], *(_change(line, metric, "{:.3f}") for metric in ("ece", "brier", "nll")))
            for line in variant_table([(run, results)]).to_dict("records")
        ]
        yield grid([shorten(printable(results["title"]), 30).lstrip(">"), ">ECE", ">Brier", ">NLL"], lines)


def _set_grid(run: BaseRun) -> RenderableType:

    lines = []
    for results in measured_sets(run).values():
        raw = variant_table([(run, results)]).iloc[0]
        changes = _change(raw, "accuracy", "{:.1%}"), _change(raw, "ece", "{:.3f}")
        lines.append((results["title"], f"{results['rows']:,}", *changes))
    return grid(["Clean -> shifted", ">Rows", ">Accuracy", ">Raw ECE"], lines)


def _change(line: Any, metric: str, form: str) -> str:
    return " -> ".join(form.format(line[f"{metric}_{side}"]) for side in ("clean", "shifted"))


class ShiftPresenter(Presenter):
    order = 10

    def report_parts(self, run: BaseRun, *, texts: bool, failures: int) -> Iterator[Part]:
        if sets := measured_sets(run).values():
            effects = [f"{found['title']}. {findings.effect(found, run.calibrated_variant)}" for found in sets]
            yield Part("On shifted texts", sentences=effects)

    def printout(self, run: BaseRun) -> Iterable[RenderableType]:
        return [_set_grid(run)] if measured_sets(run) else []
