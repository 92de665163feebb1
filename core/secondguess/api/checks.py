"""The commands that prove a fix: the regression check, and the rows that must stay right."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from secondguess.api.parameters import documented
from secondguess.checks.options import CheckOptions

if TYPE_CHECKING:
    from secondguess.checks.result import Check
    from secondguess.checks.suite import Suite
    from secondguess.data.sources import Source
    from secondguess.run import Run
    from secondguess.store.workspace import Folder


@documented(CheckOptions)
def check(
    run: str | Run,
    *,
    against: str | Run,
    tolerance: float = CheckOptions.tolerance,
    confidence: float = CheckOptions.confidence,
    risk: float = CheckOptions.risk,
    skip: str | Sequence[str] | None = None,
    suite: Source | None = None,
    markdown: str | Path | None = None,
    junit: str | Path | None = None,
    texts: bool = True,
    force: bool = False,
    workspace: Folder = None,
) -> Check:
    """Say what got better and what got worse from an old model to a new one, and fail if anything got worse.

    Parameters
    ----------
    against : str or Run
        The old model's run, on the same rows.
    suite : file
        Texts that must stay right, besides those that are marked in the workspace.
    markdown : file
        Write the result to this .md file, for a pull request.
    junit : file
        Write it to this .xml file, as JUnit.
    texts : bool
        Whether those files and the printout may quote words of the rows.
    force : bool
        Replace those files, even if this command did not write them.

    Returns
    -------
    Check

    Examples
    --------
    >>> secondguess.check("reviews", against="reviews", markdown="check.md").regressions
    []
    """
    options = CheckOptions.of(locals())
    from secondguess.checks.result import Check
    from secondguess.checks.suite import read_suite
    from secondguess.files.outputs import Origin, Output, named_by
    from secondguess.files.permissions import readers_of_source
    from secondguess.files.writing import require_file_name
    from secondguess.run import Run
    from secondguess.store.database import Database
    from secondguess.store.workspace import Workspace

    new, old = Run.open_each([run, against], workspace, whole=True)
    database = Database(Workspace.around(new.folder, workspace).root, read_only=True)
    given, origins = None if suite is None else read_suite(suite, new), [new.origin, old.origin, database.origin]
    if isinstance(suite, str | Path):
        origins.append(Origin((Path(suite).expanduser(),), readers_of_source(suite)))
    outputs = {}
    for name, file, suffix, write in (
        ("markdown", markdown, ".md", Check.to_markdown),
        ("junit", junit, ".xml", Check.to_junit),
    ):
        if file is not None:
            with named_by(name):
                require_file_name(Path(file).expanduser(), [suffix], f"an {suffix}")
                outputs[write] = Output(file, "check", Origin.of_all(origins), force=force)
    found = Check(new, old, options, database, given)
    for write, output in outputs.items():
        output.write(write(found, texts=texts).encode(errors="replace"))
    return found


@documented()
def suite(
    run: str | Run,
    *,
    add: int | Sequence[int] | None = None,
    remove: int | Sequence[int] | None = None,
    prune: bool = False,
    out: str | Path | None = None,
    force: bool = False,
    workspace: Folder = None,
) -> Suite:
    """List or change the rows that must stay right. Every check fails if the new model is wrong on one.

    Parameters
    ----------
    add : list of int
        The rows to add, by the numbers that the dashboard and the export give.
    remove : list of int
        The rows to remove.
    prune : bool
        Remove the rows that this run does not have.
    out : file
        Write the suite to this .parquet, .csv or .jsonl file.

    Returns
    -------
    Suite

    Examples
    --------
    >>> secondguess.suite("reviews", add=3)
    Suite(1 row)
    """
    import numpy as np

    from secondguess.checks.suite import Suite
    from secondguess.data.formats.writers import table_output
    from secondguess.run import Run
    from secondguess.store.database import Database
    from secondguess.store.workspace import Workspace

    opened = Run.open(run, workspace)
    found = Suite(Database(Workspace.around(opened.folder, workspace).root), opened)
    added, removed = (found.ids_of([] if rows is None else np.ravel(rows).tolist()) for rows in (add, remove))
    if out is not None:  # A file that cannot be written is refused before anything is changed.
        table_output(out, "suite", opened.origin, force=force)
    if added:
        found.add(added)
    if removed or prune:
        found.remove(removed, absent=prune)
    if out is not None:
        found.export(out, force=force)
    return found
