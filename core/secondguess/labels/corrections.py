"""A run's metrics with the reviewed labels in place of the file's."""

from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.scoring import macro_f1
from secondguess.caching import cached
from secondguess.labels.marks import Marks
from secondguess.metrics.binomial import rate_interval
from secondguess.phrasing import count, percent

VERDICTS = {
    "model_error": "Model error",
    "wrong_label": "Wrong label",
    "ambiguous": "Ambiguous",
    "correct": "Both right",
}


def corrected_labels(review: Marks) -> np.ndarray:
    """Each row's class. An ambiguous row keeps the file's."""
    rows, marks = review.run.rows, review.marks
    labels = rows["label"].to_numpy(copy=True)
    labels[rows.index.get_indexer(marks.index)] = [review.run.task.outcome_of(name) for name in marks["label"]]
    return labels


def summary(review: Marks) -> dict[str, Any]:
    run, marks, labels = review.run, review.marks, corrected_labels(review)
    sample = review.plan.sample
    checked = marks[marks.index.isin(sample)]
    changed, wrong_in_sample = labels != run.rows["label"].to_numpy(), int((checked["verdict"] == "wrong_label").sum())
    with_corrections, is_checked = _metrics(review, labels), len(checked) == len(sample)
    estimate = None
    if is_checked:
        # The sample speaks for the agreeing rows that nobody has read.
        unread = (~run.rows["wrong"] & ~run.rows.index.isin(marks.index))[run.is_test].mean()
        shares = wrong_in_sample / max(len(sample), 1), *rate_interval(wrong_in_sample, len(sample))[::-1]
        found = (float(with_corrections["accuracy"] - unread * share) for share in shares)
        estimate = dict(zip(("accuracy", "low", "high"), found, strict=True))
    return {
        "marks": {verdict: int((marks["verdict"] == verdict).sum()) for verdict in VERDICTS},
        "corrected_test_rows": int(changed[run.is_test].sum()),
        "sample": {"rows": len(sample), "reviewed": len(checked), "wrong_labels": wrong_in_sample},
        "optimistic": not is_checked,
        "estimator": run.recommendation.estimator,
        "original": _metrics(review, run.rows["label"].to_numpy()),
        "corrected": with_corrections,
        "estimate": estimate,
    }


def progress(review: Marks) -> str:
    tally = review.marks["verdict"].value_counts()
    if tally.empty:
        return "No row is reviewed yet. The queue starts with the labels that are likeliest to be wrong."
    return (
        f"{count(len(review.marks), 'row is', 'rows are')} reviewed: "
        f"{count(tally.get('wrong_label', 0), 'wrong label')}, "
        f"{count(tally.get('model_error', 0), 'model error')}, {tally.get('ambiguous', 0):,} ambiguous and "
        f"{tally.get('correct', 0):,} with both right."
    )


def findings(review: Marks) -> list[str]:
    return [progress(review), *effect(review)]


def effect(review: Marks) -> list[str]:
    """What the corrections do to the accuracy, and how far to believe it."""
    if review.marks.empty:
        return []
    found = summary(review)
    sample, estimate = found["sample"], found["estimate"]
    change = (
        f"With {count(found['corrected_test_rows'], 'test label')} corrected, the accuracy goes from "
        f"{percent(found['original']['accuracy'])} to {percent(found['corrected']['accuracy'])}."
    )
    if found["optimistic"]:
        return [
            change,
            "That is optimistic, since a label that the model agrees with can be wrong too: "
            f"{sample['reviewed']} of the {count(sample['rows'], 'row')} in the random sample of those are reviewed.",
        ]
    return [
        change,
        f"Of {count(sample['rows'], 'random row')} on which the model agrees, {sample['wrong_labels']} had a wrong "
        f"label. Allowing for the unread ones, the accuracy is about {percent(estimate['accuracy'])} "
        f"({percent(estimate['low'])} to {percent(estimate['high'])}).",
    ]


def metric_table(review: Marks) -> pd.DataFrame:
    """As text."""
    found = summary(review)
    forms = {
        "accuracy": ("Accuracy", percent),
        "macro_f1": ("Macro-F1", "{:.3f}".format),
        "ece": ("ECE", "{:.3f}".format),
        "e_aurc": (f"e-AURC ×100, {review.run.estimator_name(found['estimator'])}", lambda value: f"{100 * value:.2f}"),
    }
    lines = [
        (title, form(found["original"][key]), form(found["corrected"][key])) for key, (title, form) in forms.items()
    ]
    corrected = "Corrected (optimistic)" if found["optimistic"] else "Corrected"
    return pd.DataFrame(lines, columns=["On the test rows", "File's labels", corrected])


def _metrics(review: Marks, labels: np.ndarray) -> dict[str, float]:
    tested = labels[review.run.is_test]
    changed = np.flatnonzero(tested != review.run.rows["label"].to_numpy()[review.run.is_test])
    return dict(_metrics_after(review.run, tuple(changed.tolist()), tuple(tested[changed].tolist())))


@cached(3)
def _metrics_after(run: BaseRun, positions: tuple[int, ...], corrected: tuple[Any, ...]) -> dict[str, float]:
    rows = run.rows.loc[run.is_test, ["label", "prediction", "confidence"]]
    labels = rows["label"].to_numpy(copy=True)
    labels[list(positions)] = corrected
    correct = ~run.task.errors(rows["prediction"].to_numpy(), labels)
    return {
        "accuracy": float(correct.mean()),
        "macro_f1": macro_f1(labels, rows["prediction"].to_numpy(), run.task),
        "ece": metrics.ece(rows["confidence"], correct),
        "e_aurc": metrics.e_aurc(run.scores[run.recommendation.estimator].to_numpy()[run.is_test], ~correct),
    }
