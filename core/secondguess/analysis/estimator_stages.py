"""The `scores.KEY` and `metrics.KEY` stages of a run, from the stages that they read."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from secondguess.analysis import scoring
from secondguess.analysis.recommendation import BASELINE
from secondguess.analysis.refitting import OUT_OF_SCOPE_SAMPLES, examples_for, stored_outputs, task_in, truth_for
from secondguess.analysis.text_stages import OUT_OF_SCOPE, TEXT_INPUTS
from secondguess.data.dataset import hash_frame
from secondguess.estimators import Estimator
from secondguess.messages import Message
from secondguess.models.predictor import Backend, on_backend
from secondguess.progress import Progress
from secondguess.store.stages import StageResult, StageSpec, StageStore, dropout_names


class EstimatorStages:
    """The `backend` is asked for only when something has to be computed, since it may import torch."""

    def __init__(
        self,
        store: StageStore,
        rows: pd.DataFrame,
        backend: Callable[[], Backend],
        *,
        seed: int,
        passes: int,
        has_texts: bool,
    ) -> None:
        self._has_texts = has_texts
        self._store, self._rows, self._backend, self._seed, self._passes = store, rows, backend, seed, passes

    @cached_property
    def truth(self) -> scoring.Truth:
        return scoring.Truth.of(self._rows)

    @cached_property
    def truth_hash(self) -> str:
        spare = ["spare"] if np.any(self._rows.get("spare", False)) else []
        return hash_frame(self._rows[["label", "group", "split", *spare]])

    def is_ready(self, estimator: Estimator) -> bool:
        return all(name in self._store for name in self._sources(estimator))

    def compute(self, estimators: list[Estimator], progress: Progress) -> dict[str, Message]:
        """It gives the reason for each one that is left out, by key."""
        left_out = {}
        with progress.task("Estimating uncertainty") as advance:
            for estimator in estimators:
                if reason := self._score(estimator):
                    left_out[estimator.key] = Message.of(reason)
                advance(1 / (len(estimators) + 1))
            self._measure([estimator.key for estimator in estimators if estimator.key not in left_out])
        return left_out

    def _sources(self, estimator: Estimator) -> list[str]:
        names = ["outputs"]
        if estimator.prefers_reference and "reference_labels" in self._store:
            names.append("reference")
        if "head_probabilities" in estimator.needs:
            names.append("head")
        if estimator.reads_texts and self._has_texts:
            names.append(TEXT_INPUTS)
        if OUT_OF_SCOPE in self._store:
            names += [OUT_OF_SCOPE, OUT_OF_SCOPE_SAMPLES] if estimator.needs_samples else [OUT_OF_SCOPE]
        return names + dropout_names(self._passes if estimator.needs_samples else 0)

    def _score(self, estimator: Estimator) -> str | None:
        store = self._store
        labels = store.get("reference_labels") if estimator.prefers_reference else None
        inputs = {"options": estimator.options()}
        if thresholds := store["evaluation"].info.get("thresholds"):
            inputs["thresholds"] = thresholds
        if labels:
            inputs["fit"] = {"labels": labels.key}
        elif estimator.learns:
            inputs["fit"] = {"truth": self.truth_hash, "seed": self._seed}

        def score() -> StageResult:
            read = partial(stored_outputs, store, estimator=estimator)
            reference = (read("reference"), labels.array("labels")) if labels else None
            peers = {
                key: peer.array("scores")
                for key in estimator.builds_on
                if (peer := store.get(f"scores.{key}")) and peer.info.get("fitted_on") == "calibration"
            }
            outside = read(OUT_OF_SCOPE) if OUT_OF_SCOPE in store else None
            estimator.with_examples(examples_for(store, estimator))
            truth = truth_for(store, self.truth, estimator)
            given = estimator, read("outputs"), truth, reference
            return on_backend(self._backend(), lambda where: scoring.score(*given, where, self._seed, peers, outside))

        sources = tuple(store[name] for name in self._sources(estimator))
        spec = StageSpec(f"scores.{estimator.key}", estimator.version, inputs, sources)
        return store.compute(spec, score).info.get("left_out")

    def _measure(self, keys: list[str]) -> None:
        """Together, since they share their resamples."""
        store, baseline = self._store, self._store[f"scores.{BASELINE}"]
        inputs, scored = {"truth": self.truth_hash, "seed": self._seed}, {key: store[f"scores.{key}"] for key in keys}
        specs = {key: StageSpec(f"metrics.{key}", 1, inputs, (scored[key], baseline)) for key in keys}
        if not (missing := [key for key in keys if not store.adopt(specs[key])]):
            return
        predictions, started = store["evaluation"].table("predictions")["prediction"].to_numpy(), time.perf_counter()
        scores = [scored[key].array("scores") for key in missing]
        wrong = task_in(store).errors(predictions, self.truth.labels)
        given = scores, baseline.array("scores"), wrong, self.truth
        results = on_backend(self._backend(), lambda where: scoring.measure(*given, where, self._seed))
        seconds = (time.perf_counter() - started) / len(missing)
        for key, result in zip(missing, results, strict=True):
            store.save(specs[key], replace(result, info=result.info | scored[key].info), seconds)
