"""Testing a promise on a run's rows."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.out_of_scope import outside_scores
from secondguess.data.labels import class_position
from secondguess.gates.bounds import bounds_on
from secondguess.gates.evidence import evidence_of
from secondguess.gates.familiarity import familiarity_of
from secondguess.gates.options import Promise
from secondguess.gates.shortlists import floors_for, listed_classes
from secondguess.metrics import certification
from secondguess.metrics.conformal import conformal_quantile
from secondguess.task import NO_CLASS

MOST_LISTS = 20_000
LIMIT_STEP = 1000
"""The lowest limits are rounded up to 0.1%."""
ROUNDING = 1e-3
"""It keeps a block of equal novelties on one side of the limit."""


class Certification:
    """The statistical test. `threshold` is None where the promise is not `certified`.

    `rows` are those of the `evidence`, with each one's `score` and `novelty`, and whether it is `unfamiliar` and
    `accepted`.
    """

    def __init__(self, run: BaseRun, promise: Promise, scores: np.ndarray | None = None) -> None:
        run.require("labels", "A gate")
        self.run, self.promise = run, promise
        self.estimator = promise.estimator or run.recommendation.estimator
        run.require_estimator(self.estimator)
        self.watched_class = self._watched_class()
        # Someone who has seen the test results could have picked any of the estimators.
        self.choices = len(run.estimators) if promise.estimator and not promise.prespecified else 1
        self._allowance = (1 - promise.confidence) / self.choices

        self.evidence = found = evidence_of(run)
        self.familiarity, self.counted = familiarity_of(run), found.counted
        if scores is None:
            scores = np.append(run.scores[self.estimator], outside_scores(run, self.estimator))
        rows = found.rows.assign(score=scores, novelty=self.familiarity.novelty if self.familiarity else 0.0)
        self.novelty_limit = self._novelty_limit(rows["novelty"][rows["is_known"]].to_numpy())
        rows["unfamiliar"] = rows["novelty"] > (np.inf if self.novelty_limit is None else self.novelty_limit)
        is_eligible = ~rows["unfamiliar"] & (~rows["truncated"] | found.accepts_truncated)
        is_eligible &= ~run.task.unanswered(rows["prediction"])
        rows["gated"], proposing = rows["score"].where(is_eligible, np.inf), rows[found.proposing & is_eligible]
        self.has_candidates = bool(len(proposing))
        if self.has_candidates and not found.objections:
            self._candidates = certification.choose_candidates(proposing["score"], proposing["wrong"])
        else:
            self._candidates = certification.Candidates(np.empty(0), np.empty(0))
        watched = run.classes.index(self.watched_class)
        self._bounds = bounds_on(rows, self.counted, promise.limits, run.task, watched, self._candidates)
        self._position = certification.last_certified(self._candidates, [*self._bounds.values()], self._allowance)
        self.threshold = None if self._position is None else float(self._candidates.thresholds[self._position])
        self.rows = rows.assign(accepted=rows["gated"] <= (-np.inf if self.threshold is None else self.threshold))
        self._tested = self.rows[rows["is_test"]]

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

    @cached_property
    def classes(self) -> pd.DataFrame:
        """For each class its test `rows`, the shares of them that are `automated` and `missed`, the share of the
        other rows that is `falsely_flagged` as it, and the `risk` among the predictions of it that are accepted."""
        rows = self._tested
        labels, predictions = (rows[name][rows["accepted"]] for name in ("label", "prediction"))

        def tally(outcomes: pd.Series, unless: pd.Series | None = None) -> pd.Series:
            return pd.Series(self.run.task.tally(outcomes, unless)[: len(self.run.task.label_classes)])

        return pd.DataFrame(
            {
                "class": self.run.task.label_classes,
                "rows": (sizes := tally(rows["label"])),
                "automated": tally(labels) / sizes,
                "missed": tally(labels, predictions) / sizes,
                "falsely_flagged": tally(predictions, labels) / (len(rows) - sizes),
                "risk": tally(predictions, labels) / tally(predictions),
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

    @property
    def unfamiliar_share(self) -> float | None:
        """That of the test rows in scope which the guard defers, if there is one."""
        inside = self._tested[self._tested["label"] != NO_CLASS]
        return None if self.novelty_limit is None else float(inside["unfamiliar"].mean())

    def out_of_scope(self) -> dict[str, int] | None:
        """How many test `rows` no class fits, and how many of them are `deferred`."""
        outside = self._tested[self._tested["label"] == NO_CLASS]
        return {"rows": len(outside), "deferred": int((~outside["accepted"]).sum())} if len(outside) else None

    def probabilities(self, positions: np.ndarray) -> np.ndarray:
        """The calibrated ones of these `rows`, which are in scope."""
        variant = self.run.calibrated_variant
        return self.run.variant_of("head" if variant == "tatu" else "outputs", variant, positions)

    @cached_property
    def shortlist_floors(self) -> np.ndarray:
        """They are set on the deferred calibration and dev rows, so that the test rows can check them."""
        known = np.flatnonzero(self.rows["is_known"] & ~self.rows["accepted"])
        return floors_for(self.probabilities(known), self.rows["label"].to_numpy()[known], self.run.task, self.promise)

    @cached_property
    def shortlists(self) -> dict[str, float] | None:
        """On the deferred test rows, the share of the lists that `held` the class, and their mean `size`."""
        rows = self.rows[self.rows["is_test"] & ~self.rows["accepted"] & (self.rows["label"] != NO_CLASS)]
        if rows.empty or not (self.certified and self.run.has("model")):
            return None
        rows = rows.iloc[:: len(rows) // MOST_LISTS + 1]
        listed = listed_classes(
            self.probabilities(rows.index.to_numpy()),
            rows["prediction"].to_numpy(),
            self.shortlist_floors,
            self.run.task,
        )
        return {
            "rows": len(rows),
            "held": float((listed >= self.run.task.members(rows["label"])).all(axis=1).mean()),
            "size": float(listed.sum(axis=1).mean()),
            "always_listed": int((self.shortlist_floors[: len(self.run.task.label_classes)] == 0).sum()),
        }

    def _novelty_limit(self, known: np.ndarray) -> float | None:
        """No test row has a say in it, so they can vouch for the gate as a whole."""
        if self.familiarity is None or not self.promise.unfamiliar:
            return None
        return min(conformal_quantile(known, 1 - self.promise.unfamiliar), float(known.max())) + ROUNDING

    def _watched_class(self) -> str:
        """The one that is named, or else the rarest, which an error rate hides best."""
        if self.promise.of_class is not None:
            return self.run.classes[class_position(self.promise.of_class, self.run.task.label_classes)]
        sizes = self.run.task.tally(self.run.rows["label"][self.run.is_test])
        return self.run.classes[int(np.where(sizes > 0, sizes, np.inf).argmin())]
