"""A run's estimators, made from its settings and fitted again from its stages."""

from collections.abc import Callable

import numpy as np

from secondguess.analysis.scoring import Truth, head_variants
from secondguess.arrays import Array
from secondguess.estimators import ESTIMATORS, Estimator, Outputs
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer, as_decided, own_variant
from secondguess.options import Settings
from secondguess.store.stages import StageStore, dropout_names
from secondguess.task import Task


def estimators_for(settings: Settings) -> list[Estimator]:
    """One of each registered estimator, unfitted."""
    return [estimator.from_settings(settings) for estimator in ESTIMATORS.values()]


def estimators_in(store: StageStore, settings: Settings) -> list[Estimator]:
    """Those that the run has and that can be fitted again. Format 1 kept no reference labels."""

    def is_there(estimator: Estimator) -> bool:
        measured = store.get(f"metrics.{estimator.key}")
        return measured is not None and (measured.info.get("fitted_on") != "reference" or "reference_labels" in store)

    return list(filter(is_there, estimators_for(settings)))


def scorer_for(store: StageStore, runner: Runner) -> Scorer:
    """It gives new texts all that the run gave its own rows."""
    fitted = [fit_again(store, one, runner.model.backend[1]) for one in estimators_in(store, runner.settings)]
    return Scorer(runner, fitted, runner.head_temperatures if "head" in store else {})


def task_in(store: StageStore) -> Task:
    return Task(store["outputs"].info["classes"], *store["outputs"].info["rule"])


def stored_outputs(store: StageStore, stage: str, estimator: Estimator, *, passes: int | None = None) -> Outputs:
    """Only the arrays that the estimator reads, with all the store's dropout passes or the first `passes`."""
    needs = estimator.needs
    passes = (passes or store.dropout_passes) if estimator.needs_samples else 0
    samples = [store[name].array("logits") for name in dropout_names(passes)]
    outputs = Outputs(
        store[stage].array("logits"),
        store[stage].array("embeddings") if "embeddings" in needs else None,
        np.stack(samples, axis=1) if samples else None,
        own_variant(head_variants(store["head"])) if "head_probabilities" in needs else None,
    )
    return as_decided(
        outputs,
        task_in(store),
        store["head"].info.get("temperature", 1.0) if "head" in store else 1.0,
    )


def fit_again(store: StageStore, estimator: Estimator, place: Callable[[Array], Array]) -> Estimator:
    """As the run did. Fitting is seeded and quick, so it is repeated instead of stored."""
    if store[f"metrics.{estimator.key}"].info.get("fitted_on") == "reference":
        outputs = stored_outputs(store, "reference", estimator)
        return estimator.fit(outputs.apply(place), store["reference_labels"].array("labels"))
    if not estimator.learns:
        return estimator
    truth = Truth.of(store["rows"].table("rows"))
    outputs = stored_outputs(store, "outputs", estimator).take(rows := truth.calibration)
    return estimator.fit(outputs.apply(place), truth.labels[rows], truth.groups[rows])
