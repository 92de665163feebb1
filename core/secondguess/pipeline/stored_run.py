"""Bringing a stored run and its model together again, to add to the run."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.model.hub import is_commit
from secondguess.model.source import ModelSource, find_model, own_revision
from secondguess.model.tokenizer_source import TokenizerPlace
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.settings import settings_of
from secondguess.progress import Progress
from secondguess.runs.activity import reporting_activity
from secondguess.runs.manifest import write_manifest
from secondguess.runs.run import Run
from secondguess.runs.stages import prune_stages
from secondguess.runs.workspace import locked

GIVE_MODEL = "Give it with --model or --tokenizer (in Python, model= and tokenizer=), or analyse the new one."


class MissingModelError(UserError):
    """The run's model is not where it was, or has changed. `cause` says so without a fix."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} {GIVE_MODEL}")
        self.cause = cause


class OpenRun:
    """A run whose lock is held. Its model is looked for only when it is needed."""

    def __init__(self, run: Run, find_work: Callable[[], ModelWork]) -> None:
        self.run, self.store, self._find_work = run, run.store(), find_work

    @cached_property
    def model(self) -> ModelWork:
        return self._find_work()

    def publish(self, **changes: Any) -> None:
        """Show the stages so far, with these changes to the manifest."""
        write_manifest(self.run.folder, self.run.manifest | changes | {"stages": self.store.records()})
        self.run = Run(self.run.folder)

    def prune(self) -> None:
        prune_stages(self.run.folder, self.store.values())


@contextmanager
def opened(
    run: Run, source: ModelSource | None, progress: Progress, *, device: str, trust_remote_code: bool
) -> Iterator[OpenRun]:
    with locked(run.folder), reporting_activity(run.folder, progress.current):
        current = Run(run.folder)
        if any(current.stage(name).key != run.stage(name).key for name in ("rows", "outputs")):
            raise UserError(f"The run '{run.name}' was analysed anew after you opened it. Open it again.")
        options: dict[str, Any] = {"device": device, "trust_remote_code": trust_remote_code}
        target = OpenRun(current, lambda: model_work(current, source or model_of(current), progress, **options))
        yield target
        target.prune()


def model_work(run: Run, source: ModelSource, progress: Progress, *, device: str, trust_remote_code: bool) -> ModelWork:
    trusted = trust_in(
        source, f"the run '{run.name}'", run.manifest["settings"]["trust_remote_code"], trust_remote_code
    )
    return ModelWork(source, settings_of(run, device=device, trust_remote_code=trusted), progress)


def trust_in(source: ModelSource, owner: str, ran_its_code: bool, trust_remote_code: bool) -> bool:
    # Without its code, transformers may quietly build another model from the same weights.
    if ran_its_code and source.has_own_code and not trust_remote_code:
        raise UserError(
            f"T{owner[1:]} was made with Python code that comes with its model. If you trust that code, "
            "pass --trust-remote-code."
        )
    return ran_its_code and trust_remote_code


def model_of(run: Run, model: Any = None, tokenizer: Any = None) -> ModelSource:
    run.require("model", "This")
    in_memory = run.manifest.get("command") is None
    return recorded_model(run.manifest["model"], run.folder, f"the run '{run.name}'", in_memory, model, tokenizer)


def recorded_model(
    record: dict[str, Any], folder: Path, owner: str, in_memory: bool, model: Any, tokenizer: Any
) -> ModelSource:
    """The very model of a run or a gate: the one given, or else the one in its folder or where it was."""
    name, revision, inside = record["name"], record["revision"], folder / "model"
    places = [inside] * inside.is_dir() + [Path(moved) for moved in [record.get("moved_to")] if moved]
    # A model that was built in memory goes by its class, which is nothing to ask a hub for.
    places += [name] * (not re.fullmatch(r"\w+ForSequenceClassification", name))
    cause = f"The model of {owner}, {name}, is not at hand."
    # A separate tokenizer is looked for where it was, and then with the model, which it may have moved with.
    kept = TokenizerPlace(**record["tokenizer"]) if record.get("tokenizer") else None
    tokenizers = [kept, None] if kept and tokenizer is None else [tokenizer]
    own = own_revision(revision)
    for place, candidate in product(places if model is None else [model], tokenizers):
        try:
            commit = own if is_commit(own) and place == name else None
            source = find_model(place, tokenizer=candidate, revision=commit, target=record.get("target"))
        except UserError as error:
            if model is not None and candidate is tokenizer:
                raise
            if tokenizer is not None:
                cause = str(error)
            continue
        if source.revision != revision and in_memory:
            source = _as_loaded(source, record)
        if source.revision == revision:
            return source
        cause = f"{source.name} is not the model that {owner} was made with."
        if own_revision(source.revision) == own:
            cause = f"The tokenizer that {owner} was made with{f', {kept.name},' if kept else ''} is not at hand."
    raise MissingModelError(cause)


def _as_loaded(source: ModelSource, record: dict[str, Any]) -> ModelSource:
    """A model that was analysed in memory is known by its weights, so only loading can recognise it."""
    from secondguess.model.loading import identify_loaded, load_model

    revision, weights = record["revision"], record.get("weights")
    upgraded = weights and weights["transformers"] != version("transformers")
    with suppress(UserError):
        loaded = load_model(replace(source, target=None))
        # Saving a model fills in these fields.
        for unset in ((), ("architectures",), ("architectures", "dtype")):
            found = identify_loaded(*loaded, target=source.target, unset=unset)
            if found.revision == revision or (upgraded and weights and found.weights == weights["hash"]):
                return replace(found, revision=revision)
    return source
