"""Testing a promise on a run's rows."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.data.labels import class_position
from secondguess.gates.evidence import evidence_of
from secondguess.gates.options import Promise
from secondguess.metrics import certification
from secondguess.metrics.certification import Bound, counts_up_to

LIMIT_STEP = 1000
"""The lowest limits are rounded up to 0.1%."""


class Certification:
    """The statistical test. `threshold` is None where the promise is not `certified`."""

    def __init__(self, run: BaseRun, promise: Promise, scores: np.ndarray | None = None) -> None:
        run.require("labels", "A gate")
        self.run, self.promise = run, promise
        self.estimator = promise.estimator or run.recommendation.estimator
        run.require_estimator(self.estimator)
        self._scores = run.scores[self.estimator].to_numpy() if scores is None else scores
        self.watched_class = self._watched_class()
        # Someone who has seen the test results could have picked any of the estimators.
        self.choices = len(run.estimators) if promise.estimator and not promise.prespecified else 1
        self._allowance = (1 - promise.confidence) / self.choices

        self.evidence = found = evidence_of(run)
        self.counted, proposing = found.counted, found.proposing
        self._gated = np.where(found.rows["eligible"], self._scores, np.inf)
        if proposing.any() and not found.objections:
            self._candidates = certification.choose_candidates(self._scores[proposing], found.rows["wrong"][proposing])
        else:
            self._candidates = certification.Candidates(np.empty(0), np.empty(0))
        self._bounds = {name: self._bound(name, limit) for name, limit in promise.limits.items()}
        self._position = certification.last_certified(self._candidates, [*self._bounds.values()], self._allowance)
        self.threshold = None if self._position is None else float(self._candidates.thresholds[self._position])

    @property
    def certified(self) -> bool:
        return self.threshold is not None

    @property
    def coverage(self) -> float:
        """The share of the test rows that is accepted."""
        return float(self._tested["accepted"].mean())

    @property
    def test_risk(self) -> float | None:
        return float(self._tested["wrong"][self._tested["accepted"]].mean()) if self.coverage else None

    @property
    def test_scores(self) -> np.ndarray:
        return self._scores[self.run.is_test]

    @cached_property
    def classes(self) -> pd.DataFrame:
        """For each class its test `rows`, the shares of them that are `automated` and `missed`, the share of the
        other rows that is `falsely_flagged` as it, and the `risk` among the predictions of it that are accepted."""
        rows = self._tested
        accepted, errors = rows[rows["accepted"]], rows[rows["accepted"] & rows["wrong"]]

        def tally(classes: pd.Series) -> pd.Series:
            return pd.Series(np.bincount(classes, minlength=len(self.run.classes)))

        return pd.DataFrame(
            {
                "class": self.run.classes,
                "rows": (sizes := tally(rows["label"])),
                "automated": tally(accepted["label"]) / sizes,
                "missed": tally(errors["label"]) / sizes,
                "falsely_flagged": tally(errors["prediction"]) / (len(rows) - sizes),
                "risk": tally(errors["prediction"]) / tally(accepted["prediction"]),
            }
        )

    def lowest(self, name: str, *, alone: bool = False) -> float | None:
        """The lowest limit of this name that can be certified, with the promise's other limits or `alone`."""
        others = [bound for key, bound in self._bounds.items() if key != name and not alone]
        found = certification.lowest_limit(self._candidates, self._bounds[name], others, self._allowance)
        rounded = 1.0 if found is None else math.ceil(found * LIMIT_STEP) / LIMIT_STEP
        return rounded if rounded < 1 else None

    def rows_needed(self, name: str) -> tuple[int, int]:
        """How many rows the limit takes even with no error among them, and the most that there are."""
        bound, level = self._bounds[name], self._allowance * self._candidates.weights.max(initial=0.0)
        return math.ceil(math.log(level) / math.log1p(-bound.limit)) if level else 0, int(bound.trials.max(initial=0))

    def counts(self) -> dict[str, int]:
        """What the test rests on."""
        bound, at = self._bounds["risk"], self._position
        return {
            "rows": len(self.counted),
            "accepted": 0 if at is None else int(bound.trials[at]),
            "errors": 0 if at is None else int(bound.events[at]),
            "candidates": len(self._candidates.thresholds),
            "estimators": self.choices,
        }

    @cached_property
    def _tested(self) -> pd.DataFrame:
        threshold = -np.inf if self.threshold is None else self.threshold
        return self.evidence.rows.assign(accepted=self._gated <= threshold)[self.run.is_test]

    def _watched_class(self) -> str:
        """The one that is named, or else the rarest, which an error rate hides best."""
        if self.promise.of_class is not None:
            return self.run.classes[class_position(self.promise.of_class, self.run.classes)]
        return self.run.classes[self.run.rows["label"][self.run.is_test].value_counts().sort_index().idxmin()]

    def _bound(self, name: str, limit: float) -> Bound:
        """One text that is wrong and often repeated is little evidence, yet it would break the promise in use."""
        every = self._bound_on(self.run.is_test, name, limit)
        return self._bound_on(self.counted, name, limit)._replace(floor=every.events / np.maximum(every.trials, 1))

    def _bound_on(self, positions: np.ndarray, name: str, limit: float) -> Bound:
        rows, scores = self.evidence.rows.iloc[positions], self._gated[positions]
        if name == "risk":
            return certification.risk_bound(self._candidates, scores, rows["wrong"].to_numpy(), limit)
        belongs, flagged = (
            rows[column].to_numpy() == self.run.classes.index(self.watched_class) for column in ("label", "prediction")
        )
        trials = belongs if name == "max_missed" else ~belongs
        events = counts_up_to(self._candidates.thresholds, scores[trials & (belongs != flagged)])
        return Bound(events, np.full(len(events), trials.sum()), limit)
