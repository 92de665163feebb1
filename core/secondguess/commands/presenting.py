"""The commands that turn stored runs into tables, figures and a report. None needs a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from secondguess.errors import UserError
from secondguess.judgements.database import Database
from secondguess.outputs import Origin, Output
from secondguess.presenting import catalogue
from secondguess.presenting.exhibit import Exhibit
from secondguess.presenting.report import report_html
from secondguess.runs.comparison import Comparison
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Runs, Workspace
from secondguess.storage import require_file_name


def compare(*runs: Runs, seeds: bool = True, workspace: Folder = None) -> Comparison:
    """Set runs side by side. Those of one model on one data set are averaged as its `seeds`."""
    return Comparison(_opened(runs, workspace), seeds=seeds)


def figure(
    name: str,
    *runs: Runs,
    row: int | None = None,
    out: str | Path | None = None,
    width: str | float = "column",
    force: bool = False,
    workspace: Folder = None,
) -> Exhibit:
    """One chart, force plot or comparison of saliency maps. With `out`, it is written as .pdf or .png.

    `row` is a position in the file, as `export` gives it. `width` is `column`, `page` or a number of inches.
    """
    opened = _opened(runs, workspace)
    origin = Origin.of_all(run.origin for run in opened)
    if out is not None:
        from secondguess.presenting.printer import figure_output

        figure_output(out, origin, force=force)
    exhibit = replace(catalogue.by_name(name, opened, row), origin=origin)
    if out is not None:
        exhibit.save(out, width=width, force=force)
    return exhibit


def report(
    *runs: Runs,
    out: str | Path = "report.html",
    title: str | None = None,
    texts: bool = True,
    failures: int = 5,
    force: bool = False,
    workspace: Folder = None,
) -> Path:
    """Write one HTML file that opens offline: the runs' findings, pins, surest `failures`, studies and settings.

    With `texts=False` it leaves out the texts, and every word that is drawn from them.
    """
    opened, path = _opened(runs, workspace), Path(out).expanduser()
    require_file_name(path, (".html", ".htm"), "an .html")
    space = Workspace.of(opened[0], workspace)
    origin = Origin.of_all([Database(space.root).origin, *(run.origin for run in opened)])
    output = Output(path, "report", origin, force=force)
    content = report_html(opened, space, title=title, texts=texts, failures=failures)
    return output.write(content.encode(errors="replace"))


def _opened(runs: Sequence[Runs], workspace: Folder) -> list[Run]:
    named = [one for group in runs for one in ([group] if isinstance(group, str | Run) else group)]
    if not named:
        raise UserError("Name at least one run.")
    opened = list({run.folder.resolve(): run for run in map(Workspace(workspace).open_whole, named)}.values())
    if clashing := [name for name, runs in Counter(run.name for run in opened).items() if runs > 1]:
        raise UserError(f"Two of these runs are called '{clashing[0]}'. Rename the folder of one.")
    return opened
