"""The report's appendix: the findings, the pins, and what it takes to repeat them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from secondguess.analysis import findings, reports, slices
from secondguess.analysis.base_run import BaseRun
from secondguess.declaring import Effect
from secondguess.phrasing import count, listing
from secondguess.reporting import catalogue
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.pins import Pin, all_pins
from secondguess.reporting.presenters import WITHHELD, Chapter, Part, Shown, drawn, presenters, text_table
from secondguess.store.database import Database, studies_of_runs
from secondguess.store.workspace import Workspace


def appendix(
    runs: Sequence[BaseRun], workspace: Workspace, *, texts: bool, failures: int, orphans: bool
) -> list[Chapter]:
    """Without `texts`, it has no row's text, no word drawn from the texts, and no cell of the file's own columns.

    `orphans` are the pins whose runs have all been deleted, which only someone who sees them can mean to pass on.
    """
    database, names = Database(workspace.root, read_only=True), [run.name for run in runs]
    added = [chapter for presenter in presenters() for chapter in presenter.report_chapters(list(runs), database)]
    chapters = [
        Chapter("Pinned", [_pinned(pin, workspace, texts) for pin in reported_pins(workspace, names, orphans=orphans)]),
        *(chapter for chapter in added if chapter.is_opening),
        *(Chapter(run.name, list(_run(run, texts, failures))) for run in runs),
        *(chapter for chapter in added if not chapter.is_opening),
        Chapter("How to repeat this", [_settings(run, texts) for run in runs]),
    ]
    return [chapter for chapter in chapters if chapter.parts]


def reported_pins(workspace: Workspace, runs: list[str], *, orphans: bool) -> list[Pin]:
    """Those that show nothing of a run that is not in the report."""
    database, present = Database(workspace.root, read_only=True), set(workspace.names())
    studies = set(studies_of_runs(database, runs))
    unchosen = set(studies_of_runs(database, present)) - studies

    def belongs(pin: Pin) -> bool:
        if pin.study:
            return pin.study in studies or (orphans and pin.study not in unchosen)
        return (still_here := set(pin.runs) & present) <= set(runs) and bool(still_here or orphans)

    return list(filter(belongs, all_pins(database)))


def _pinned(pin: Pin, workspace: Workspace, texts: bool) -> Part:
    whole = Exhibit.from_stored(pin.exhibit)
    exhibit = whole if texts else whole.without_texts()
    note = pin.source(workspace) if exhibit == whole else f"{pin.source(workspace)} {WITHHELD}"
    return Part(exhibits=[Shown(exhibit, pin.caption, note)])


def _run(run: BaseRun, texts: bool, failures: int) -> Iterator[Part]:
    def of_run(*names: str) -> list[Shown]:
        return drawn(*(partial(catalogue.OF_A_RUN[name], run) for name in names))

    warnings: Sequence[str] = run.record.warnings
    if warnings and not texts:  # One may quote a cell.
        warnings = [f"The analysis gave {count(len(warnings), 'warning')}, left out with the texts."]
    opening = Part(
        note=f"{run.record.model.name} on {run.record.data.name}",
        sentences=findings.overview(run),
        warnings=[*warnings, *filter(None, [findings.unfinished(run)])],
        side_by_side=len(run.classes) <= 5 or not run.has("labels"),
    )
    opening.exhibits = of_run("confusion", "estimators") if run.has("labels") else of_run("predictions", "confidences")
    yield opening
    for presenter in presenters():
        yield from presenter.opening_parts(run, texts=texts)
    if run.has("labels"):
        weak = drawn(partial(catalogue.weak_slices, run, texts=texts))
        yield Part("What the failures share", sentences=[slices.finding(run, texts=texts)], exhibits=weak)
        table = text_table("The estimators", reports.estimator_table(run), "On the test rows, with 95% intervals.")
        yield Part("What to hand to a person", exhibits=of_run("risk_coverage"), tables=[table])
        charts = (
            of_run("reliability")
            if run.calibrated_variant == "raw"
            else of_run("reliability", "reliability_calibrated")
        )
        yield Part("Calibration", exhibits=charts, side_by_side=True)
    for presenter in presenters():
        yield from presenter.report_parts(run, texts=texts, failures=failures)


def _settings(run: BaseRun, texts: bool) -> Part:
    manifest = run.record
    facts = {"model": manifest.model.name, "data": manifest.data.name}
    facts |= {"data hash": manifest.data.hash[:16]} | reports.provenance(run)
    facts["model revision"] = manifest.model.revision
    facts["labels"] = listing(f"{label} → {name}" for label, name in manifest.data.label_mapping.items())
    of_other_kinds = manifest.settings.affecting(Effect.MODEL, Effect.TASK)
    chosen = {
        name: value
        for name, value in asdict(manifest.settings).items()
        if value is not None
        and name not in facts
        and (name not in of_other_kinds or name in manifest.settings.changed())
    }
    if is_withheld := not texts and "prompt" in chosen:  # Its examples may be real texts.
        chosen["prompt"] = "withheld"
    facts |= {name.replace("_", " "): str(value) for name, value in (chosen | manifest.versions).items()}
    commands = [reports.repeat_command(run), *(line for one in presenters() for line in one.commands(run))]
    note = "" if commands[0] else "It was analysed from Python, with objects in memory, so no command repeats it."
    return Part(run.name, note, facts=facts, commands=list(filter(None, commands[is_withheld:])))
