"""Measuring a set of shifted texts with all that a run fitted on its clean rows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.data.dataset import pairs_of
from secondguess.decision_rule import Rule
from secondguess.metrics.shift import score_movement
from secondguess.pipeline import scoring
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.new_texts import Scorer
from secondguess.progress import Progress
from secondguess.runs.shifts import NO_SOURCE
from secondguess.runs.stages import StageResult, StageSpec, StageStore


class ShiftScoring:
    """Turns each `texts.KEY` stage of a run into a `shift.KEY` stage."""

    def __init__(self, store: StageStore, model: ModelWork, progress: Progress) -> None:
        self._store, self._model, self._progress = store, model, progress
        self._scorer = Scorer(store, model)

    def spec(self, key: str) -> StageSpec:
        names = ["evaluation", f"texts.{key}", *(f"scores.{estimator.key}" for estimator in self._scorer.estimators)]
        return StageSpec(f"shift.{key}", 1, {}, tuple(self._store[name] for name in names))

    def measure(self, key: str) -> None:
        self._store.compute(self.spec(key), lambda: self._measured(key))

    def _measured(self, key: str) -> StageResult:
        store, made = self._store, self._store[f"texts.{key}"]
        rows = made.table("rows")
        tokens = self._model.classifier.tokenize(rows["text"].tolist(), pairs_of(rows))
        with self._progress.task(f"Scoring: {made.info['title']}") as advance:
            outputs, head, truncated, _ = self._scorer.answer(tokens, advance)
        scores = {key: scored.scores for key, scored in self._scorer.score(outputs).items()}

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
            "rows_cut": int(truncated.sum()),
            "clean": clean_side,
            "shifted": self._side(outputs.logits, head, rows["label"].to_numpy(), scores),
            "movement": {key: score_movement(clean_scores[key], scores[key]) for key in scores},
        }
        arrays = {"logits": outputs.logits, **head}
        return StageResult(info, {"scores": pd.DataFrame(scores)}, arrays, device=str(self._model.classifier.device))

    def _side(
        self, logits: np.ndarray, head: dict[str, np.ndarray], labels: np.ndarray, scores: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        rule = Rule.stored(self._store["outputs"].info)
        errors = rule.predict(logits) != labels
        temperature = self._store["evaluation"].info["temperature"]
        return {
            "accuracy": float(1 - errors.mean()),
            "calibration": scoring.calibration_by_variant(logits, head, labels, temperature, rule),
            "error_auroc": {key: metrics.error_auroc(values, errors) for key, values in scores.items()},
        }

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._store["rows"].table("rows")

    @cached_property
    def _truth(self) -> scoring.Truth:
        return scoring.Truth.of(self._rows)
