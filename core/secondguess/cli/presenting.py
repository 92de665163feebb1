"""The commands that lead to a paper or a talk."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.console import RenderableType
from typer import Argument, Option

import secondguess
from secondguess.cli import options as o
from secondguess.cli import printing
from secondguess.cli.forcing import Force
from secondguess.errors import UserError

if TYPE_CHECKING:
    from secondguess.runs.comparison import Comparison
    from secondguess.runs.run import Run

RunNames = Annotated[list[str], Argument(help="Runs' names, as `list` shows them.", metavar="RUN...")]
FIGURES = (
    "confusion, estimators, risk_coverage, reliability, reliability_calibrated, slices, predictions, confidences, "
    "deletion, sweep_grid or sweep_scatter; with --row, force, saliency or sample."
)


def sweep(
    run: o.RunName,
    penalties: Annotated[str, Option(help="SUE's lambdas.", metavar="L,...")] = "0.01,0.02,0.04,0.06,0.08,0.1",
    atoms: Annotated[str, Option(help="SUE's numbers of atoms.", metavar="K,...")] = "256,512,768",
    shares: Annotated[
        str, Option(help="The shares of calibration that the dictionary learns from.", metavar="S,...")
    ] = "0.2,0.4,0.6,0.8",
    mc_passes: Annotated[str, Option(help="Passes of MC dropout; 0 skips it.", metavar="T,...")] = "10,25,50",
    adopt: Annotated[bool, Option("--adopt", help="Make the best settings on dev the run's own.")] = False,
    model: o.MovedModel = None,
    trust_remote_code: o.TrustRemoteCode = False,
    device: o.Device = "auto",
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Try SUE's and MC dropout's settings on a run's stored outputs, and choose on dev."""
    arguments = o.passed_on(locals())
    from secondguess.runs import sweeps

    with printing.resumable("The finished settings and passes are kept"):
        swept = secondguess.sweep(**arguments)
    printing.show(sweeps.summary(swept), lambda summary: _swept(swept, summary), as_json)


def compare(
    runs: RunNames,
    table: Annotated[
        str | None, Option(help="The one to show or write.", metavar="estimators|scores|calibration|changes")
    ] = None,
    out: Annotated[Path | None, Option(help="A .csv, .md or .tex file.", metavar="FILE")] = None,
    force: Force = False,
    shift: Annotated[str | None, Option(help="The shifted set in the calibration table.", metavar="KEY")] = None,
    seeds: Annotated[bool, Option(help="Average the runs of one model on one data set.")] = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Set runs side by side: estimators, task scores and calibration, or the rows that two runs differ on."""
    compared = secondguess.compare(runs, seeds=seeds, workspace=workspace)
    makers = {
        "scores": compared.scores,
        "estimators": compared.estimators,
        "calibration": lambda: compared.calibration(shift),
        "changes": compared.changes_table,
    }
    if table is not None and table not in makers:
        raise UserError(f"--table must be one of {', '.join(makers)}, not '{table}'.")
    if table == "changes" and len(compared.runs) != 2:
        raise UserError("--table changes takes two runs.")
    if out is not None:
        from secondguess.runs.tables import saved_table

        saved_table(out, compared.origin, force=force)
    tables = [makers[name]() for name in ([table or "estimators"] if table or out else list(makers)[:3])]
    if out is not None:
        tables[0].save(out, force=force)
    summary = compared.summary(shift) | {"out": out and str(out)}
    if table == "changes":
        summary["changes"] = tables[0].numbers.to_dict("records")
    printing.show(summary, lambda _: _compared(compared, [] if out else tables, out), as_json)


def figure(
    name: Annotated[str, Argument(help=FIGURES, metavar="NAME")],
    runs: RunNames,
    out: Annotated[Path, Option(help="A .pdf or .png file.", metavar="FILE")],
    force: Force = False,
    row: Annotated[int | None, Option(help="The row's number, as the dashboard and `export` give it.")] = None,
    width: Annotated[str, Option(help="3.25 inches, 6.75, or a number.", metavar="column|page|INCHES")] = "column",
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Write a chart, a force plot or a comparison of saliency maps at a paper's width."""
    secondguess.figure(name, runs, row=row, out=out, width=width, force=force, workspace=workspace)
    printing.show({"figure": name, "runs": runs, "out": str(out)}, lambda _: [f"Wrote {out}."], as_json)


def report(
    runs: RunNames,
    out: Annotated[Path, Option(help="The HTML file.", metavar="FILE")] = Path("report.html"),
    force: Force = False,
    title: Annotated[str | None, Option(help="Default: made from the runs' names.")] = None,
    texts: Annotated[bool, Option(help="--no-texts leaves out the texts and every word drawn from them.")] = True,
    failures: Annotated[int, Option(help="How many of each run's surest errors to show.", metavar="N")] = 5,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Write the findings, the pins and the settings to one HTML file that opens offline."""
    path = secondguess.report(
        runs, out=out, title=title, texts=texts, failures=failures, force=force, workspace=workspace
    )
    printing.show({"runs": runs, "out": str(path), "texts": texts}, lambda _: [f"Wrote {path}."], as_json)


def _swept(run: "Run", summary: dict[str, Any]) -> Iterator[RenderableType]:
    from secondguess.runs import reports, sweeps

    yield printing.heading(f"Sweep of {run.name}")
    yield from sweeps.findings(run)
    if len(best := run.sweep.dropna(subset="dev_e_aurc").sort_values("dev_e_aurc").groupby("estimator").head(3)):
        yield printing.table(
            ["Estimator", "Setting", ">Dev e-AURC x100", ">Test e-AURC x100"],
            [
                (
                    run.estimator_name(one.estimator),
                    sweeps.describe(one),
                    *(f"{100 * v:.2f}" for v in (one.dev_e_aurc, one.test_e_aurc)),
                )
                for one in best.itertuples()
            ],
        )
    if summary["adopted"]:
        yield "These are now the run's own settings."
    elif summary["chosen"]:
        yield f"To make them the run's own:\n  {reports.sweep_command(run, '--adopt')}"


def _compared(compared: "Comparison", tables: list[Any], out: Path | None) -> Iterator[RenderableType]:
    yield from compared.findings()
    for table in tables:
        yield printing.heading(table.title)
        headers = [f"{'>' * (number >= table.names)}{name.lstrip('>')}" for number, name in enumerate(table.cells)]
        yield printing.table(headers, table.cells.to_numpy(), bold=table.best)
        yield table.caption
    yield from printing.warning_lines(compared.warnings)
    if out:
        yield f"Wrote {out}."
