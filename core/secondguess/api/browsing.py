"""The commands that need no model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.options import Column, Labels, Quoting, ReadOptions, ServeOptions

if TYPE_CHECKING:
    from secondguess.data.sources import Source
    from secondguess.labels.review import Review
    from secondguess.run import Run
    from secondguess.serving.dashboard import Dashboard
    from secondguess.store.workspace import Folder


@documented(ReadOptions)
def inspect(
    data: Source,
    *,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    ignore_label: Labels | None = None,
    out_of_scope: Labels | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    multi_label: bool = False,
) -> dict[str, Any]:
    """Show how a file is read, without a model.

    Parameters
    ----------
    multi_label : bool
        Read it as a multi-label model's, in which a text may have any number of labels.

    Returns
    -------
    dict
        Its `rows`, its `text`, `pair` and `label` columns, its `classes` and any `warnings`.

    Examples
    --------
    >>> found = secondguess.inspect("reviews.csv")
    >>> found["rows"], found["text"], found["label"]
    (600, 'text', 'label')
    """
    options = ReadOptions.of(locals())
    from secondguess.data.dataset import read_dataset
    from secondguess.data.unusable_labels import with_usable_labels

    dataset = read_dataset(data, options, needs_labels=False, multi_label=() if multi_label else None)
    return with_usable_labels(dataset, None, {}).describe()


@documented()
def list_runs(*, workspace: Folder = None) -> list[dict[str, Any]]:
    """List the runs, newest first.

    Returns
    -------
    list of dict
        Each run's name, status, model, data, rows and accuracy.

    Examples
    --------
    >>> [line["run"] for line in secondguess.list()]
    ['reviews']
    """
    from secondguess.analysis.features import describe_run
    from secondguess.store.workspace import Workspace

    space = Workspace(workspace)
    return [describe_run(space, name) for name in space.names()]


@documented()
def show(run: str, *, workspace: Folder = None) -> Run:
    """Show a run's results, and check its files for damage.

    Returns
    -------
    Run

    Examples
    --------
    >>> secondguess.show("reviews").status
    'complete'
    """
    from secondguess.run import Run

    (opened := Run.open(run, workspace)).verify(thorough=True)
    return opened


@documented()
def delete(run: str, *, model: bool = False, workspace: Folder = None) -> None:
    """Remove a run. Models and your own files in its folder stay, and studies keep their copies of its texts.

    Parameters
    ----------
    model : bool
        Also remove any model in the run's folder, unless another run uses it.

    Examples
    --------
    >>> secondguess.delete("reviews")
    >>> secondguess.list()
    []
    """
    from secondguess.api.deleting import delete_and_tell

    delete_and_tell(run, model=model, workspace=workspace)


@documented()
def export(run: str | Run, out: str | Path, *, force: bool = False, workspace: Folder = None) -> Path:
    """Write each row with its prediction and its uncertainties.

    Parameters
    ----------
    out : file
        A .parquet, .csv or .jsonl file.

    Returns
    -------
    Path

    Examples
    --------
    >>> secondguess.export("reviews", "rows.csv").name
    'rows.csv'
    """
    from secondguess.analysis.out_of_scope import with_out_of_scope
    from secondguess.data.formats.writers import table_output, write_table
    from secondguess.run import Run

    opened = Run.open(run, workspace, whole=True)
    output = table_output(out, "export", opened.origin, force=force)
    write_table(with_out_of_scope(opened, opened.to_frame()), output)
    return output.path


@documented()
def review(run: str | Run, *, out: str | Path | None = None, force: bool = False, workspace: Folder = None) -> Review:
    """Show the metrics with and without the corrected labels, and export those labels.

    Parameters
    ----------
    out : file
        Write the corrected data to this .parquet, .csv or .jsonl file.

    Returns
    -------
    Review
        The marks on the run's rows, to read and to add to.

    Examples
    --------
    >>> len(secondguess.review("reviews").queue(5))
    5
    """
    from secondguess.labels.review import Review
    from secondguess.run import Run
    from secondguess.store.database import Database
    from secondguess.store.workspace import Workspace

    opened = Run.open(run, workspace, whole=True)
    found = Review(Database(Workspace.around(opened.folder, workspace).root), opened)
    if out is not None:
        found.export(out, force=force)
    return found


@documented(ServeOptions)
def serve(
    *,
    host: str = ServeOptions.host,
    port: int | None = None,
    browser: bool = ServeOptions.browser,
    workspace: Folder = None,
    wait: bool = True,
    password: str | None = None,
    read_only: bool = False,
) -> Dashboard:
    """Open the dashboard, behind $SECONDGUESS_PASSWORD if that is set, or else behind a token.

    Beyond loopback there is always a password. If none is given, one is made up and printed.

    Parameters
    ----------
    password : str
        Default: that in SECONDGUESS_PASSWORD.
    read_only : bool
        Offer nothing that writes or starts work.

    Returns
    -------
    Dashboard
        It has `url`, `link(page)`, `password` and `stop()`.

    Examples
    --------
    >>> with secondguess.serve(browser=False, wait=False) as dashboard:
    ...     dashboard.link("failures").startswith("http://127.0.0.1")
    True
    """
    from secondguess.serving.dashboard import Dashboard
    from secondguess.store.workspace import Workspace

    dashboard = Dashboard(Workspace(workspace).root, host=host, port=port, password=password, read_only=read_only)
    dashboard.start(browser=browser)
    if wait:
        with dashboard:
            dashboard.wait()
    return dashboard
