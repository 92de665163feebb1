"""The commands that need no model."""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from secondguess.data.columns import Column
from secondguess.data.dataset import read_dataset
from secondguess.data.options import Labels, ReadOptions, Source, ignored
from secondguess.data.separators import Quoting
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import UserError
from secondguess.judgements.database import Database, StorageError
from secondguess.judgements.pins import all_pins
from secondguess.judgements.review import Review
from secondguess.judgements.study import studies_holding
from secondguess.phrasing import count, listing
from secondguess.progress import console
from secondguess.runs import deleting
from secondguess.runs.export import table_output, write_table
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
    ignore_label: Labels | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
) -> dict[str, Any]:
    """How a file is read: its `rows`, its `text`, `pair` and `label` columns, `classes` and `warnings`."""
    options = ReadOptions(text, pair, label, group, encoding, quoting, header, separator, sheet, ignored(ignore_label))
    return with_usable_labels(read_dataset(data, options, needs_labels=False), None, {}).describe()


def list_runs(*, workspace: Folder = None) -> list[dict[str, Any]]:
    """A line for each run in the workspace, newest first."""
    space = Workspace(workspace)
    return [space.describe(name) for name in space.names()]


def show(run: str, *, workspace: Folder = None) -> Run:
    """Open a stored run, and check its files for damage. This needs no model."""
    (opened := Workspace(workspace).open(run)).verify(thorough=True)
    return opened


def delete(run: str, *, model: bool = False, workspace: Folder = None) -> None:
    """Remove what secondguess wrote for a run. It names on stderr what stays, and the studies that hold its texts.

    A model in the run's folder stays unless `model` is set, and is never removed while another run uses it.
    """
    delete_run(run, model=model, workspace=workspace)


def delete_run(run: str, *, model: bool, workspace: Folder) -> dict[str, Any]:
    """It gives what `--json` prints."""
    space, texts = Workspace(workspace), None
    with suppress(UserError):
        texts = space.open(run).rows["text"]
    done = deleting.delete_run(space, run, model=model)
    if done.kept:
        console.print(f"Kept in {space.folder(run)}: {listing(path.name for path in done.kept)}.")
    if done.kept_models:
        name = ["--", run] if run.startswith("-") else [run]
        command = shlex.join(["secondguess", "delete", "--model", f"--workspace={space.root}", *name])
        models = "model" if len(done.kept_models) == 1 else "models"
        console.print(f"To remove the {models} {', '.join(map(str, done.kept_models))}, run: {command}")
    return {
        "deleted": run if done.had_run else None,
        "studies": _studies_holding(space, run, texts),
        "kept": list(map(str, done.kept)),
        "kept_models": list(map(str, done.kept_models)),
        "removed_models": list(map(str, done.removed_models)),
    }


def _studies_holding(space: Workspace, run: str, texts: Iterable[str] | None) -> list[str]:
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


def export(run: str | Run, out: str | Path, *, force: bool = False, workspace: Folder = None) -> Path:
    """Write each row with its prediction and uncertainties to a .parquet, .csv or .jsonl file.

    Without `force`, it replaces only an earlier export that has not changed.
    """
    opened = Workspace(workspace).open_whole(run)
    output = table_output(out, "export", opened.origin, force=force)
    write_table(opened.to_frame(), output)
    return output.path


def review(run: str | Run, *, out: str | Path | None = None, force: bool = False, workspace: Folder = None) -> Review:
    """The marks on a run's rows, to read, add to and export. With `out`, the corrected data is written there."""
    opened = Workspace(workspace).open_whole(run)
    found = Review(Database(Workspace.of(opened, workspace).root), opened)
    if out is not None:
        found.export(out, force=force)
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
