"""The exhibits that a script can ask for by name, and that the report is made of."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from secondguess import metrics
from secondguess.errors import UserError
from secondguess.figures import atoms, comparison, sweeps
from secondguess.figures.classes import confidence_histogram, confusion_matrix, predicted_classes
from secondguess.figures.force import force_plot
from secondguess.figures.reliability import reliability_diagram
from secondguess.figures.saliency import deletion_curves
from secondguess.figures.selective import estimator_ranking, risk_coverage_curves
from secondguess.figures.style import BLUE, ORANGE
from secondguess.metrics.calibration import BINS
from secondguess.phrasing import listing
from secondguess.presenting.exhibit import Exhibit
from secondguess.presenting.facts import outcome_facts
from secondguess.presenting.shading import Line
from secondguess.runs import browsing, findings, reports, saliency_reports, shifts, slices
from secondguess.runs.assessment import calibrated_variant
from secondguess.runs.comparison import Comparison
from secondguess.runs.run import Run
from secondguess.saliency import METHODS

LISTED_SLICES = 8


class NothingToDrawError(UserError):
    """The run is whole, and has nothing for this figure."""


def confusion(run: Run) -> Exhibit:
    run.require("labels", "A confusion matrix")
    return Exhibit.of_chart("Confusion matrix", confusion_matrix(reports.confusion(run), run.classes))


def estimators(run: Run) -> Exhibit:
    run.require("labels", "A ranking of the estimators")
    return Exhibit.of_chart("Which estimator puts the errors last?", estimator_ranking(reports.estimator_numbers(run)))


def risk_coverage(run: Run) -> Exhibit:
    names, chosen = {key: run.estimator_name(key) for key in run.estimators}, run.recommendation.estimator
    figure = risk_coverage_curves(reports.curves(run), names, chosen=chosen, coverage=1.0, risk=None)
    return Exhibit.of_chart("Risk and coverage", figure)


def reliability(run: Run, *, calibrated: bool = False) -> Exhibit:
    run.require("labels", "A reliability diagram")
    variant = calibrated_variant(run) if calibrated else "raw"
    claims = reports.calibration_rows(run, variant=variant, of_class=None, bins=BINS, binning="width")
    table = metrics.reliability_table(claims["confidence"], claims["correct"])
    figure = reliability_diagram(table, colour=ORANGE if variant == "raw" else BLUE)
    return Exhibit.of_chart(f"Reliability: {shifts.VARIANTS[variant]}", figure)


def weak_slices(run: Run, *, texts: bool = True) -> Exhibit:
    if (weak := slices.weakest(run, LISTED_SLICES, texts=texts)).empty:
        raise NothingToDrawError(f"There is nothing to draw. {slices.finding(run)}")
    return Exhibit.of_chart("Weak slices", atoms.weak_slices(weak, 1 - run.evaluation["accuracy"]), has_texts=texts)


def predictions(run: Run) -> Exhibit:
    return Exhibit.of_chart("Predictions", predicted_classes(reports.prediction_table(run)))


def confidences(run: Run) -> Exhibit:
    return Exhibit.of_chart("Confidence", confidence_histogram(reports.confidence_counts(run)))


def deletion(run: Run) -> Exhibit:
    if not run.saliency:
        raise UserError(
            f"No saliency method has been measured on '{run.name}'. Run: {reports.command_on(run, 'explain')}"
        )
    figure = deletion_curves(saliency_reports.curves(run, "deleted"), x_title="Top words deleted")
    return Exhibit.of_chart("Deleting the top words", figure)


def sweep_grid(run: Run) -> Exhibit:
    return Exhibit.of_chart("SUE's settings, on dev", sweeps.penalty_by_atoms(_sue_cells(run), "dev"))


def sweep_scatter(run: Run) -> Exhibit:
    return Exhibit.of_chart("Dev against test", sweeps.dev_against_test(_sue_cells(run)))


def force(run: Run, row_id: int, *, texts: bool = True) -> Exhibit:
    if "sue" not in run.estimators:
        raise UserError(findings.why_missing(run, "sue"))
    words = run.atoms["words"] if texts else run.atoms["words"].map(lambda _: [])
    figure = force_plot(browsing.force_terms(run, pd.Index([row_id])), pd.Series({row_id: ""}), words)
    return Exhibit.of_chart(f"Why SUE scores row {run.rows.at[row_id, 'row']} so", figure, has_texts=texts)


def saliency(runs: list[Run], row_id: int) -> Exhibit:
    """Each stored map of the first run's row, and those of the same text in the other runs."""
    first, lines = runs[0], list[Line]()
    texts, row = first.texts_of(row_id), first.rows.loc[row_id]
    facts, of_class = outcome_facts(first, row_id), first.classes[row["prediction"]]
    for run in runs:
        if (own := row_id if run is first else browsing.find_text(run, texts)) is None:
            raise UserError(f"The run '{run.name}' has no row with the text of row {row['row']}.")
        said = run.classes[run.rows.at[own, "prediction"]]
        facts += [] if run is first else [(run.name, said)]
        for key in (key for key in METHODS if key != saliency_reports.CONTROL and run.has("model")):
            turned = f", for {said}" * (METHODS[key].depends_on_class and said.casefold() != of_class.casefold())
            if found := run.saliency_map(run.rows.index.get_loc(own), key):
                lines.append(Line(key, run.method_name(key), found, (run.name + turned) * (len(runs) > 1)))
    shown = texts if first.has("texts") else ()
    return Exhibit.of_text(
        first.row_title(row_id), facts, lines, of_class, truncated=bool(row["truncated"]), texts=shown
    )


def sample(runs: list[Run], row_id: int, *, texts: bool = True) -> Exhibit:
    """The maps, with the force plot below them."""
    found = saliency(runs, row_id)
    if "sue" in runs[0].estimators:
        found = replace(found, plot=force(runs[0], row_id, texts=texts).plot, plot_has_texts=texts)
    return found if texts else found.without_texts()


def overlaid_risk(compared: Comparison, estimator: str | None = None) -> Exhibit:
    return Exhibit.of_chart("Risk and coverage of each run", comparison.risk_curves(compared.risk_curves(estimator)))


def overlaid_reliability(compared: Comparison) -> Exhibit:
    return Exhibit.of_chart("Reliability of each run", comparison.reliability_curves(compared.reliability_curves()))


OF_A_RUN: dict[str, Callable[[Run], Exhibit]] = {
    "confusion": confusion,
    "estimators": estimators,
    "risk_coverage": risk_coverage,
    "reliability": reliability,
    "reliability_calibrated": partial(reliability, calibrated=True),
    "slices": weak_slices,
    "predictions": predictions,
    "confidences": confidences,
    "deletion": deletion,
    "sweep_grid": sweep_grid,
    "sweep_scatter": sweep_scatter,
}
OF_A_ROW: dict[str, Callable[[list[Run], int], Exhibit]] = {
    "force": lambda runs, row_id: force(runs[0], row_id),
    "saliency": saliency,
    "sample": sample,
}
OF_SEVERAL: dict[str, Callable[[Comparison], Exhibit]] = {
    "risk_coverage": overlaid_risk,
    "reliability": overlaid_reliability,
}


def by_name(name: str, runs: list[Run], row: int | None) -> Exhibit:
    if name not in (names := [*OF_A_RUN, *OF_A_ROW]):
        raise UserError(f"There is no figure {listing([name])}. There are {listing(names, len(names))}.")
    if (row is None) == (name in OF_A_ROW):
        raise UserError(f"The figure '{name}' {'needs' if row is None else 'takes no'} --row.")
    if len(runs) > 1 and name not in (several := [*OF_SEVERAL, "saliency", "sample"]):
        raise UserError(f"The figure '{name}' is of one run. Several go into {listing(several)}.")
    if row is None:
        return OF_SEVERAL[name](Comparison(runs)) if len(runs) > 1 else OF_A_RUN[name](runs[0])
    if (ids := runs[0].rows.index[runs[0].rows["row"] == row]).empty:
        raise UserError(f"The run '{runs[0].name}' has no row {row}.")
    return OF_A_ROW[name](runs, int(ids[0]))


def _sue_cells(run: Run) -> pd.DataFrame:
    if (cells := run.sweep[run.sweep["estimator"] == "sue"])["dev_e_aurc"].isna().all():
        raise NothingToDrawError(
            f"No setting of SUE has been tried on '{run.name}'. Run: {reports.command_on(run, 'sweep')}"
        )
    return cells
