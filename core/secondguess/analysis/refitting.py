"""A run's estimators, made from its settings and fitted again from its stages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from secondguess.analysis.scoring import Truth, head_variants
from secondguess.analysis.text_stages import (
    OUT_OF_SCOPE,
    TEXT_INPUTS,
    TRAINING_ROWS,
    stored_texts,
    training_examples,
)
from secondguess.arrays import Array
from secondguess.estimators import ESTIMATORS, Estimator, Outputs
from secondguess.estimators.base import Examples
from secondguess.inference.decided import as_decided, own_variant
from secondguess.multi_label import stored_task
from secondguess.options import Settings
from secondguess.store.stages import StageStore, dropout_names
from secondguess.task import Task

OUT_OF_SCOPE_SAMPLES = "out_of_scope_samples"
TEXTS_OF = {"outputs": "rows", "reference": TRAINING_ROWS, OUT_OF_SCOPE: OUT_OF_SCOPE}
"""The stage that has the texts, for each that has outputs."""


def estimators_for(settings: Settings) -> list[Estimator]:
    """One of each registered estimator, unfitted."""
    return [estimator.from_settings(settings) for estimator in ESTIMATORS.values()]


def estimators_in(store: StageStore, settings: Settings) -> list[Estimator]:
    """Those that the run has and that can be fitted again. Format 1 kept no reference labels."""

    def is_there(estimator: Estimator) -> bool:
        measured = store.get(f"metrics.{estimator.key}")
        return measured is not None and (measured.info.get("fitted_on") != "reference" or "reference_labels" in store)

    return list(filter(is_there, estimators_for(settings)))


def task_in(store: StageStore) -> Task:
    return stored_task(store["outputs"].info["classes"], store["outputs"].info, store["evaluation"].info)


def truth_for(store: StageStore, truth: Truth, estimator: Estimator) -> Truth:
    """With the labels in the terms of `stored_outputs`. One that reads no logits is given each row's first class."""
    task = task_in(store)
    if "logits" not in estimator.needs:
        return truth._replace(labels=task.first_classes(truth.labels))
    return truth._replace(labels=task.thresholded_labels(truth.labels, store["outputs"].array("logits")))


def examples_for(store: StageStore, estimator: Estimator) -> Examples | None:
    """With several labels an estimator learns which one the model gets wrong, and the training rows do not say."""
    return training_examples(store) if estimator.reads_texts and not task_in(store).multi_label else None


def stored_outputs(store: StageStore, stage: str, estimator: Estimator, *, passes: int | None = None) -> Outputs:
    """Only the arrays that the estimator reads, with all the store's dropout passes or the first `passes`."""
    reads, is_outside = {*estimator.needs, *estimator.optional}, stage == OUT_OF_SCOPE
    found: dict[str, Any] = {"logits": store[stage].array("logits")}
    if "embeddings" in reads and store[stage].has_array("embeddings"):
        found["embeddings"] = store[stage].array("embeddings")
    if estimator.needs_samples and is_outside:
        found["dropout_logits"] = store[OUT_OF_SCOPE_SAMPLES].array("logits")
    elif estimator.needs_samples:
        names = dropout_names(passes or store.dropout_passes)
        found["dropout_logits"] = np.stack([store[name].array("logits") for name in names], axis=1)
    if "head_probabilities" in reads:
        own = store[stage].array("head") if is_outside else own_variant(head_variants(store["head"]))
        found["head_probabilities"] = own
    if estimator.reads_texts and TEXT_INPUTS in store:
        found["texts"], found["sentences"] = stored_texts(store, TEXTS_OF[stage])
    temperature = store["head"].info.get("temperature", 1.0) if "head" in store else 1.0
    return as_decided(Outputs(**found), task_in(store), temperature)


def fit_again(store: StageStore, estimator: Estimator, place: Callable[[Array], Array]) -> Estimator:
    """As the run did. Fitting is seeded and quick, so it is repeated instead of stored."""
    if store[f"metrics.{estimator.key}"].info.get("fitted_on") == "reference":
        outputs = stored_outputs(store, "reference", estimator)
        return estimator.fit(outputs.apply(place), store["reference_labels"].array("labels"))
    if not estimator.learns:
        return estimator
    truth = truth_for(store, Truth.of(store["rows"].table("rows")), estimator)
    outputs = stored_outputs(store, "outputs", estimator).take(rows := truth.calibration)
    estimator.with_examples(examples_for(store, estimator))
    return estimator.fit(outputs.apply(place), truth.labels[rows], truth.groups[rows])
