"""Which of two runs came first, and which run a model replaces."""

from collections.abc import Iterable
from datetime import datetime

from secondguess.analysis.base_run import BaseRun


def analysed_at(run: BaseRun) -> float:
    """When its model's outputs were stored, which later additions to the run do not change. Copying a file may."""
    updated = datetime.fromisoformat(run.record.updated).timestamp() + 1
    return min(updated, (run.stage("outputs").folder / "logits.npy").stat().st_mtime)


def predecessor(run: BaseRun, others: Iterable[BaseRun]) -> BaseRun | None:
    """The run of another model on the same rows that came last before it."""
    earlier = [
        other
        for other in others
        if other.record.data.hash == run.record.data.hash
        and other.record.settings.target == run.record.settings.target
        and other.record.model.revision != run.record.model.revision
        and analysed_at(other) < analysed_at(run)
    ]
    return max(earlier, key=analysed_at, default=None)
