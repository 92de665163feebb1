"""What a run shows, in sentences computed from its numbers. They are plain text."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from secondguess.analysis import reports
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.features import status_of, unfinished_work
from secondguess.analysis.out_of_scope import tested_outside
from secondguess.analysis.recommendation import BASELINE
from secondguess.caching import cached
from secondguess.estimators import estimator_name
from secondguess.messages import Message, clause_as_sentence
from secondguess.metrics.selective import OperatingPoint
from secondguess.multi_label import MultiLabel
from secondguess.phrasing import count, percent, shorten

CONFIDENCE_LEVELS = (0.99, 0.9, 0.75)
WEAK_RECALL_GAP = 0.1


def overview(run: BaseRun) -> list[str]:
    if not run.has("labels"):
        return [*filter(None, [decision(run)]), *predictions(run)]
    sentences = (
        *([accuracy(run), *labelling(run), decision(run)] if run.task.multi_label else [decision(run), accuracy(run)]),
        confident_errors(run),
        weakest_class(run),
        calibration(run),
        best_estimator(run),
    )
    return [sentence for sentence in sentences if sentence]


def decision(run: BaseRun) -> str | None:
    if isinstance(run.task, MultiLabel):
        low, high = min(run.task.thresholds), max(run.task.thresholds)
        start = f"{low:g}" if low == high else f"its own threshold, which is between {low:.2g} and {high:.2g}"
        return f"A text gets each of the {count(len(run.classes), 'label')} whose probability reaches {start}."
    if run.task.positive is None:
        return None
    name = shorten(run.classes[run.task.positive], 60)
    return f"The prediction is “{name}” wherever its raw probability is at least {run.task.threshold:g}."


def predictions(run: BaseRun) -> list[str]:
    """What can be said with no labels."""
    first, sure = reports.prediction_table(run).iloc[0], run.rows["confidence"] >= CONFIDENCE_LEVELS[1]
    return [
        f"The model says “{shorten(first['class'], 60)}” most often: for {percent(first['share'])} of the "
        f"{count(len(run.rows), 'row')}.",
        f"It is under {CONFIDENCE_LEVELS[1]:.0%} sure of {count(int((~sure).sum()), 'row')}.",
        "With no labels, nothing shows how often it is right, or whether its confidence deserves belief.",
    ]


def accuracy(run: BaseRun) -> str:
    found = run.evaluation
    low, high = found["accuracy_interval"]
    right = "gets every label right" if run.task.multi_label else "is right"
    opening = f"The model {right} on {percent(found['accuracy'])} of {count(run.split_sizes['test'], 'test row')}"
    baseline = f"always answering “{shorten(found['majority_class'], 60)}” ({percent(found['majority_accuracy'])})"
    if low > found["majority_accuracy"]:
        return f"{opening}, ahead of {baseline}."
    if high < found["majority_accuracy"]:
        return f"{opening}, which is worse than {baseline}."
    return f"{opening}, which is no clear gain on {baseline}."


def labelling(run: BaseRun) -> list[str]:
    """The errors of a multi-label model, label by label."""
    if not run.task.multi_label or run.evaluation["accuracy"] == 1:
        return []
    table = reports.class_table(run)
    worst = table.loc[(table["missed"] + table["added"]).idxmax()]
    return [
        f"It misses {table['missed'].sum():,} of their {count(table['rows'].sum(), 'label')} and adds "
        f"{table['added'].sum():,} wrongly. Most mistakes are on “{shorten(worst['class'], 60)}”: {worst['missed']:,} "
        f"missed and {worst['added']:,} added."
    ]


def majority_baseline(run: BaseRun) -> str:
    found = run.evaluation
    if run.task.multi_label:
        return f"The baseline always answers “{shorten(found['majority_class'], 60)}”, the commonest set of labels."
    return (
        f"The baseline always answers “{shorten(found['majority_class'], 60)}”: its precision and its accuracy "
        f"are {percent(found['majority_accuracy'])}, and it finds no other class."
    )


@cached()
def confident_errors(run: BaseRun) -> str:
    confidence = run.rows.loc[run.rows["wrong"], "confidence"]
    everywhere = f"all {count(len(run.rows), 'row')}"
    if confidence.empty:
        return f"The model made no errors in {everywhere}."
    if level := confident_level(run):
        sure = int((confidence >= level).sum())
        return (
            f"{sure:,} of the {count(len(confidence), 'error')} in {everywhere} {'was' if sure == 1 else 'were'} made "
            f"with at least {level:.0%} confidence."
        )
    return (
        f"The model made {count(len(confidence), 'error')} in {everywhere}, none with more than "
        f"{percent(confidence.max())} confidence."
    )


def confident_level(run: BaseRun) -> float | None:
    """The highest that any error reaches."""
    surest = run.rows.loc[run.rows["wrong"], "confidence"].max()
    return next((level for level in CONFIDENCE_LEVELS if surest >= level), None)


def weakest_of(run: BaseRun) -> pd.Series | None:
    """Its line of the class table, and only where a class does clearly worse than the whole."""
    table = reports.class_table(run).dropna(subset="recall")
    if table.empty:
        return None
    weakest = table.sort_values(["recall", "rows"], ascending=[True, False]).iloc[0]
    return None if weakest["recall"] > np.average(table["recall"], weights=table["rows"]) - WEAK_RECALL_GAP else weakest


def weakest_class(run: BaseRun) -> str | None:
    if (weakest := weakest_of(run)) is None:
        return None
    table = reports.class_table(run).dropna(subset="recall")
    name, rows = shorten(weakest["class"], 60), count(weakest["rows"], "test row")
    if weakest["predicted"] == 0:
        if others := int((table["predicted"] == 0).sum()) - 1:
            return f"It never predicts “{name}” or {count(others, 'other class', 'other classes')} of the test rows."
        return f"It never predicts “{name}”, so its recall on that class's {rows} is 0%."
    return f"It is weakest on “{name}”, with a recall of {percent(weakest['recall'])} on {rows}."


def calibration(run: BaseRun) -> str:
    sentence = _raw_calibration(run)
    if tatu := run.evaluation["calibration"].get("tatu"):
        sentence += f" TATU's own probabilities score {tatu['ece']:.3f}, with a noise floor of {tatu['ece_floor']:.3f}."
    return sentence


def _raw_calibration(run: BaseRun) -> str:
    raw, scaled = (run.evaluation["calibration"][name] for name in ("raw", "scaled"))
    gap = raw["confidence"] - run.evaluation["accuracy"]
    claim = f"{percent(raw['confidence'])} sure on average and {percent(run.evaluation['accuracy'])} right"
    # A perfectly calibrated model's ECE varies about its floor, and seldom reaches twice that.
    if raw["ece"] <= 2 * raw["ece_floor"]:
        return (
            f"The model is {claim}, and its ECE of {raw['ece']:.3f} is near the noise floor of {raw['ece_floor']:.3f}."
        )
    fault = "miscalibrated" if abs(gap) < raw["ece"] / 2 else "overconfident" if gap > 0 else "underconfident"
    if scaled is None:
        return f"The model is {fault}: {claim}."
    return (
        f"The model is {fault}: {claim}. Temperature scaling takes its ECE from {raw['ece']:.3f} to "
        f"{scaled['ece']:.3f}."
    )


def class_calibration(claims: pd.DataFrame, name: str) -> str:
    """From the table that `reports.calibration_rows` gives for that class."""
    return (
        f"The model gives “{shorten(name, 60)}” a probability of {percent(claims['confidence'].mean())} on average, "
        f"and {percent(claims['correct'].mean())} of the test rows are of that class."
    )


def calibration_bin(claims: pd.DataFrame, of_class: str | None) -> str:
    """From one bin of the table that `reports.calibration_rows` gives."""
    rows, claimed, found = (
        count(len(claims), "test row"),
        claims["confidence"].mean(),
        claims["correct"].mean(),
    )
    if of_class is None:
        return f"On the {rows} in this bin, the model is {percent(claimed)} sure and {percent(found)} right."
    return (
        f"On the {rows} in this bin, the model gives “{shorten(of_class, 60)}” a probability of "
        f"{percent(claimed)}, and {percent(found)} are of that class."
    )


def best_estimator(run: BaseRun) -> str:
    if run.estimators["sr"]["auroc"] is None:
        outcome = "no errors" if run.evaluation["accuracy"] == 1 else "nothing but errors"
        return f"The test rows hold {outcome}, so the estimators cannot be ranked."
    chosen, opening = run.recommendation, "To tell errors apart, use the model's own confidence (SR)"
    if not chosen.can_choose:
        rows = count(chosen.rows, "calibration and dev row")
        return f"{opening}: with {count(chosen.errors, 'error')} in {rows}, no other can be chosen."
    if chosen.estimator == BASELINE:
        return f"{opening}: no estimator is clearly better on the calibration and dev rows."
    ours, baseline = (run.estimators[key]["e_aurc"] for key in (chosen.estimator, BASELINE))
    opening, outcome = (
        f"To tell errors apart, use {run.estimator_name(chosen.estimator)}",
        reports.verdict(run, chosen.estimator),
    )
    if outcome == "same ranking" or not baseline:
        return f"{opening}, though on the test rows it ranks errors no better than the model's own confidence (SR)."
    change = f"{percent(abs(1 - ours / baseline), 0)} {'below' if ours < baseline else 'above'}"
    gap = (
        f"{'lead' if ours < baseline else 'gap'} that is {outcome if outcome == 'within noise' else 'more than noise'}"
    )
    return f"{opening}. On the test rows its e-AURC is {change} that of the model's own confidence (SR), a {gap}."


def hand_over(run: BaseRun, key: str, point: OperatingPoint) -> str:
    errors = point.errors_accepted + point.errors_deferred
    tested = count(point.accepted + point.deferred, "test row")
    opening = f"With {run.estimator_name(key)}, {point.deferred:,} of {tested} go to a person"
    if point.risk is None:
        return f"{opening}, and none is automated."
    if len(outside := tested_outside(run, key)):
        opening += f", with {int((outside > point.threshold).sum()):,} of the {len(outside):,} that are out of scope"
    return (
        f"{opening}. {point.errors_accepted:,} of the {count(errors, 'error')} remain in the other "
        f"{point.accepted:,}, an error rate of {percent(point.risk)}."
    )


def left_out(reasons: Mapping[str, str], *, is_tatu: bool = False) -> list[Message]:
    """A sentence for each distinct reason, from the reasons by estimator key."""
    names: dict[str, list[str]] = {}
    for key, reason in reasons.items():
        names.setdefault(reason, []).append(estimator_name(key, is_tatu=is_tatu))
    return [
        clause_as_sentence(f"{', '.join(group)} {'is' if len(group) == 1 else 'are'} left out: ", reason, "left_out")
        for reason, group in names.items()
    ]


def why_missing(run: BaseRun, key: str) -> Message:
    reason = run.record.left_out.get(key, "it is not computed yet")
    return left_out({key: reason}, is_tatu=run.is_tatu)[0]


def unfinished(run: BaseRun) -> str | None:
    """What is still to come."""
    if not (names := ", ".join(work.what for work in unfinished_work(run))):
        return None
    if status_of(run) == "running":
        return f"Still being computed: {names}."
    return f"The analysis stopped before {names}."


def selection(run: BaseRun, ids: pd.Index, *, wrong: bool | None) -> str:
    """What a list of filtered rows holds."""
    noun = {True: "error", False: "correct row", None: "row"}[wrong]
    total = len(run.rows) if wrong is None else int((run.rows["wrong"] == wrong).sum())
    if wrong and len(ids) == total:
        return confident_errors(run)
    if len(ids) == 0:
        return f"None of the {count(total, noun)} meets these filters."
    if not run.has("labels") and len(ids) == total:
        return " ".join(["This run has no labels, so it lists the predictions.", predictions(run)[1]])
    sure = int((run.rows.loc[ids, "confidence"] >= CONFIDENCE_LEVELS[0]).sum())
    return (
        f"{len(ids):,} of the {count(total, noun)} {'meets' if len(ids) == 1 else 'meet'} these filters, "
        f"{sure:,} with at least {CONFIDENCE_LEVELS[0]:.0%} confidence."
    )
