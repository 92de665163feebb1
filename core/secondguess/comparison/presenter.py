"""Several runs in one figure, in the report and in the terminal."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.console import RenderableType

from secondguess.analysis.base_run import BaseRun
from secondguess.comparison import changes, figures
from secondguess.comparison.side_by_side import Comparison
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.presenters import Chapter, Part, Presenter, drawn
from secondguess.reporting.tables import Table
from secondguess.reporting.terminal import grid, heading, warning_lines
from secondguess.store.database import Database


def overlaid_risk(compared: Comparison, estimator: str | None = None) -> Exhibit:
    return Exhibit.of_chart("Risk and coverage of each run", figures.risk_curves(compared.risk_curves(estimator)))


def overlaid_reliability(compared: Comparison) -> Exhibit:
    return Exhibit.of_chart("Reliability of each run", figures.reliability_curves(compared.reliability_curves()))


def compared_runs(compared: Comparison, tables: list[Table]) -> Iterator[RenderableType]:
    yield from compared.findings()
    for table in tables:
        yield heading(table.title)
        headers = [("" if number < table.names else ">") + name.lstrip(">") for number, name in enumerate(table.cells)]
        yield grid(headers, table.cells.to_numpy(), bold=table.best)
        yield table.caption
    yield from warning_lines(compared.warnings)


def _parts(compared: Comparison) -> Iterator[Part]:
    sentences = compared.findings()
    if len(compared.runs) == 2:
        first, second = compared.pair()
        sentences.append(changes.finding(first, second, changes.shared_rows(first, second)))
    charts = drawn(partial(overlaid_risk, compared), partial(overlaid_reliability, compared))
    yield Part(sentences=sentences, warnings=compared.warnings, exhibits=charts, side_by_side=True)
    yield Part(tables=[compared.scores(), compared.estimators(), compared.calibration()])


class ComparisonPresenter(Presenter):
    joint_figures: ClassVar = {
        "risk_coverage": lambda runs: overlaid_risk(Comparison(runs)),
        "reliability": lambda runs: overlaid_reliability(Comparison(runs)),
    }

    def report_chapters(self, runs: list[BaseRun], database: Database) -> Iterator[Chapter]:
        if len(labelled := [run for run in runs if run.has("labels")]) > 1:
            yield Chapter("The runs compared", list(_parts(Comparison(labelled))), is_opening=True)
