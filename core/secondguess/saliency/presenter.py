"""Saliency in figures, in the report and in the terminal."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

from rich.console import RenderableType

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.models.saliency_map import SaliencyMap
from secondguess.reporting import catalogue
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.facts import outcome_facts
from secondguess.reporting.presenters import WITHHELD, Part, Presenter, Shown, text_table
from secondguess.reporting.shading import Line
from secondguess.reporting.terminal import grid, heading, warning_lines
from secondguess.saliency import drivers, results
from secondguess.saliency.figures import deletion_curves
from secondguess.saliency.methods import METHODS
from secondguess.saliency.stored import (
    DISTILLED,
    method_figures,
    method_name,
    stored_flip,
    stored_map,
    unsupported_methods,
)

PRINTED_CLASSES = 12


def map_line(method: str, label: str, found: SaliencyMap | str, detail: str = "", scale: float | None = None) -> Line:
    """A map, or a sentence on why there is none, ready to be drawn."""
    return Line(method, label, found, METHODS[method].unit, METHODS[method].depends_on_class, detail, scale)


def flip_sentence(run: BaseRun, row_id: int) -> str:
    """Empty until the row's smallest deletion has been looked for."""
    flip = stored_flip(run, row_id) if run.has("model") else None
    return flip.sentence(run.task.name(run.rows.at[row_id, "label"])) if flip else ""


def deletion(run: BaseRun) -> Exhibit:
    if not method_figures(run):
        raise UserError(f"No saliency method has been measured on '{run.name}'. Run: {run.command('explain')}")
    figure = deletion_curves(results.curves(run, "deleted"), x_title="Top words deleted")
    return Exhibit.of_chart("Deleting the top words", figure)


def maps_of_row(runs: list[BaseRun], row_id: int) -> Exhibit:
    """Each stored map of the first run's row, and those of the same text in the other runs."""
    first, lines = runs[0], list[Line]()
    texts, row = first.texts_of(row_id), first.rows.loc[row_id]
    facts, of_class = outcome_facts(first, row_id), first.classes[browsing.class_at_fault(first, row_id)]
    for run in runs:
        if (own := row_id if run is first else browsing.find_text(run, texts)) is None:
            raise UserError(f"The run '{run.name}' has no row with the text of row {row['row']}.")
        said = run.classes[browsing.class_at_fault(run, own)]
        facts += [] if run is first else [(run.name, run.task.name(run.rows.at[own, "prediction"]))]
        for key in (key for key in METHODS if key != results.CONTROL and run.has("model")):
            turned = f", for {said}" if METHODS[key].depends_on_class and said.casefold() != of_class.casefold() else ""
            if found := stored_map(run, run.rows.index.get_loc(own), key, target=said):
                lines.append(map_line(key, method_name(run, key), found, (run.name + turned) * (len(runs) > 1)))
    shown = texts if first.has("texts") else ()
    return Exhibit.of_text(
        first.row_title(row_id), facts, lines, of_class, truncated=bool(row["truncated"]), texts=shown
    )


def sample_exhibit(runs: list[BaseRun], row_id: int, *, texts: bool = True) -> Exhibit:
    """The maps, with the force plot below them."""
    found = maps_of_row(runs, row_id)
    if "sue" in runs[0].estimators:
        found = replace(found, plot=catalogue.force(runs[0], row_id, texts=texts).plot, plot_has_texts=texts)
    return found if texts else found.without_texts()


def explained(run: BaseRun) -> Iterator[RenderableType]:

    yield heading(f"Run {run.name}")
    if method_figures(run):
        yield from _method_grid(run)
    elif not unsupported_methods(run):
        yield "The maps are stored. To measure the methods, give --rows a number above 0."
    if run.has_stage(DISTILLED):
        yield drivers.finding(run)
        table = drivers.summary_table(run).head(PRINTED_CLASSES)
        yield grid(list(table), table.to_numpy())
    yield from warning_lines(results.caveats(run))


def _method_grid(run: BaseRun) -> Iterator[RenderableType]:

    yield results.verdict(run)
    numbers, texts = results.method_numbers(run), results.method_table(run)
    columns = {"Method": texts["Method"], ">Comprehensiveness": texts["Comprehensiveness"]}
    for measure in ("sufficiency", "plausibility", "seconds"):
        if measure in numbers:
            columns[f">{measure.capitalize()}"] = numbers[measure].map("{:z.2f}".format)
    yield grid(list(columns), zip(*columns.values(), strict=True))


class SaliencyPresenter(Presenter):
    order = 30
    run_figures: ClassVar = {"deletion": deletion}
    row_figures: ClassVar = {"saliency": maps_of_row, "sample": sample_exhibit}

    def report_parts(self, run: BaseRun, *, texts: bool, failures: int) -> Iterator[Part]:
        if method_figures(run):
            table = text_table("Faithfulness", results.method_table(run), "Best first, with 95% intervals.")
            yield Part("Saliency", sentences=[results.verdict(run)], exhibits=[Shown(deletion(run))], tables=[table])
        if run.has_stage(DISTILLED) and texts:
            table = text_table("Words by class", drivers.summary_table(run), "From the distilled maps of all rows.")
            yield Part("The words that decide", sentences=[drivers.finding(run)], tables=[table])
        if len(ids := browsing.surest_errors(run, failures)):
            samples = [
                Shown(sample_exhibit([run], row_id, texts=texts), flip_sentence(run, row_id) * texts) for row_id in ids
            ]
            yield Part("The most confident errors", note="" if texts else WITHHELD, exhibits=samples)

    def printout(self, run: BaseRun) -> Iterable[RenderableType]:
        return _method_grid(run) if method_figures(run) else ()
