"""What saliency does in an analysis: it removes outdated maps, and adds a model's own and those asked for."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from secondguess.analysis.extensions import Extension
from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.plan import Plan
from secondguess.declaring import flags_of
from secondguess.messages import Message
from secondguess.progress import Progress
from secondguess.saliency.distilling import Distilling
from secondguess.saliency.explaining import explain_run
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.options import ExplainOptions
from secondguess.saliency.stored import STAGE, UNFINISHED, is_variant, maps_of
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
        if is_variant(target.run) and (own := Distilling(target, progress, pd.Index([]), 0, 0)).is_due:
            own.carry_out(["explain", *flags_of({"rows": 0, "methods": Distilled.key})])
        if rows := plan.feature_options.get("explain"):
            explain_run(target, ExplainOptions(rows), progress)
            target.prune()
