"""The commands, as Python functions. A mistake of the caller's raises `UserError`."""

import gc
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal

from secondguess.data.columns import Column
from secondguess.data.dataset import ReadOptions, Source, read_dataset
from secondguess.data.delimited import Quoting
from secondguess.data.demo import DEMO_MODEL, demo_data
from secondguess.data.labels import LabelMap
from secondguess.errors import UserError
from secondguess.pipeline.analysis import run_analysis
from secondguess.pipeline.plan import make_plan
from secondguess.pipeline.request import Request
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.export import write_table
from secondguess.runs.run import Run
from secondguess.runs.workspace import Workspace
from secondguess.server import LOOPBACK, Dashboard

Folder = str | Path | None


def analyze(
    model: Any,
    data: Source,
    *,
    tokenizer: Any = None,
    name: str | None = None,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    label_map: LabelMap | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    calibration: Source | None = None,
    dev: Source | None = None,
    reference: Source | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    precision: str = "auto",
    max_length: int | None = None,
    mc_passes: int = 10,
    mc_dropout: float | None = None,
    sue_atoms: int = 256,
    sue_penalty: float | None = None,
    sue_norm: Literal["l2", "l1"] = "l2",
    seed: int = 0,
    serve: bool = False,
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    workspace: Folder = None,
    progress: bool = True,
    on_done: Callable[[Run], None] | None = None,
) -> Run:
    """Run a classifier over labelled rows, estimate its uncertainty in every way, and store the run.

    `model` is a Hugging Face name, a folder, a pipeline, or a loaded model with its `tokenizer`; a loaded
    model is left unchanged. `data` is a file or a DataFrame of rows that the model was not trained on.
    The other arguments are the options of `secondguess analyze`. Only what has changed since the last
    analysis of this name is computed.

    With `serve`, the dashboard opens after the first pass and the call returns at Ctrl-C; `on_done` is
    given the finished run before that wait.
    """
    reading = ReadOptions(text, pair, label, group, encoding, quoting, header)
    settings = Settings(
        mc_passes,
        mc_dropout,
        seed,
        device,
        precision,
        max_length,
        trust_remote_code,
        sue_atoms,
        sue_penalty,
        sue_norm,
    )
    request = Request(model, data, reading, settings, name, tokenizer, revision, label_map, calibration, dev, reference)
    space = Workspace(workspace)
    dashboard = Dashboard(space.root, host=host, port=port) if serve else None
    return _carry_out(request, space, Progress(show=progress), dashboard, browser, on_done)


def demo(
    *,
    serve: bool = True,
    mc_passes: int = 10,
    device: str = "auto",
    precision: str = "auto",
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    workspace: Folder = None,
    progress: bool = True,
    on_done: Callable[[Run], None] | None = None,
) -> Run:
    """Analyse a film-review sentiment model on product reviews and editorials, as the run `demo`."""
    settings = Settings(mc_passes=mc_passes, device=device, precision=precision)
    space = Workspace(workspace)
    dashboard = Dashboard(space.root, host=host, port=port) if serve else None
    request = Request(DEMO_MODEL, demo_data(), ReadOptions(), settings, "demo", demo=True)
    return _carry_out(request, space, Progress(show=progress), dashboard, browser, on_done)


def inspect(
    data: Source,
    *,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
) -> dict[str, Any]:
    """How a file is read: its `rows`, its `text`, `pair` and `label` columns, `classes` and `warnings`."""
    return read_dataset(data, ReadOptions(text, pair, label, group, encoding, quoting, header)).describe()


def list_runs(*, workspace: Folder = None) -> list[dict[str, Any]]:
    """A line for each run in the workspace, newest first."""
    space = Workspace(workspace)
    return [space.describe(name) for name in space.names()]


def show(run: str, *, workspace: Folder = None) -> Run:
    """Open a stored run. This needs no model."""
    return Workspace(workspace).open(run)


def delete(run: str, *, workspace: Folder = None) -> None:
    """Remove a run's folder, and nothing else."""
    Workspace(workspace).delete(run)


def export(run: str | Run, out: str | Path, *, workspace: Folder = None) -> Path:
    """Write each row with its prediction and uncertainties to a .parquet, .csv or .jsonl file."""
    path = Path(out).expanduser()
    opened = run if isinstance(run, Run) else show(run, workspace=workspace)
    if str(path.resolve()) == opened.manifest["data"]["source"]:
        raise UserError(f"{path} is the file that this run analysed. Give --out another name.")
    write_table(opened.to_frame(), path)
    return path


def serve(
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    workspace: Folder = None,
    wait: bool = True,
) -> Dashboard:
    """Serve the dashboard until Ctrl-C. With `wait=False`, return at once; the result has `url` and `stop()`."""
    dashboard = Dashboard(Workspace(workspace).root, host=host, port=port)
    dashboard.start(browser=browser)
    if wait:
        with dashboard:
            dashboard.wait()
    return dashboard


def _carry_out(
    request: Request,
    workspace: Workspace,
    progress: Progress,
    dashboard: Dashboard | None,
    browser: bool,
    on_done: Callable[[Run], None] | None,
) -> Run:
    open_dashboard = partial(dashboard.start, browser=browser) if dashboard else None
    with dashboard or nullcontext():
        # The plan holds the model, and is not kept: the dashboard may stay open for hours.
        run = run_analysis(
            make_plan(request, workspace, progress),
            progress,
            open_dashboard,
        )
        if on_done:
            on_done(run)
        if dashboard:
            gc.collect()
            dashboard.wait()
    return run
