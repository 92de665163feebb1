"""Bringing a stored run and its model together again, to add to the run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.inference.runner import Runner
from secondguess.models.resolve import find_again
from secondguess.models.sentences import Sentences
from secondguess.options import Loading
from secondguess.progress import Progress
from secondguess.store.activity import reporting_activity
from secondguess.store.manifest import write_manifest
from secondguess.store.stages import prune_stages
from secondguess.store.workspace import locked


class LockedRun:
    """A run whose lock is held. Its model is looked for only when it is needed."""

    def __init__(self, run: BaseRun, find_runner: Callable[[], Runner]) -> None:
        self.run, self.store, self._find_runner = run, run.store(), find_runner

    @cached_property
    def runner(self) -> Runner:
        return self._find_runner()

    def publish(self, **changes: Any) -> None:
        """Show the stages so far, with these changes to the manifest."""
        write_manifest(self.run.folder, self.run.record.model_copy(update=changes | {"stages": self.store.records()}))
        self.run = self.run.reopened()

    def prune(self) -> None:
        prune_stages(self.run.folder, self.store.values())


@contextmanager
def locked_run(run: BaseRun, loading: Loading, progress: Progress, *, needs_model: bool = False) -> Iterator[LockedRun]:
    """A model that is given, or that is certain to be needed, is looked for before anything is written."""
    found = runner_of(run, loading, progress) if needs_model or loading.model is not None else None
    with locked(run.folder), reporting_activity(run.folder, progress.current):
        current = run.reopened()
        if any(current.stage(name).key != run.stage(name).key for name in ("rows", "outputs")):
            raise UserError(f"The run '{run.name}' was analysed anew after you opened it. Open it again.")

        def find_runner() -> Runner:
            runner = (
                replace(found, settings=current.record.settings) if found else runner_of(current, loading, progress)
            )
            runner.model.keep_answers_in(run.folder)
            return runner

        target = LockedRun(current, find_runner)
        yield target
        target.prune()


def runner_of(run: BaseRun, loading: Loading, progress: Progress) -> Runner:
    """The run's own model under the run's own settings. It is not loaded yet."""
    run.require("model", "This")
    record, owner = run.record, f"the run '{run.name}'"
    model = find_again(
        record.model, record.settings, loading, progress, folder=run.folder, owner=owner, in_memory=not record.command
    )
    return Runner(model, record.settings, progress, lender_of(run, loading.device))


def lender_of(run: BaseRun, device: str = "auto") -> Sentences | None:
    return Sentences.of(run.record.model.encoder, device, run.folder)
