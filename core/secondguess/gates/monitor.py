"""Following a batch of new texts through a gate: how right it probably is, and whether the promise still holds."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from secondguess.estimators.hashed_text import Frequencies
from secondguess.gates.accuracy import Estimate, estimate
from secondguess.gates.changes import changes_in
from secondguess.gates.deciding import watched
from secondguess.gates.drift import DriftWatch
from secondguess.gates.folder import GateRecord
from secondguess.gates.options import MOST_SAMPLED
from secondguess.gates.reasons import REASONS
from secondguess.phrasing import percent

HARM = {"topics": 0.5, "classes": 0.5}
"""Another mix of known kinds of text moves the accuracy less than other texts do."""


class Monitor:
    """Its memory does not grow with the batch. `sample` is a random one of the rows that are not empty."""

    def __init__(self, record: GateRecord, terms: Frequencies | None, *, pieces: int = 1, seed: int = 0) -> None:
        self._record, self._terms, self._watch = record, terms, DriftWatch(record.reference, pieces=pieces)
        self._generator, self._reasons = np.random.default_rng(seed), Counter[str]()
        self.rows = self.accepted = self.truncated = self._unfamiliar = 0
        self._expected_errors = self._expected_accepted_errors = 0.0
        self.sample = pd.DataFrame()

    def add(self, answers: pd.DataFrame, texts: pd.DataFrame) -> None:
        """The next rows, as `Deciding` answered them, and their `text` and any `text_pair`."""
        places = pd.RangeIndex(self.rows, self.rows + len(answers))
        rows = watched(answers.set_axis(places))
        self._watch.add(rows)
        self._reasons.update(answers["reason"].dropna())
        self.rows, self.accepted = places.stop, self.accepted + int(rows["accepted"].sum())
        self.truncated += int(answers["truncated"].sum())
        self._unfamiliar += int(rows["unfamiliar"].sum())
        if self._record.errors and len(rows):
            chances = self._record.errors.chances(rows)
            self._expected_errors += chances.sum()
            self._expected_accepted_errors += chances[rows["accepted"]].sum()
        drawn = rows.join(texts.set_axis(places)).assign(turn=self._generator.random(len(rows)))
        self.sample = pd.concat([self.sample, drawn] if len(self.sample) else [drawn]).nsmallest(MOST_SAMPLED, "turn")

    def summary(self) -> dict[str, Any]:
        """`warnings` has the sentences on doubt and drift."""
        record, distances = self._record, self._watch.distances()
        clear = {name: one.size for name, one in distances.items() if one.is_clear}
        whole, accepted = self._estimates(max((size * HARM.get(name, 1) for name, size in clear.items()), default=0))
        is_in_doubt = self._is_in_doubt(accepted, has_drifted=bool(clear))
        changes = changes_in(record, self._terms, self._watch, self.sample, self._unfamiliar, self.accepted)
        return {
            "rows": self.rows,
            "accepted": self.accepted,
            "deferred": self.rows - self.accepted,
            "empty": self._reasons["empty"],
            "truncated": self.truncated,
            "reasons": {reason: self._reasons[reason] for reason in REASONS},
            "coverage": self.accepted / self.rows if self.rows else None,
            "certified_coverage": record.certificate["coverage"],
            "risk_bound": record.certificate["risk_bound"],
            "estimated_accuracy": whole and whole.accuracy,
            "estimated_accuracy_interval": whole and [whole.low, whole.high],
            "estimated_accuracy_accepted": accepted and accepted.accuracy,
            "estimated_accuracy_accepted_interval": accepted and [accepted.low, accepted.high],
            "drifted": bool(clear or self._watch.stretch),
            "drift": distances["scores"].size if distances else None,
            "drifts": {name: one.size for name, one in distances.items()},
            "changes": changes,
            "in_doubt": is_in_doubt,
            "warnings": self._warnings(changes, accepted, is_in_doubt=is_in_doubt),
        }

    def _estimates(self, drift: float) -> tuple[Estimate | None, Estimate | None]:
        """For all rows that are not empty, and for the accepted."""
        if (model := self._record.errors) is None:
            return None, None
        return (
            estimate(self._expected_errors, self._watch.rows, sum(model.rows), drift),
            estimate(self._expected_accepted_errors, self.accepted, model.rows[True], drift),
        )

    def _is_in_doubt(self, accepted: Estimate | None, *, has_drifted: bool) -> bool:
        """Drift is let pass only where the promise has room for the worst that it may do."""
        certificate = self._record.certificate
        is_about_a_class = any(certificate["promise"].get(name) for name in ("max_missed", "max_false_flags"))
        if accepted is None or (has_drifted and is_about_a_class):
            return has_drifted
        return 1 - (accepted.low if has_drifted else accepted.high) > certificate["risk_bound"]

    def _warnings(self, changes: list[str], accepted: Estimate | None, *, is_in_doubt: bool) -> list[str]:
        told = ["The texts have drifted from those that the gate was certified on.", *changes] if changes else []
        if is_in_doubt:
            promised = percent(self._record.certificate["risk_bound"])
            worst = f": up to {percent(1 - accepted.low)} may be wrong here" if accepted else ""
            told.insert(0, f"The promise of at most {promised} errors among accepted rows is in doubt{worst}.")
        elif changes:
            told.append("The promise has room for that.")
        if not told and self._watch.stretch:
            first, last = self._watch.stretch
            told = [f"The scores have drifted in a part of the file, first in rows {first:,} to {last:,}."]
        return [" ".join(told)] if told else []
