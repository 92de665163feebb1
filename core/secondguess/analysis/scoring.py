"""The stages that turn a model's outputs into scores and metrics. Only calibration labels reach a fit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis.strata import common_sets
from secondguess.analysis.text_stages import OUT_OF_SCOPE
from secondguess.arrays import by_rows, logit, take_rows
from secondguess.data.splits import in_use
from secondguess.errors import NotEnoughDataError
from secondguess.estimators import Estimator, Outputs
from secondguess.estimators.cross_fitting import Part, cross_fit, score_parts
from secondguess.messages import Message
from secondguess.metrics import multi_label
from secondguess.metrics.calibration import TEMPERATURE_BOUNDS
from secondguess.metrics.selective import compare_rankings
from secondguess.models.predictor import Backend
from secondguess.multi_label import MultiLabel
from secondguess.store.stages import Stage, StageResult
from secondguess.task import NO_CLASS, Task

CURVE_POINTS = 500
MIN_TEMPERATURE_ROWS = 10
NEED_LABELS = ("accuracy", "accuracy_interval", "macro_f1", "majority_class", "majority_accuracy", "temperature")


class Truth(NamedTuple):
    """Each row's class and group, and the positions of the rows that are fitted on and reported."""

    labels: np.ndarray
    groups: np.ndarray
    calibration: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Truth":
        positions = (np.flatnonzero(in_use(rows, split)) for split in ("calibration", "test"))
        return cls(rows["label"].to_numpy(), rows["group"].to_numpy(), *positions)


def head_variants(head: Stage | None) -> dict[str, np.ndarray]:
    """The probabilities that the `head` stage holds, by variant."""
    return {name: head.array(name) for name in head.info["variants"]} if head else {}


def calibration_by_variant(
    logits: np.ndarray, head: dict[str, np.ndarray], labels: np.ndarray, temperature: float | None, task: Task
) -> dict[str, dict[str, float] | None]:
    predictions = by_rows(task.predict, logits) if task.has_threshold else None

    def measure(scores: np.ndarray, temperature: float = 1.0) -> dict[str, float]:
        if isinstance(task, MultiLabel):
            scores = np.asarray(scores, dtype=np.float64) / temperature
            return multi_label.set_calibration(scores, task.members(labels), task.members(predictions))
        return metrics.calibration_metrics(scores, labels, temperature=temperature, predictions=predictions)

    found = {"raw": measure(logits), "scaled": None if temperature is None else measure(logits, temperature)}
    for name, probabilities in head.items():
        found[name] = measure(logit(probabilities) if task.multi_label else np.log(np.maximum(probabilities, 1e-300)))
    return found


def macro_f1(labels: np.ndarray, predictions: np.ndarray, task: Task) -> float:
    if isinstance(task, MultiLabel):
        return multi_label.set_metrics(task.members(labels), task.members(predictions))["macro_f1"]
    table = metrics.class_table(labels, predictions, classes=len(task.classes))
    return float(table["f1"][: len(task.label_classes)].mean())


def evaluate(
    logits: np.ndarray,
    head: dict[str, np.ndarray],
    truth: Truth,
    task: Task,
    seed: int,
) -> StageResult:
    """Accuracy and calibration. With no labels, there are only predictions."""
    logits = np.asarray(logits, dtype=np.float64) if task.multi_label else logits
    predictions, confidence = by_rows(task.predict, logits), by_rows(task.confidence, logits)
    tables = {"predictions": pd.DataFrame({"prediction": predictions, "confidence": confidence})}
    rule = {"thresholds": dict(zip(task.classes, task.thresholds, strict=True))} if isinstance(task, MultiLabel) else {}
    if (truth.labels == NO_CLASS).all():
        nothing = dict.fromkeys(NEED_LABELS) | {"calibration": dict.fromkeys(["raw", "scaled", *head])}
        return StageResult(nothing | rule, tables)
    labels, test, calibration = truth.labels, truth.test, truth.calibration
    errors = task.errors(predictions[test], labels[test])

    numbers, outcomes = pd.factorize(np.append(labels[test], predictions[test]), sort=True)
    info = metrics.classification_metrics(
        *np.split(numbers, 2), classes=len(outcomes), groups=truth.groups[test], seed=seed
    )
    info["majority_class"] = task.name(outcomes[info["majority_class"]])
    info["macro_f1"] = macro_f1(labels[test], predictions[test], task)
    if isinstance(task, MultiLabel):
        members = task.members(labels[test])
        info |= multi_label.set_metrics(members, task.members(predictions[test])) | rule
        tables["labels"] = multi_label.label_rankings(members, task.probabilities(logits[test]))
        tables["strata"] = common_sets(labels)
    temperature, temperature_warning = _temperature(take_rows(logits, calibration), labels[calibration], task)
    info["temperature"] = temperature
    tested = {name: probabilities[test] for name, probabilities in head.items()}
    info["calibration"] = calibration_by_variant(take_rows(logits, test), tested, labels[test], temperature, task)
    warnings = [temperature_warning]
    if errors.all() or not errors.any():
        warnings.append(
            Message(
                f"The model is {'wrong' if errors.any() else 'right'} on every test row, so the estimators "
                "cannot be compared and error AUROC is undefined.",
                code="one_outcome",
            )
        )
    tables["oracle_curve"] = metrics.risk_coverage_curve(errors, errors, max_points=CURVE_POINTS)
    return StageResult(info, tables, warnings=list(filter(None, warnings)))


def score(
    estimator: Estimator,
    outputs: Outputs,
    truth: Truth,
    reference: tuple[Outputs, np.ndarray] | None,
    backend: Backend,
    seed: int,
    peers: dict[str, np.ndarray],
    out_of_scope: Outputs | None = None,
) -> StageResult:
    """One uncertainty for every row, or in `info["left_out"]` the reason that there is none.

    `peers` are the scores of the estimators that it `builds_on`, where those were fitted on the same rows.
    """
    device, place = backend
    parts: list[Part] = [(estimator, np.arange(len(outputs)))]
    info: dict[str, Any] = {}
    try:
        if reference is not None:
            estimator.fit(reference[0].apply(place), reference[1])
            info["fitted_on"] = "reference"
        elif estimator.learns:
            rows = truth.calibration
            known = outputs.take(rows).apply(place), truth.labels[rows], truth.groups[rows]
            estimator.fit(*known)
            parts = [(estimator, np.setdiff1d(np.arange(len(outputs)), rows))]
            parts += [(fitted, rows[fold]) for fitted, fold in cross_fit(estimator, *known, seed=seed)]
            info["fitted_on"] = "calibration"
    except NotEnoughDataError as reason:
        return StageResult({"left_out": f"{reason}. Give it more labelled rows"}, device=device)
    scores, terms = score_parts(parts, outputs, place, peers=peers)
    tables = {} if terms is None else {"terms": pd.DataFrame(terms._asdict(), copy=False)}
    arrays = {**estimator.state(), "scores": scores}
    if out_of_scope is not None:
        whole = [(estimator, np.arange(len(out_of_scope)))]
        arrays[OUT_OF_SCOPE] = score_parts(whole, out_of_scope, place, with_terms=False).scores
    return StageResult(info, tables, arrays, list(map(Message.of, estimator.warnings())), device)


def measure(
    scores: list[np.ndarray], baseline: np.ndarray, wrong: np.ndarray, truth: Truth, backend: Backend, seed: int
) -> list[StageResult]:
    """How well each estimator's scores rank the errors of the test split, alone and against the baseline's."""
    device, place = backend
    test = truth.test
    if (truth.labels == NO_CLASS).all():
        return [StageResult(dict.fromkeys(("e_aurc", "aurc", "augrc", "auroc"))) for _ in scores]
    tested, errors = [place(values[test]) for values in scores], wrong[test]
    found = compare_rankings(tested, errors, groups=truth.groups[test], baseline=baseline[test], seed=seed)
    curves = [metrics.risk_coverage_curve(values, errors, max_points=CURVE_POINTS) for values in tested]
    return [StageResult(info, {"curve": curve}, device=device) for info, curve in zip(found, curves, strict=True)]


def _temperature(logits: np.ndarray, labels: np.ndarray, task: Task) -> tuple[float | None, Message | None]:
    if len(labels) < MIN_TEMPERATURE_ROWS:
        return None, Message(
            f"Temperature scaling is left out: it needs {MIN_TEMPERATURE_ROWS} calibration rows, "
            f"and there are {len(labels)}.",
            code="no_temperature",
        )
    if isinstance(task, MultiLabel):
        temperature = multi_label.fit_shared_temperature(logits, task.members(labels))
        is_right = (logits > 0) == task.members(labels)
    else:
        temperature, is_right = metrics.fit_temperature(logits, labels), logits.argmax(axis=1) == labels
    if is_right.all():
        return temperature, Message(
            "The calibration rows have no errors, so temperature scaling only makes the model surer.",
            code="poor_temperature",
        )
    if np.isclose(temperature, TEMPERATURE_BOUNDS, rtol=1e-3).any():
        return temperature, Message(
            f"The temperature stopped at its bound of {temperature:.3g}, so scaling does not fit this model well.",
            code="poor_temperature",
        )
    return temperature, None
