"""The commands that turn stored runs into tables, figures and a report. None needs a model."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from secondguess.errors import UserError
from secondguess.presenting import catalogue
from secondguess.presenting.exhibit import Exhibit
from secondguess.presenting.report import report_html
from secondguess.runs.comparison import Comparison
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Runs, Workspace
from secondguess.storage import replacing, require_file_name


def compare(*runs: Runs, seeds: bool = True, workspace: Folder = None) -> Comparison:
    """Set runs side by side. Those of one model on one data set are averaged as its `seeds`."""
    return Comparison(_opened(runs, workspace), seeds=seeds)


def figure(
    name: str,
    *runs: Runs,
    row: int | None = None,
    out: str | Path | None = None,
    width: str | float = "column",
    workspace: Folder = None,
) -> Exhibit:
    """One chart, force plot or comparison of saliency maps. With `out`, it is written as .pdf or .png.

    `row` is a position in the file, as `export` gives it. `width` is `column`, `page` or a number of inches.
    """
    exhibit = catalogue.by_name(name, _opened(runs, workspace), row)
    if out is not None:
        exhibit.save(out, width=width)
    return exhibit


def report(
    *runs: Runs,
    out: str | Path = "report.html",
    title: str | None = None,
    texts: bool = True,
    failures: int = 5,
    workspace: Folder = None,
) -> Path:
    """Write one HTML file that opens offline: the runs' findings, pins, surest `failures`, studies and settings.

    With `texts=False` it leaves out the texts, and every word that is drawn from them.
    """
    opened, path = _opened(runs, workspace), Path(out).expanduser()
    require_file_name(path, (".html", ".htm"), "an .html")
    space = Workspace.of(opened[0], workspace)
    content = report_html(opened, space, title=title, texts=texts, failures=failures)
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode(errors="replace"))
    return path


def _opened(runs: Sequence[Runs], workspace: Folder) -> list[Run]:
    named = [one for group in runs for one in ([group] if isinstance(group, str | Run) else group)]
    if not named:
        raise UserError("Name at least one run.")
    opened = list({run.folder.resolve(): run for run in map(Workspace(workspace).open, named)}.values())
    if clashing := [name for name, runs in Counter(run.name for run in opened).items() if runs > 1]:
        raise UserError(f"Two of these runs are called '{clashing[0]}'. Rename the folder of one.")
    return opened
