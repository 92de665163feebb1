"""What saliency does in an analysis: it removes outdated maps, and carries out `analyze --explain`."""

from dataclasses import asdict
from typing import Any

from secondguess.analysis.extensions import Extension
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.plan import Plan
from secondguess.messages import Message
from secondguess.progress import Progress
from secondguess.saliency.explaining import explain_run
from secondguess.saliency.options import ExplainOptions
from secondguess.saliency.stored import STAGE, UNFINISHED, maps_of
from secondguess.store.stages import StageStore


class Explaining(Extension):
    def prepare(self, plan: Plan, store: StageStore, dropped: list[str], progress: Progress) -> dict[str, Any]:
        rows = plan.feature_options.get("explain")
        if STAGE in dropped and not rows:
            progress.say(
                Message("Dropped the saliency figures, made for other outputs or splits.", "{explain} renews them.")
            )
        return {UNFINISHED: asdict(ExplainOptions(rows)) if rows else None}

    def finish(self, plan: Plan, target: LockedRun, progress: Progress) -> None:
        maps_of(target.run).prune()
        if rows := plan.feature_options.get("explain"):
            explain_run(target, ExplainOptions(rows), progress)
            target.prune()
