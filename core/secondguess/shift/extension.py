"""What shift does in an analysis: it adds the file of `analyze --shift`, and keeps every set's figures current."""

from collections.abc import Callable
from typing import Any

from secondguess.analysis.extensions import Extension
from secondguess.analysis.plan import Plan
from secondguess.inference.runner import Runner
from secondguess.phrasing import listing
from secondguess.progress import Progress
from secondguess.shift import sets
from secondguess.shift.scoring import ShiftScoring, shift_spec
from secondguess.store.stages import StageStore


class Shifting(Extension):
    def prepare(self, plan: Plan, store: StageStore, dropped: list[str], progress: Progress) -> dict[str, Any]:
        if file := plan.feature_files.get("shift"):
            sets.add_file(store, file, sets.from_file(file, plan.task, plan.data_record.label_mapping), plan.model.info)
        if gone := sets.keys_among(name for name in dropped if name not in store):
            progress.say(f"Dropped the shifted sets {listing(gone)}, made for other outputs or splits.")
        for key in sets.keys_among(store):
            # Its figures must be by the estimators that the run has now.
            store.pop(f"shift.{key}", None)
            store.adopt(shift_spec(store, plan.settings, key))
        return {}

    def refresh(self, store: StageStore, find_runner: Callable[[], Runner]) -> bool:
        if keys := sets.keys_among(store):
            scoring = ShiftScoring(store, find_runner())
            for key in keys:
                scoring.measure(key)
        return bool(keys)
