"""Measuring a set of shifted texts with all that a run fitted on its clean rows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.data.dataset import pairs_of
from secondguess.estimators import Estimator, Outputs
from secondguess.estimators.cross_fitting import score_parts
from secondguess.metrics.shift import score_movement
from secondguess.pipeline import scoring
from secondguess.pipeline.model_work import ModelWork
from secondguess.progress import Progress, part_of
from secondguess.runs.shifts import NO_SOURCE
from secondguess.runs.stages import StageResult, StageSpec, StageStore


class ShiftScoring:
    """Turns each `texts.KEY` stage of a run into a `shift.KEY` stage."""

    def __init__(self, store: StageStore, model: ModelWork, progress: Progress) -> None:
        self._store, self._model, self._progress = store, model, progress

    def spec(self, key: str) -> StageSpec:
        names = ["evaluation", f"texts.{key}", *(f"scores.{estimator.key}" for estimator in self._estimators)]
        return StageSpec(f"shift.{key}", 1, {}, tuple(self._store[name] for name in names))

    def measure(self, key: str) -> None:
        self._store.compute(self.spec(key), lambda: self._measured(key))

    def _measured(self, key: str) -> StageResult:
        store, made = self._store, self._store[f"texts.{key}"]
        rows = made.table("rows")
        outputs, head, cut = self._run_model(rows, made.info["title"])
        fitted, place = self._fitted, self._model.numeric_backend[1]
        scores = {e.key: score_parts([(e, np.arange(len(rows)))], outputs, place).scores for e in fitted}

        from_file = (rows["source"] == NO_SOURCE).all()
        clean = self._truth.test if from_file else self._rows.index.get_indexer(rows["source"])
        clean_side = self._side(
            store["outputs"].array("logits")[clean],
            {name: means[clean] for name, means in scoring.head_variants(store.get("head")).items()},
            self._truth.labels[clean],
            clean_scores := {key: store[f"scores.{key}"].array("scores")[clean] for key in scores},
        )
        info = made.info | {
            "rows": len(rows),
            "rows_cut": cut,
            "clean": clean_side,
            "shifted": self._side(outputs.logits, head, rows["label"].to_numpy(), scores),
            "movement": {key: score_movement(clean_scores[key], scores[key]) for key in scores},
        }
        arrays = {"logits": outputs.logits, **head}
        return StageResult(info, {"scores": pd.DataFrame(scores)}, arrays, device=str(self._model.classifier.device))

    def _side(
        self, logits: np.ndarray, head: dict[str, np.ndarray], labels: np.ndarray, scores: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        errors = logits.argmax(axis=1) != labels
        temperature = self._store["evaluation"].info["temperature"]
        return {
            "accuracy": float(1 - errors.mean()),
            "calibration": scoring.calibration_by_variant(logits, head, labels, temperature),
            "error_auroc": {key: metrics.error_auroc(values, errors) for key, values in scores.items()},
        }

    def _run_model(self, rows: pd.DataFrame, title: str) -> tuple[Outputs, dict[str, np.ndarray], int]:
        """The outputs, the head's variants, and how many rows were cut."""
        model, classifier = self._model, self._model.classifier
        sampled = any("dropout_logits" in estimator.needs for estimator in self._estimators)
        seeds = model.dropout_seeds() if sampled else []
        with self._progress.task(f"Scoring: {title}") as advance:
            advance_pass = part_of(advance, 1 / (1 + len(seeds)))
            tokens = classifier.tokenize(rows["text"].tolist(), pairs_of(rows))
            found = classifier.predict(tokens, advance_pass)
            rate = model.settings.mc_dropout
            samples = [classifier.sample(tokens, seed=seed, rate=rate, advance=advance_pass) for seed in seeds]
        head = {}
        if "head" in self._store:
            head = model.head(model.head_spec(self._store["outputs"]), found.embeddings).arrays
        dropout = np.stack(samples, axis=1) if samples else None
        return (
            Outputs(found.logits, found.embeddings, dropout, scoring.own_variant(head)),
            head,
            int(found.truncated.sum()),
        )

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._store["rows"].table("rows")

    @cached_property
    def _truth(self) -> scoring.Truth:
        return scoring.Truth.of(self._rows)

    @cached_property
    def _estimators(self) -> list[Estimator]:
        """Those that the run has. Format 1 kept no reference labels to fit on again."""
        return [
            estimator
            for estimator in self._model.settings.estimators()
            if (measured := self._store.get(f"metrics.{estimator.key}"))
            and (measured.info.get("fitted_on") != "reference" or "reference_labels" in self._store)
        ]

    @cached_property
    def _fitted(self) -> list[Estimator]:
        """Fitting is seeded and quick, so it is repeated instead of stored."""
        store, truth, place = self._store, self._truth, self._model.numeric_backend[1]
        for estimator in self._estimators:
            if store[f"metrics.{estimator.key}"].info.get("fitted_on") == "reference":
                outputs = scoring.stored_outputs(store, "reference", estimator)
                estimator.fit(outputs.apply(place), store["reference_labels"].array("labels"))
            elif estimator.learns:
                rows = truth.calibration
                outputs = scoring.stored_outputs(store, "outputs", estimator).take(rows)
                estimator.fit(outputs.apply(place), truth.labels[rows], truth.groups[rows])
        return self._estimators
