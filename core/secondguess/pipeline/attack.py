"""Adding shifted sets to runs that are already stored."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pandas as pd

from secondguess.data.dataset import Dataset, ReadOptions, Source, read_dataset
from secondguess.data.labels import LabelMap, parse_label_map
from secondguess.errors import UserError
from secondguess.model.source import ModelSource, find_model
from secondguess.phrasing import listing
from secondguess.pipeline import shifted_sets as sets
from secondguess.pipeline.adversary import Adversary, AttackOptions
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.settings import Settings
from secondguess.pipeline.shift_scoring import ShiftScoring
from secondguess.progress import Progress
from secondguess.runs.activity import reporting_activity
from secondguess.runs.manifest import write_manifest
from secondguess.runs.run import Run
from secondguess.runs.stages import StageStore, prune_stages
from secondguess.runs.workspace import locked

KINDS = ("synonyms", *sets.PERTURBATIONS)


@dataclass(frozen=True)
class AttackRequest:
    runs: list[Run]
    """The first is the subject. With others, all are attacked on the same rows and meet one shared set."""
    kinds: Sequence[str]
    options: AttackOptions
    replay: Sequence[Run] = ()
    shift: Source | None = None
    model: Any = None
    tokenizer: Any = None
    device: str = "auto"
    trust_remote_code: bool = False
    columns: ReadOptions = field(default_factory=ReadOptions)
    label_map: LabelMap | None = None


def parse_kinds(kinds: str | Sequence[str]) -> list[str]:
    listed = [kind.strip() for kind in (kinds.split(",") if isinstance(kinds, str) else kinds)]
    if unknown := [kind for kind in listed if kind not in KINDS]:
        raise UserError(f"--kinds takes {', '.join(KINDS)}, not {listing(unknown)}.")
    return listed


def run_attack(request: AttackRequest, progress: Progress) -> Run:
    """All is checked before anything is written, and the cheap sets come first."""
    subject, options = request.runs[0], request.options
    names = [run.folder.resolve() for run in (*request.runs, *request.replay)]
    if len(set(names[: len(request.runs)])) < len(request.runs) or names[0] in names[len(request.runs) :]:
        raise UserError("--with and --replay take other runs than RUN, and each once.")
    if len(request.runs) > 1 and "synonyms" not in request.kinds:
        raise UserError("--with shares adversarial texts, so --kinds must include synonyms.")
    sources = [_model_of(subject, request.model, request.tokenizer), *(_model_of(run) for run in request.runs[1:])]
    samples = sets.sample_test_rows(request.runs, options.rows, options.seed)
    replays = [(other, *sets.replayed(subject, sets.attacked_rows(other), other.name)) for other in request.replay]
    from_file = None if request.shift is None else _read_shift_file(subject, request.shift, request)

    with ExitStack() as stack:
        targets = [
            stack.enter_context(_opened(run, source, request, progress))
            for run, source in zip(request.runs, sources, strict=True)
        ]
        if from_file:
            targets[0].add(sets.add_file(targets[0].store, *from_file, sources[0]))
        for other, rows, warnings in replays:
            key = sets.named_key("replay", other.name)
            title = f"Adversarial texts of {other.name}"
            targets[0].add(sets.add_set(targets[0].store, key, rows, title, warnings=warnings))
        adversary = Adversary(options, request.device, progress)
        for target, ids in zip(targets, samples, strict=True):
            clean = sets.clean_rows(target.run, ids)
            for kind in (kind for kind in request.kinds if kind in sets.PERTURBATIONS):
                rows = sets.perturbed(clean, kind, options.seed)
                target.add(sets.add_set(target.store, kind, rows, sets.PERTURBATIONS[kind][0]))
            if "synonyms" in request.kinds:
                target.add(adversary.attack(target.store, target.model, clean))
            target.model.unload()
        if len(targets) > 1:
            _share(targets)
    return Run(subject.folder)


class _Target:
    """A run that is open for adding sets to."""

    def __init__(self, run: Run, model: ModelWork, progress: Progress) -> None:
        self.run, self.model = run, model
        self.store = StageStore(run.folder, {name: run.stage(name) for name in run.manifest["stages"]})
        self._scoring = ShiftScoring(self.store, model, progress)

    def add(self, key: str) -> None:
        """Measure a set, and show it at once."""
        self._scoring.measure(key)
        write_manifest(self.run.folder, self.run.manifest | {"stages": self.store.records()})
        self.run = Run(self.run.folder)


@contextmanager
def _opened(run: Run, source: ModelSource, request: AttackRequest, progress: Progress) -> Iterator[_Target]:
    with locked(run.folder), reporting_activity(run.folder, progress.current):
        current = Run(run.folder)
        if any(current.stage(name).key != run.stage(name).key for name in ("rows", "outputs")):
            raise UserError(f"The run '{run.name}' was analysed anew after you opened it. Open it again.")
        known = {setting.name for setting in fields(Settings)}
        settings = Settings(**{name: value for name, value in current.manifest["settings"].items() if name in known})
        # A run may come from someone else, whose trust in the model's code is not this user's.
        settings = replace(settings, device=request.device, trust_remote_code=request.trust_remote_code)
        target = _Target(current, ModelWork(source, settings, progress), progress)
        yield target
        prune_stages(run.folder, target.store.values())


def _share(targets: list[_Target]) -> None:
    """The rows are dealt out among the attacks, so that each model meets as many of its own as of any other's."""
    ordered = sorted(targets, key=lambda target: target.run.name)
    dealt = [sets.attacked_rows(target.run).iloc[turn :: len(ordered)] for turn, target in enumerate(ordered)]
    for target in targets:
        rows, _ = sets.replayed(target.run, pd.concat(dealt), "the shared set")
        made_for = [other.run.name for other in ordered]
        target.add(sets.add_set(target.store, "shared", rows, "Shared adversarial texts", made_for=made_for))
        target.model.unload()


def _model_of(run: Run, model: Any = None, tokenizer: Any = None) -> ModelSource:
    """The very model that the run analysed."""
    name, revision = (run.manifest["model"][key] for key in ("name", "revision"))
    fix = "Give it with --model (in Python, model= and tokenizer=), or analyse the new one."
    try:
        on_hub = re.fullmatch(r"[0-9a-f]{40}", revision) is not None
        source = find_model(
            name if model is None else model, tokenizer=tokenizer, revision=revision if on_hub else None
        )
    except UserError as error:
        if model is not None:
            raise
        raise UserError(f"The model of the run '{run.name}', {name}, is not at hand. {fix}") from error
    if source.revision != revision:
        raise UserError(f"{source.name} is not the model that the run '{run.name}' analysed. {fix}")
    return source


def _read_shift_file(run: Run, source: Source, request: AttackRequest) -> tuple[Dataset, pd.DataFrame]:
    """By the names of the run's own columns if the file has them, and else as the user says or by guessing."""
    columns, given = run.manifest["data"]["columns"], request.columns
    defaults = {"text": columns["text"], "pair": columns["pair"] or "none", "label": columns["label"]}
    try:
        named = replace(given, **{role: name for role, name in defaults.items() if getattr(given, role) is None})
        dataset = read_dataset(source, named, obey_split_column=False)
    except UserError:
        dataset = read_dataset(source, given, obey_split_column=False)
    if (dataset.pairs is None) != (columns["pair"] is None):
        raise UserError(f"Only one of {dataset.name} and the run has pairs of texts. Give it the run's columns.")
    label_map = parse_label_map(request.label_map) or run.manifest["data"]["label_mapping"]
    return dataset, sets.from_file(dataset, run.classes, label_map)
