"""Measuring a set of shifted texts with all that a run fitted on its clean rows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis import scoring
from secondguess.analysis.new_texts import scorer_for
from secondguess.analysis.refitting import estimators_in, task_in
from secondguess.data.dataset import pairs_of
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.metrics.shift import score_movement
from secondguess.options import Settings
from secondguess.phrasing import count
from secondguess.shift.results import NO_SOURCE
from secondguess.store.stages import StageResult, StageSpec, StageStore


def shift_spec(store: StageStore, settings: Settings, key: str) -> StageSpec:
    names = ["evaluation", f"texts.{key}", *(f"scores.{one.key}" for one in estimators_in(store, settings))]
    return StageSpec(f"shift.{key}", 1, {}, tuple(store[name] for name in names), is_addition=True)


class ShiftScoring:
    """Turns each `texts.KEY` stage of a run into a `shift.KEY` stage."""

    def __init__(self, store: StageStore, runner: Runner) -> None:
        self._store, self._runner = store, runner

    def measure(self, key: str) -> None:
        self._store.compute(shift_spec(self._store, self._runner.settings, key), lambda: self._measured(key))

    def _measured(self, key: str) -> StageResult:
        store, made = self._store, self._store[f"texts.{key}"]
        rows = made.table("rows")
        batch = self._runner.encode(
            rows["text"].tolist(), pairs_of(rows), f"Scoring {count(len(rows), 'shifted text')}"
        )
        with self._runner.progress.task(f"Scoring: {made.info['title']}") as advance:
            found = self._scorer.answer(batch, advance)
        scores = {key: scored.scores for key, scored in found.uncertainties.items()}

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
            "rows_cut": int(found.truncated.sum()),
            "clean": clean_side,
            "shifted": self._side(found.logits, found.head, rows["label"].to_numpy(), scores),
            "movement": {key: score_movement(clean_scores[key], scores[key]) for key in scores},
        }
        arrays = {"logits": found.logits, **found.head}
        return StageResult(info, {"scores": pd.DataFrame(scores)}, arrays, device=str(self._runner.model.device))

    def _side(
        self, logits: np.ndarray, head: dict[str, np.ndarray], labels: np.ndarray, scores: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        task = task_in(self._store)
        errors = task.errors(task.predict(logits), labels)
        temperature = self._store["evaluation"].info["temperature"]
        return {
            "accuracy": float(1 - errors.mean()),
            "calibration": scoring.calibration_by_variant(logits, head, labels, temperature, task),
            "error_auroc": {key: metrics.error_auroc(values, errors) for key, values in scores.items()},
        }

    @cached_property
    def _scorer(self) -> Scorer:
        return scorer_for(self._store, self._runner)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._store["rows"].table("rows")

    @cached_property
    def _truth(self) -> scoring.Truth:
        return scoring.Truth.of(self._rows)
