"""The exhibits that any run has, and finding any feature's by name."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from secondguess import metrics
from secondguess.analysis import browsing, findings, reports, slices
from secondguess.analysis.atoms import atom_table
from secondguess.analysis.base_run import VARIANTS, BaseRun
from secondguess.errors import UserError
from secondguess.metrics.calibration import BINS
from secondguess.phrasing import listing
from secondguess.reporting.charts import atoms
from secondguess.reporting.charts.classes import confidence_histogram, confusion_matrix, label_errors, predicted_classes
from secondguess.reporting.charts.force import force_plot
from secondguess.reporting.charts.reliability import reliability_diagram
from secondguess.reporting.charts.selective import estimator_ranking, risk_coverage_curves
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.presenters import NothingToDrawError, presenters
from secondguess.reporting.style import BLUE, ORANGE

LISTED_SLICES = 8


def confusion(run: BaseRun) -> Exhibit:
    run.require("labels", "A confusion matrix")
    if run.task.multi_label:
        return Exhibit.of_chart("Errors by label", label_errors(reports.class_table(run)))
    return Exhibit.of_chart("Confusion matrix", confusion_matrix(reports.confusion(run), run.classes))


def estimators(run: BaseRun) -> Exhibit:
    run.require("labels", "A ranking of the estimators")
    return Exhibit.of_chart("Which estimator puts the errors last?", estimator_ranking(reports.estimator_numbers(run)))


def risk_coverage(run: BaseRun) -> Exhibit:
    names, chosen = {key: run.estimator_name(key) for key in run.estimators}, run.recommendation.estimator
    figure = risk_coverage_curves(reports.curves(run), names, chosen=chosen, coverage=1.0, risk=None)
    return Exhibit.of_chart("Risk and coverage", figure)


def reliability(run: BaseRun, *, calibrated: bool = False) -> Exhibit:
    run.require("labels", "A reliability diagram")
    variant = run.calibrated_variant if calibrated else "raw"
    claims = reports.calibration_rows(run, variant=variant, of_class=None, bins=BINS, binning="width")
    table = metrics.reliability_table(claims["confidence"], claims["correct"])
    figure = reliability_diagram(table, colour=ORANGE if variant == "raw" else BLUE)
    return Exhibit.of_chart(f"Reliability: {VARIANTS[variant]}", figure)


def weak_slices(run: BaseRun, *, texts: bool = True) -> Exhibit:
    if (weak := slices.weakest(run, LISTED_SLICES, texts=texts)).empty:
        raise NothingToDrawError(f"There is nothing to draw. {slices.finding(run)}")
    return Exhibit.of_chart("Weak slices", atoms.weak_slices(weak, 1 - run.evaluation["accuracy"]), has_texts=texts)


def predictions(run: BaseRun) -> Exhibit:
    return Exhibit.of_chart("Predictions", predicted_classes(reports.prediction_table(run)))


def confidences(run: BaseRun) -> Exhibit:
    return Exhibit.of_chart("Confidence", confidence_histogram(reports.confidence_counts(run)))


def force(run: BaseRun, row_id: int, *, texts: bool = True) -> Exhibit:
    if "sue" not in run.estimators:
        raise UserError(findings.why_missing(run, "sue"))
    words = atom_table(run)["words"] if texts else atom_table(run)["words"].map(lambda _: [])
    figure = force_plot(browsing.force_terms(run, pd.Index([row_id])), pd.Series({row_id: ""}), words)
    return Exhibit.of_chart(f"Why SUE scores row {run.rows.at[row_id, 'row']} so", figure, has_texts=texts)


OF_A_RUN: dict[str, Callable[[BaseRun], Exhibit]] = {
    "confusion": confusion,
    "estimators": estimators,
    "risk_coverage": risk_coverage,
    "reliability": reliability,
    "reliability_calibrated": partial(reliability, calibrated=True),
    "slices": weak_slices,
    "predictions": predictions,
    "confidences": confidences,
}


def by_name(name: str, runs: list[BaseRun], row: int | None) -> Exhibit:
    of_a_run = OF_A_RUN | {key: make for one in presenters() for key, make in one.run_figures.items()}
    of_several = {key: make for one in presenters() for key, make in one.joint_figures.items()}
    of_a_row = {key: make for one in presenters() for key, make in one.row_figures.items()}
    if name not in (names := [*of_a_run, "force", *of_a_row]):
        raise UserError(f"There is no figure {listing([name])}. There are {listing(names, len(names))}.")
    if row is None and name not in of_a_run:
        raise UserError(f"The figure '{name}' is of one row.", "It needs {row}.")
    if row is not None and name in of_a_run:
        raise UserError(f"The figure '{name}' is of a whole run.", "It takes no {row}.")
    if len(runs) > 1 and name not in (several := [*of_several, *of_a_row]):
        raise UserError(f"The figure '{name}' is of one run. Several go into {listing(several)}.")
    if row is None:
        return of_several[name](runs) if len(runs) > 1 else of_a_run[name](runs[0])
    if (ids := runs[0].rows.index[runs[0].rows["row"] == row]).empty:
        raise UserError(f"The run '{runs[0].name}' has no row {row}.")
    return of_a_row[name](runs, int(ids[0])) if name in of_a_row else force(runs[0], int(ids[0]))
