"""Each command parses its options, calls the function of the same name, and prints the result."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import secondguess
from secondguess.cli import analysis, decisions, presenting, printing, studies, training
from secondguess.cli import options as o
from secondguess.cli.forcing import Force

app = typer.Typer(
    help="See where a text classifier is confidently wrong, why, and which predictions to hand to a person.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"secondguess {secondguess.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    workspace: o.Workspace = None,
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if workspace:
        os.environ["SECONDGUESS_WORKSPACE"] = str(workspace)


for command in (analysis.demo, analysis.analyze, training.train, analysis.attack, analysis.explain):
    app.command()(command)
app.command("import")(analysis.import_arrays)
for decision in (decisions.review, decisions.gate, decisions.score):
    app.command()(decision)
for shown in (presenting.sweep, presenting.compare, presenting.figure, presenting.report):
    app.command()(shown)
app.add_typer(studies.app, name="study")


@app.command()
def inspect(
    data: o.Data,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    ignore_label: o.IgnoreLabel = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    separator: o.Separator = None,
    sheet: o.Sheet = None,
    workspace: Annotated[Path | None, Option(hidden=True)] = None,
    as_json: o.Json = False,
) -> None:
    """Show how a file is read, without a model."""
    arguments = o.passed_on(locals(), without="workspace")
    printing.show(secondguess.inspect(**arguments), printing.file_description, as_json)


@app.command("list")
def list_runs(workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """List the runs, newest first."""
    printing.show({"runs": secondguess.list(workspace=workspace)}, printing.run_list, as_json)


@app.command()
def show(run: o.RunName, workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """Print a run's results."""
    printing.show_run(secondguess.show(run, workspace=workspace), as_json)


@app.command()
def delete(
    run: o.RunName,
    model: Annotated[bool, Option("--model", help="Also remove any model in the run's folder.")] = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Remove a run. Models and your own files in its folder stay, and studies keep their copies of its texts."""
    from secondguess.commands.browsing import delete_run

    result = delete_run(run, model=model, workspace=workspace)
    lines = [f"Deleted the run '{run}'."] if result["deleted"] else []
    lines += [f"Removed the model {path}." for path in result["removed_models"]]
    printing.show(result, lambda _: lines, as_json)


@app.command()
def export(
    run: o.RunName,
    out: Annotated[Path, Option(help="A .parquet, .csv or .jsonl file.", metavar="FILE")],
    force: Force = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Write each row with its prediction and its uncertainties."""
    path = secondguess.export(run, out, force=force, workspace=workspace)
    printing.show({"run": run, "out": str(path)}, lambda _: [f"Wrote {path}."], as_json)


@app.command()
def serve(
    host: o.Host = "127.0.0.1",
    port: o.Port = None,
    browser: o.Browser = True,
    read_only: Annotated[
        bool, Option("--read-only", help="Offer nothing that writes or starts work.", rich_help_panel=o.DASHBOARD)
    ] = False,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Open the dashboard, behind $SECONDGUESS_PASSWORD if set, or else a token (beyond loopback, a new password)."""
    with secondguess.serve(
        host=host, port=port, browser=browser, read_only=read_only, workspace=workspace, wait=False
    ) as dashboard:
        printing.show({"url": dashboard.url}, lambda _: [], as_json)
        dashboard.wait()
