"""The commands that turn stored runs into tables, figures and a report. None needs a model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from secondguess.api.parameters import documented
from secondguess.briefing.options import NO_RUN, ReportOptions
from secondguess.errors import OptionError, UserError

if TYPE_CHECKING:
    from secondguess.analysis.base_run import BaseRun
    from secondguess.comparison.side_by_side import Comparison
    from secondguess.reporting.exhibit import Exhibit
    from secondguess.run import Run, Runs
    from secondguess.store.workspace import Folder


@documented()
def compare(*runs: Runs, seeds: bool = True, workspace: Folder = None) -> Comparison:
    """Set runs side by side: estimators, task scores and calibration, or the rows that two runs differ on.

    Parameters
    ----------
    seeds : bool
        Average the runs of one model on one data set.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> secondguess.compare("reviews").scores().numbers["column"].tolist()
    ['Accuracy', 'Macro-F1']
    """
    from secondguess.comparison.side_by_side import Comparison

    return Comparison(_opened(runs, workspace), seeds=seeds)


@documented()
def figure(
    name: str,
    *runs: Runs,
    row: int | None = None,
    out: str | Path | None = None,
    width: str | float = "column",
    force: bool = False,
    workspace: Folder = None,
) -> Exhibit:
    """Write a chart, a force plot or a comparison of saliency maps at a paper's width.

    Parameters
    ----------
    name : str
        problems, confusion, estimators, risk_coverage, reliability, reliability_calibrated, slices, predictions,
        confidences, deletion, sweep_grid or sweep_scatter; with `row`, force, saliency or sample.
    row : int
        The row's number, as the dashboard and the export give it.
    out : file
        A .pdf or .png file.
    width : str or float
        column (3.25 inches), page (6.75 inches), or a number of inches.

    Returns
    -------
    Exhibit

    Examples
    --------
    >>> secondguess.figure("confusion", "reviews")
    Exhibit('Confusion matrix')
    """
    from secondguess.files.outputs import Origin
    from secondguess.reporting import catalogue, printer

    opened = _opened(runs, workspace)
    origin = Origin.of_all(run.origin for run in opened)
    if out is not None:
        printer.figure_output(out, origin, force=force)
    exhibit = replace(catalogue.by_name(name, opened, row), origin=origin)
    if out is not None:
        exhibit.save(out, width=width, force=force)
    return exhibit


@documented(ReportOptions)
def report(
    *runs: Runs,
    out: str | Path = "report.html",
    title: str | None = None,
    against: str | Run | None = None,
    risk: float = ReportOptions.risk,
    texts: bool = ReportOptions.texts,
    appendix: bool = ReportOptions.appendix,
    failures: int = ReportOptions.failures,
    model_card: str | Path | None = None,
    force: bool = False,
    workspace: Folder = None,
) -> Path:
    """Write one page in plain words, with the detail as an appendix, to one HTML file that opens offline.

    Parameters
    ----------
    out : file
        The HTML file.
    against : str or Run
        The last model's run, or none. Default: the run of another model on these rows that came before.
    model_card : file
        Also put an evaluation section into this Hugging Face model card. The rest of the file is kept.

    Returns
    -------
    Path

    Examples
    --------
    >>> secondguess.report("reviews", texts=False).name
    'report.html'
    """
    options = ReportOptions.of(locals())
    from secondguess.briefing.document import Report
    from secondguess.briefing.model_card import card_text, write_card
    from secondguess.store.workspace import Workspace

    opened = _opened(runs, workspace)
    space = Workspace.around(opened[0].folder, workspace)
    found = Report(opened, space, options, against if against in (None, NO_RUN) else _opened([against], space.root)[0])
    output = found.output(out, force=force)
    if model_card is not None:
        if len(found.summaries) > 1:
            raise OptionError("model_card", "is about one run, and these are on different rows.")
        path = Path(model_card).expanduser()
        write_card(path, card_text(path, found.summaries[0], found.origin), found.origin)
    return output.write(found.html().encode(errors="replace"))


def _opened(runs: Sequence[Runs], workspace: Folder) -> list[BaseRun]:
    from secondguess.run import Run

    named = {run.folder.resolve(): run for group in runs for run in Run.open_each(group, workspace, whole=True)}
    if not named:
        raise UserError("Name at least one run.")
    if clashing := [name for name, times in Counter(run.name for run in named.values()).items() if times > 1]:
        raise UserError(f"Two of these runs are called '{clashing[0]}'. Rename the folder of one.")
    return list(named.values())
