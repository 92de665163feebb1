"""A sweep in figures, in the report and in the terminal."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import ClassVar

import pandas as pd
from rich.console import RenderableType

from secondguess.analysis.base_run import BaseRun
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.presenters import NothingToDrawError, Part, Presenter, drawn
from secondguess.reporting.terminal import grid, heading
from secondguess.sweeps import figures, results
from secondguess.sweeps.results import cell_table


def sweep_grid(run: BaseRun) -> Exhibit:
    return Exhibit.of_chart("SUE's settings, on dev", figures.penalty_by_atoms(_sue_cells(run), "dev"))


def sweep_scatter(run: BaseRun) -> Exhibit:
    return Exhibit.of_chart("Dev against test", figures.dev_against_test(_sue_cells(run)))


def _sue_cells(run: BaseRun) -> pd.DataFrame:
    if (cells := cell_table(run)[cell_table(run)["estimator"] == "sue"])["dev_e_aurc"].isna().all():
        raise NothingToDrawError(f"No setting of SUE has been tried on '{run.name}'. Run: {run.command('sweep')}")
    return cells


def swept(run: BaseRun) -> Iterator[RenderableType]:

    yield heading(f"Sweep of {run.name}")
    yield from results.findings(run)
    if len(best := cell_table(run).dropna(subset="dev_e_aurc").sort_values("dev_e_aurc").groupby("estimator").head(3)):
        yield grid(
            ["Estimator", "Setting", ">Dev e-AURC x100", ">Test e-AURC x100"],
            [
                (
                    run.estimator_name(one.estimator),
                    results.describe(one),
                    *(f"{100 * v:.2f}" for v in (one.dev_e_aurc, one.test_e_aurc)),
                )
                for one in best.itertuples()
            ],
        )
    if results.is_adopted(run):
        yield "These are now the run's own settings."
    elif results.chosen_settings(run):
        yield f"To make them the run's own:\n  {results.repeat_sweep(run, adopt=True)}"


class SweepPresenter(Presenter):
    order = 20
    run_figures: ClassVar = {"sweep_grid": sweep_grid, "sweep_scatter": sweep_scatter}

    def report_parts(self, run: BaseRun, *, texts: bool, failures: int) -> Iterator[Part]:
        if len(cell_table(run)):
            charts = drawn(partial(sweep_grid, run), partial(sweep_scatter, run))
            yield Part("The sweep", sentences=results.findings(run), exhibits=charts, side_by_side=True)

    def commands(self, run: BaseRun) -> Iterable[str]:
        return [results.repeat_sweep(run, adopt=results.is_adopted(run))] if len(cell_table(run)) else []
