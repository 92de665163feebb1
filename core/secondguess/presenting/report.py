"""The report: one HTML file with the findings, the pins, and what it takes to repeat them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import pandas as pd

from secondguess.errors import UserError
from secondguess.figures.studies import rating_distribution
from secondguess.judgements import findings as study_findings
from secondguess.judgements.database import Database
from secondguess.judgements.pins import Pin, all_pins
from secondguess.judgements.results import StudyResults
from secondguess.judgements.study import Study, study_names
from secondguess.phrasing import count, listing
from secondguess.presenting import catalogue
from secondguess.presenting.exhibit import Exhibit
from secondguess.presenting.pages import render
from secondguess.runs import browsing, changes, findings, reports, saliency_reports, shift_findings, slices, sweeps
from secondguess.runs.assessment import calibrated_variant
from secondguess.runs.comparison import Comparison
from secondguess.runs.run import Run
from secondguess.runs.tables import Table
from secondguess.runs.workspace import Workspace
from secondguess.version import __version__

MAX_FAILURES = 100
WITHHELD = "What shows the rows' words is left out."


class Shown(NamedTuple):
    exhibit: Exhibit
    caption: str = ""
    note: str = ""


@dataclass
class Part:
    heading: str = ""
    note: str = ""
    sentences: Sequence[str] = ()
    warnings: Sequence[str] = ()
    exhibits: Sequence[Shown] = ()
    side_by_side: bool = False
    tables: Sequence[Table] = ()
    facts: dict[str, str] = field(default_factory=dict)
    commands: Sequence[str] = ()


class Chapter(NamedTuple):
    title: str
    parts: list[Part]


def report_html(
    runs: list[Run], workspace: Workspace, *, title: str | None, texts: bool, failures: int, orphans: bool = False
) -> str:
    """Without `texts`, it has no row's text, no word drawn from the texts, and no cell of the file's own columns.

    `orphans` are the pins whose runs have all been deleted, which only someone who sees them can mean to pass on.
    """
    if not 0 <= failures <= MAX_FAILURES:
        raise UserError(f"--failures must be from 0 to {MAX_FAILURES}, not {failures}.")
    database, names = Database(workspace.root, read_only=True), [run.name for run in runs]
    studies = _studies_of(database, names)
    labelled = [run for run in runs if run.has("labels")]
    chapters = [
        Chapter("Pinned", [_pinned(pin, workspace, texts) for pin in reported_pins(workspace, names, orphans=orphans)]),
        Chapter("The runs compared", list(_compared(Comparison(labelled))) if len(labelled) > 1 else []),
        *(Chapter(run.name, list(_run(run, texts, failures))) for run in runs),
        *(Chapter(f"Study: {study.name}", [_study(StudyResults(study))]) for study in studies),
        Chapter("How to repeat this", [_settings(run) for run in runs]),
    ]
    subtitle = f"Written on {datetime.now(UTC):%Y-%m-%d} by secondguess {__version__}."
    subtitle += "" if texts else " The texts are left out."
    title = title or f"Findings on {', '.join(names) if 0 < len(names) < 4 else count(len(names), 'run')}"
    return render("report", title=title, subtitle=subtitle, chapters=[one for one in chapters if one.parts])


def reported_pins(workspace: Workspace, runs: list[str], *, orphans: bool) -> list[Pin]:
    """Those that show nothing of a run that is not in the report."""
    database, present = Database(workspace.root, read_only=True), set(workspace.names())
    of_runs_here = _studies_of(database, [*present, *runs])
    studies = {study.name for study in of_runs_here if study.conditions["run"].isin(runs).any()}
    unchosen = {study.name for study in of_runs_here} - studies

    def belongs(pin: Pin) -> bool:
        if pin.study:
            return pin.study in studies or (orphans and pin.study not in unchosen)
        return (still_here := set(pin.runs) & present) <= set(runs) and bool(still_here or orphans)

    return list(filter(belongs, all_pins(database)))


def _studies_of(database: Database, runs: list[str]) -> list[Study]:
    studies = [Study(database, name) for name in study_names(database)]
    return [study for study in studies if study.conditions["run"].isin(runs).any()]


def _pinned(pin: Pin, workspace: Workspace, texts: bool) -> Part:
    whole = Exhibit(**pin.exhibit)
    exhibit = whole if texts else whole.without_texts()
    return Part(exhibits=[Shown(exhibit, pin.caption, pin.source(workspace) + f" {WITHHELD}" * (exhibit != whole))])


def _compared(compared: Comparison) -> Iterator[Part]:
    sentences = compared.findings()
    if len(compared.runs) == 2:
        first, second = compared.pair()
        sentences.append(changes.finding(first, second, changes.shared_rows(first, second)))
    charts = _drawn(partial(catalogue.overlaid_risk, compared), partial(catalogue.overlaid_reliability, compared))
    yield Part(sentences=sentences, warnings=compared.warnings, exhibits=charts, side_by_side=True)
    yield Part(tables=[compared.scores(), compared.estimators(), compared.calibration()])


def _run(run: Run, texts: bool, failures: int) -> Iterator[Part]:
    def of_run(*names: str) -> list[Shown]:
        return _drawn(*(partial(catalogue.OF_A_RUN[name], run) for name in names))

    warnings = run.manifest["warnings"]
    if warnings and not texts:  # One may quote a cell.
        warnings = [f"The analysis gave {count(len(warnings), 'warning')}, left out with the texts."]
    opening = Part(
        note=f"{run.manifest['model']['name']} on {run.manifest['data']['name']}",
        sentences=findings.overview(run),
        warnings=[*warnings, *filter(None, [findings.unfinished(run)])],
        side_by_side=len(run.classes) <= 5 or not run.has("labels"),
    )
    opening.exhibits = of_run("confusion", "estimators") if run.has("labels") else of_run("predictions", "confidences")
    yield opening
    if run.has("labels"):
        weak = _drawn(partial(catalogue.weak_slices, run, texts=texts))
        yield Part("What the failures share", sentences=[slices.finding(run, texts=texts)], exhibits=weak)
        table = _table("The estimators", reports.estimator_table(run), "On the test rows, with 95% intervals.")
        yield Part("What to hand to a person", exhibits=of_run("risk_coverage"), tables=[table])
        variant = calibrated_variant(run)
        shifted = [f"{found['title']}. {shift_findings.effect(found, variant)}" for found in run.shifts.values()]
        charts = of_run("reliability", *["reliability_calibrated"] * (variant != "raw"))
        yield Part("Calibration", sentences=shifted, exhibits=charts, side_by_side=True)
    if len(run.sweep):
        charts = of_run("sweep_grid", "sweep_scatter")
        yield Part("The sweep", sentences=sweeps.findings(run), exhibits=charts, side_by_side=True)
    if run.saliency:
        table = _table("Faithfulness", saliency_reports.method_table(run), "Best first, with 95% intervals.")
        yield Part("Saliency", sentences=[saliency_reports.verdict(run)], exhibits=of_run("deletion"), tables=[table])
    if len(ids := browsing.surest_errors(run, failures)):
        samples = [Shown(catalogue.sample([run], row_id, texts=texts)) for row_id in ids]
        yield Part("The most confident errors", note="" if texts else WITHHELD, exhibits=samples)


def _study(results: StudyResults) -> Part:
    """Raters' names and comments stay out."""
    study, sentences = results.study, [study_findings.progress(results)]
    if results.scores.empty:
        return Part(note=study_findings.description(study), sentences=sentences)
    said = (say(results) for say in (study_findings.headline, study_findings.agreement, study_findings.faithfulness))
    means = results.means.query("split == 'all'")
    figure = rating_distribution(means, study_findings.scale_names(results))
    cells = pd.DataFrame({"Condition": means["condition"], "Mean": study_findings.estimates(means)})
    return Part(
        note=study_findings.description(study),
        sentences=[*said, *sentences],
        warnings=study.warnings,
        exhibits=[Shown(Exhibit.of_chart("The answers", figure), note=study.design.question)],
        tables=[_table("Means", cells, "With 95% intervals that allow for both raters and texts.")],
    )


def _settings(run: Run) -> Part:
    manifest = run.manifest
    facts = {"model": manifest["model"]["name"], "data": manifest["data"]["name"]}
    facts |= {"data hash": manifest["data"]["hash"][:16]} | reports.provenance(run)
    facts["model revision"] = manifest["model"]["revision"]
    facts["labels"] = listing(f"{label} → {name}" for label, name in manifest["data"]["label_mapping"].items())
    chosen = {name: value for name, value in manifest["settings"].items() if value is not None and name not in facts}
    facts |= {name.replace("_", " "): str(value) for name, value in (chosen | manifest["versions"]).items()}
    commands = [reports.repeat_command(run), reports.sweep_command(run, *["--adopt"] * sweeps.is_adopted(run))]
    note = "" if commands[0] else "It was analysed from Python, with objects in memory, so no command repeats it."
    return Part(run.name, note, facts=facts, commands=list(filter(None, commands)))


def _drawn(*makers: Callable[[], Exhibit]) -> list[Shown]:
    """Those for which the run has what it takes."""
    found = []
    for make in makers:
        with suppress(catalogue.NothingToDrawError):
            found.append(Shown(make()))
    return found


def _table(title: str, cells: pd.DataFrame, caption: str) -> Table:
    return Table(title, cells, cells, caption=caption)
