"""Each command parses its options, calls the function of the same name, and prints the result."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import secondguess
from secondguess.cli import options as o
from secondguess.cli import printing
from secondguess.progress import console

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


@app.command()
def demo(
    serve: Annotated[bool, Option(help="Open the dashboard.", rich_help_panel=o.DASHBOARD)] = True,
    mc_passes: o.McPasses = 10,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    host: o.Host = "127.0.0.1",
    port: o.Port = None,
    browser: o.Browser = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Analyse a real sentiment model on real data, as the run `demo`, and open the dashboard."""
    _analyse(secondguess.demo, dict(locals()))


@app.command()
def inspect(
    data: o.Data,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    workspace: Annotated[Path | None, Option(hidden=True)] = None,
    as_json: o.Json = False,
) -> None:
    """Show how a file is read, without a model."""
    reading: dict[str, Any] = {
        "text": text,
        "pair": pair,
        "label": label,
        "group": group,
        "encoding": encoding,
        "quoting": quoting,
        "header": header,
    }
    printing.show(secondguess.inspect(data, **reading), printing.file_description, as_json)


@app.command()
def analyze(
    model: Annotated[str, Argument(help="A Hugging Face name, or a model's folder.", metavar="MODEL")],
    data: o.Data,
    name: Annotated[str | None, Option(help="The run's name. Default: made from DATA and MODEL.")] = None,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    label_map: Annotated[
        str | None,
        Option(
            help="Which class each of the file's labels is.",
            metavar="LABEL=CLASS,...",
            rich_help_panel=o.DATA,
        ),
    ] = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    calibration: Annotated[
        Path | None,
        Option(
            help="Fit on this file, and take all of DATA as the test split.",
            metavar="FILE",
            rich_help_panel=o.DATA,
        ),
    ] = None,
    dev: Annotated[
        Path | None, Option(help="The dev split, with --calibration.", metavar="FILE", rich_help_panel=o.DATA)
    ] = None,
    reference: Annotated[
        Path | None,
        Option(
            help="The model's training rows, to fit MD and MD++ on.",
            metavar="FILE",
            rich_help_panel=o.ESTIMATORS,
        ),
    ] = None,
    revision: Annotated[str | None, Option(help="A branch, tag or commit on the hub.", rich_help_panel=o.MODEL)] = None,
    trust_remote_code: Annotated[
        bool,
        Option(
            "--trust-remote-code",
            help="Run the Python code that comes with the model.",
            rich_help_panel=o.MODEL,
        ),
    ] = False,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    max_length: Annotated[
        int | None,
        Option(help="Cut texts to this many tokens. Default: the model's limit.", rich_help_panel=o.MODEL),
    ] = None,
    mc_passes: o.McPasses = 10,
    mc_dropout: Annotated[
        float | None,
        Option(
            help="Sample at this rate instead of the model's own.",
            metavar="RATE",
            rich_help_panel=o.ESTIMATORS,
        ),
    ] = None,
    sue_atoms: Annotated[int, Option(help="SUE's most atoms.", metavar="K", rich_help_panel=o.ESTIMATORS)] = 256,
    sue_penalty: Annotated[
        float | None, Option(help="SUE's lambda. Default: 1.2 / sqrt(width).", rich_help_panel=o.ESTIMATORS)
    ] = None,
    sue_norm: Annotated[str, Option(help="How SUE scales rows.", metavar="l2|l1", rich_help_panel=o.ESTIMATORS)] = "l2",
    seed: Annotated[int, Option(help="Seeds the splits, the dropout and the bootstrap.")] = 0,
    serve: Annotated[
        bool, Option(help="Open the dashboard after the first pass.", rich_help_panel=o.DASHBOARD)
    ] = False,
    host: o.Host = "127.0.0.1",
    port: o.Port = None,
    browser: o.Browser = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Run a classifier over labelled rows that it was not trained on, and store the results."""
    _analyse(secondguess.analyze, dict(locals()))


@app.command("list")
def list_runs(workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """List the runs, newest first."""
    printing.show({"runs": secondguess.list(workspace=workspace)}, printing.run_list, as_json)


@app.command()
def show(run: o.RunName, workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """Print a run's results."""
    printing.show_run(secondguess.show(run, workspace=workspace), as_json)


@app.command()
def delete(run: o.RunName, workspace: o.Workspace = None, as_json: o.Json = False) -> None:
    """Remove a run."""
    secondguess.delete(run, workspace=workspace)
    printing.show({"deleted": run}, lambda _: [f"Deleted the run '{run}'."], as_json)


@app.command()
def export(
    run: o.RunName,
    out: Annotated[Path, Option(help="A .parquet, .csv or .jsonl file.", metavar="FILE")],
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Write each row with its prediction and its uncertainties."""
    path = secondguess.export(run, out, workspace=workspace)
    printing.show({"run": run, "out": str(path)}, lambda _: [f"Wrote {path}."], as_json)


@app.command()
def serve(
    host: o.Host = "127.0.0.1",
    port: o.Port = None,
    browser: o.Browser = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Open the dashboard."""
    with secondguess.serve(host=host, port=port, browser=browser, workspace=workspace, wait=False) as dashboard:
        printing.show({"url": dashboard.url}, lambda _: [], as_json)
        dashboard.wait()


def _analyse(function: Any, arguments: dict[str, Any]) -> None:
    as_json = arguments.pop("as_json")
    try:
        function(**arguments, on_done=lambda run: printing.show_run(run, as_json))
    except KeyboardInterrupt:
        console.print("Stopped. The finished stages are kept: repeat the command to resume.")
        raise typer.Exit(130) from None
