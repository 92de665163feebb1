"""What gates do in an analysis: they learn what is familiar, so that any certificate is quick."""

from functools import partial
from typing import Any

from secondguess.analysis.extensions import Extension
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.plan import Plan
from secondguess.analysis.text_stages import TEXT_INPUTS
from secondguess.gates.familiarity import can_have_guard, familiarity_spec, measure_familiarity
from secondguess.progress import Progress
from secondguess.store.stages import StageStore


class Guarding(Extension):
    def prepare(self, plan: Plan, store: StageStore, dropped: list[str], progress: Progress) -> dict[str, Any]:
        if TEXT_INPUTS in store:
            store.adopt(familiarity_spec(store))
        return {}

    def follow(self, plan: Plan, target: LockedRun, progress: Progress) -> None:
        if can_have_guard(target.run):
            target.store.compute(familiarity_spec(target.store), partial(measure_familiarity, target.run))
            target.publish()
