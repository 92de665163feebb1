"""The commands that need no model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from secondguess.data.columns import Column
from secondguess.data.dataset import read_dataset
from secondguess.data.options import ReadOptions, Source
from secondguess.data.separators import Quoting
from secondguess.errors import UserError
from secondguess.judgements.database import Database, StorageError
from secondguess.judgements.pins import all_pins
from secondguess.judgements.review import Review
from secondguess.judgements.study import studies_holding
from secondguess.phrasing import count, listing
from secondguess.progress import console
from secondguess.runs.export import write_table
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Workspace
from secondguess.server import LOOPBACK, Dashboard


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
    separator: str | None = None,
    sheet: str | None = None,
) -> dict[str, Any]:
    """How a file is read: its `rows`, its `text`, `pair` and `label` columns, `classes` and `warnings`."""
    return read_dataset(
        data, ReadOptions(text, pair, label, group, encoding, quoting, header, separator, sheet), needs_labels=False
    ).describe()


def list_runs(*, workspace: Folder = None) -> list[dict[str, Any]]:
    """A line for each run in the workspace, newest first."""
    space = Workspace(workspace)
    return [space.describe(name) for name in space.names()]


def show(run: str, *, workspace: Folder = None) -> Run:
    """Open a stored run. This needs no model."""
    return Workspace(workspace).open(run)


def delete(run: str, *, workspace: Folder = None) -> None:
    """Remove a run's folder, and nothing else. It names on stderr the studies that still hold texts of it."""
    delete_run(run, workspace)


def delete_run(run: str, workspace: Folder) -> list[str]:
    """It gives the names of those studies."""
    space, texts = Workspace(workspace), None
    with suppress(UserError):
        texts = space.open(run).rows["text"]
    space.delete(run)
    try:
        studies = studies_holding(Database(space.root), run, texts)
        pinned = sum(run in pin.runs for pin in all_pins(Database(space.root)))
    except StorageError as error:
        console.print(f"Warning: a study may still hold texts of this run. {error}", style="yellow")
        return []
    if pinned:
        console.print(
            f"Warning: {count(pinned, 'pin')} of this run, texts included, stay on the Report page.", style="yellow"
        )
    if studies:
        console.print(
            f"Warning: texts of this run stay in the {'study' if len(studies) == 1 else 'studies'} "
            f"{listing(studies, len(studies))}. To erase one, run: secondguess study purge STUDY",
            style="yellow",
        )
    return studies


def export(run: str | Run, out: str | Path, *, workspace: Folder = None) -> Path:
    """Write each row with its prediction and uncertainties to a .parquet, .csv or .jsonl file."""
    opened = Workspace(workspace).open(run)
    write_table(opened.to_frame(), path := opened.output_path(out))
    return path


def review(run: str | Run, *, out: str | Path | None = None, workspace: Folder = None) -> Review:
    """The marks on a run's rows, to read, add to and export. With `out`, the corrected data is written there."""
    opened = Workspace(workspace).open(run)
    found = Review(Database(Workspace.of(opened, workspace).root), opened)
    if out is not None:
        found.export(out)
    return found


def serve(
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    workspace: Folder = None,
    wait: bool = True,
    password: str | None = None,
    read_only: bool = False,
) -> Dashboard:
    """Serve the dashboard until Ctrl-C. With `wait=False`, return at once; the result has `url` and `stop()`.

    The `password` is by default that in SECONDGUESS_PASSWORD. Beyond loopback there is always one: if none is given,
    one is made up, printed and kept in the result's `password`.
    """
    dashboard = Dashboard(Workspace(workspace).root, host=host, port=port, password=password, read_only=read_only)
    dashboard.start(browser=browser)
    if wait:
        with dashboard:
            dashboard.wait()
    return dashboard
