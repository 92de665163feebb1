"""What diagnosis does in an analysis: it finds the problems."""

from typing import Any

from secondguess.analysis.extensions import Extension
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.plan import Plan
from secondguess.analysis.text_stages import TRAINING_ROWS
from secondguess.diagnosis.discovery import find_problems
from secondguess.diagnosis.stored import PROBLEMS, WANTED, can_have_problems
from secondguess.progress import Progress
from secondguess.saliency.stored import DISTILLED
from secondguess.store.stages import StageStore


class Diagnosing(Extension):
    def prepare(self, plan: Plan, store: StageStore, dropped: list[str], progress: Progress) -> dict[str, Any]:
        # Problems that were found without the training rows must not be shown with them.
        if {PROBLEMS, TRAINING_ROWS} <= set(store) and store[TRAINING_ROWS].key not in store[
            PROBLEMS
        ].record.depends_on:
            del store[PROBLEMS]
        return {WANTED: plan.has_texts and plan.dataset.columns.label is not None}

    def follow(self, plan: Plan, target: LockedRun, progress: Progress) -> None:
        if can_have_problems(target.run):
            device = "auto" if plan.cluster else plan.settings.device
            find_problems(target, progress, encoder=plan.encoder, device=device)

    def catch_up(self, target: LockedRun, progress: Progress) -> None:
        store = target.store
        if {PROBLEMS, DISTILLED} <= set(store) and store[DISTILLED].key not in store[PROBLEMS].record.depends_on:
            find_problems(target, progress, encoder=None, device="auto")
