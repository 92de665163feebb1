"""How features take part in an analysis. One does so by subclassing `Extension` in its `extension.py`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from secondguess.analysis.locked_run import LockedRun
from secondguess.analysis.plan import Plan
from secondguess.inference.runner import Runner
from secondguess.plugins import discover
from secondguess.progress import Progress
from secondguess.store.stages import StageStore


class Extension:
    """An analysis calls the first four methods in this order."""

    def prepare(self, plan: Plan, store: StageStore, dropped: list[str], progress: Progress) -> dict[str, Any]:
        """Quick work before the first results are shown. It gives the feature's own keys in the manifest.

        `dropped` names the additions of an earlier analysis that have gone stale.
        """
        return {}

    def follow(self, plan: Plan, target: LockedRun, progress: Progress) -> None:
        """Work that a user wants to see before the slow passes."""

    def refresh(self, store: StageStore, find_runner: Callable[[], Runner]) -> bool:
        """Bring the feature's stages up to date with the run's estimators, and say whether it has any."""
        return False

    def finish(self, plan: Plan, target: LockedRun, progress: Progress) -> None:
        """Slow work once the analysis itself is complete."""

    def catch_up(self, target: LockedRun, progress: Progress) -> None:
        """Take in the stages that another feature has just added."""


@cache
def extensions() -> list[Extension]:
    return discover("extension", Extension)
