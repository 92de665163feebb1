"""Adding shifted sets to runs that are already stored."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.locked_run import LockedRun, locked_run
from secondguess.analysis.sampling import sample_test_rows
from secondguess.data.dataset import Dataset, read_dataset
from secondguess.data.label_sets import known_labels
from secondguess.data.labels import LabelMap, format_label_map, parse_label_map
from secondguess.data.sources import Source, address_of
from secondguess.data.targets import read_for_target
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.declaring import as_list, flags_of
from secondguess.errors import OptionError, UserError
from secondguess.files.permissions import narrowest, readers_of_source
from secondguess.options import Loading, ReadOptions
from secondguess.phrasing import listing
from secondguess.progress import Progress
from secondguess.shift import sets
from secondguess.shift.adversary import Adversary
from secondguess.shift.options import AttackOptions
from secondguess.shift.scoring import ShiftScoring
from secondguess.store.contents import restrict_run

KINDS = ("synonyms", *sets.PERTURBATIONS)


@dataclass(frozen=True)
class AttackRequest:
    runs: list[BaseRun]
    """The first is the subject. With others, all are attacked on the same rows and meet one shared set."""
    kinds: Sequence[str]
    options: AttackOptions
    replay: Sequence[BaseRun] = ()
    shift: Source | None = None
    loading: Loading = field(default_factory=Loading)
    columns: ReadOptions = field(default_factory=ReadOptions)
    label_map: LabelMap | None = None

    def command(self, run: BaseRun, **options: Any) -> list[str]:
        """The words that repeat a part of it for one of the `runs`."""
        model = self.loading.model
        if run is self.runs[0] and isinstance(model, str | Path) and Path(model).expanduser().is_dir():
            options["model"] = address_of(model)
        return ["attack", *flags_of(options | {"trust_remote_code": self.loading.trust_remote_code or None})]

    def file_command(self) -> list[str]:
        if not isinstance(self.shift, str | Path):
            return []
        label_map = format_label_map(parse_label_map(self.label_map)) or None
        return self.command(self.runs[0], shift=address_of(self.shift), label_map=label_map, **asdict(self.columns))

    def sample_command(self, run: BaseRun, kind: str) -> list[str]:
        """With other runs, the sample is of the rows that all have, and --with needs the synonyms."""
        others = flags_of({"with": [other.name for other in self.runs if other is not run]})
        kinds = f"{kind},synonyms" if others and kind != "synonyms" else kind
        return [*self.command(run, kinds=kinds, **asdict(self.options)), *others]


def parse_kinds(kinds: str | Sequence[str]) -> list[str]:
    if unknown := [kind for kind in as_list(kinds) if kind not in KINDS]:
        raise OptionError("kinds", f"takes {', '.join(KINDS)}, not {listing(unknown)}.")
    return as_list(kinds)


def run_attack(request: AttackRequest, progress: Progress) -> None:
    """All is checked before anything is written, and the cheap sets come first."""
    subject, options = request.runs[0], request.options
    for run in request.runs:
        run.require("labels", "An attack")
    names = [run.folder.resolve() for run in (*request.runs, *request.replay)]
    if len(set(names[: len(request.runs)])) < len(request.runs) or names[0] in names[len(request.runs) :]:
        raise UserError("A run is named twice.", "{with} and {replay} take other runs than RUN, and each once.")
    if len(request.runs) > 1 and "synonyms" not in request.kinds:
        raise UserError("The runs have no adversarial texts to share.", "For {with}, {kinds} must include synonyms.")
    samples = sample_test_rows(request.runs, options.rows, options.seed)
    replays = [(other, *sets.replayed(subject, sets.attacked_rows(other), other.name)) for other in request.replay]
    from_file = None if request.shift is None else _read_shift_file(subject, request.shift, request)

    with ExitStack() as stack:
        # A model that is given is the first run's.
        loadings = [request.loading, *(replace(request.loading, model=None, tokenizer=None) for _ in request.runs[1:])]
        targets = [
            _Target(stack.enter_context(locked_run(run, loading, progress, needs_model=True)))
            for run, loading in zip(request.runs, loadings, strict=True)
        ]
        _restrict(request)
        first = targets[0]
        if from_file:
            with first.store.added_by(request.file_command()):
                first.add(sets.add_file(first.store, *from_file, first.runner.model.info))
        for other, rows, warnings in replays:
            key, title = sets.named_key("replay", other.name), f"Adversarial texts of {other.name}"
            with first.store.added_by(request.command(subject, replay=other.name)):
                first.add(sets.add_set(first.store, key, rows, title, warnings=warnings))
        adversary = Adversary(options, request.loading.device, progress)
        for run, target, ids in zip(request.runs, targets, samples, strict=True):
            clean = sets.clean_rows(target.run, ids)
            for kind in (kind for kind in request.kinds if kind in sets.PERTURBATIONS):
                rows = sets.perturbed(clean, kind, options.seed)
                with target.store.added_by(request.sample_command(run, kind)):
                    target.add(sets.add_set(target.store, kind, rows, sets.PERTURBATIONS[kind][0]))
            if "synonyms" in request.kinds:
                with target.store.added_by(request.sample_command(run, "synonyms")):
                    target.add(adversary.attack(target.store, target.runner, clean))
            target.runner.model.unload()
        if len(targets) > 1:
            _share(targets, request)


def _restrict(request: AttackRequest) -> None:
    """A run becomes no more readable than the texts that it is about to gain."""
    shared = narrowest(run.origin.readers for run in request.runs)
    readers = shared & narrowest(run.origin.readers for run in request.replay)
    if request.shift is not None:
        readers &= readers_of_source(request.shift)
    restrict_run(request.runs[0].folder, readers)
    for run in request.runs[1:]:
        restrict_run(run.folder, shared)


class _Target:
    """A run that is open for adding sets to."""

    def __init__(self, open_run: LockedRun) -> None:
        self._open, self.runner, self.store = open_run, open_run.runner, open_run.store
        self._scoring = ShiftScoring(self.store, self.runner)

    @property
    def run(self) -> BaseRun:
        return self._open.run

    def add(self, key: str) -> None:
        """Measure a set, and show it at once."""
        self._scoring.measure(key)
        self._open.publish()


def _share(targets: list[_Target], request: AttackRequest) -> None:
    """The rows are dealt out among the attacks, so that each model meets as many of its own as of any other's."""
    ordered = sorted(targets, key=lambda target: target.run.name)
    dealt = [sets.attacked_rows(target.run).iloc[turn :: len(ordered)] for turn, target in enumerate(ordered)]
    for run, target in zip(request.runs, targets, strict=True):
        rows, _ = sets.replayed(target.run, pd.concat(dealt), "the shared set")
        made_for = [other.run.name for other in ordered]
        with target.store.added_by(request.sample_command(run, "synonyms")):
            target.add(sets.add_set(target.store, "shared", rows, "Shared adversarial texts", made_for=made_for))
        target.runner.model.unload()


def _read_shift_file(run: BaseRun, source: Source, request: AttackRequest) -> tuple[Dataset, pd.DataFrame]:
    """By the names of the run's own columns if the file has them, and else as the user says or by guessing."""
    columns, given = run.record.data.columns, request.columns
    defaults: dict[str, Any] = {"text": columns.text, "pair": columns.pair or "none", "label": columns.label}
    given = replace(given, **{name: run.record.data.reading.get(name, ()) for name in ("ignore_label", "out_of_scope")})
    target, label_map = run.record.model.target, parse_label_map(request.label_map) or run.record.data.label_mapping
    how: dict[str, Any] = {"obey_split_column": False, "multi_label": known_labels(run.task, label_map)}
    try:
        named = replace(given, **{role: name for role, name in defaults.items() if getattr(given, role) is None})
        dataset = read_dataset(source, named, target=target, **how)
    except UserError:
        dataset = read_for_target(source, given, target, needs_labels=True, **how)
    if (dataset.pairs is None) != (columns.pair is None):
        raise UserError(f"Only one of {dataset.name} and the run has pairs of texts. Give it the run's columns.")
    dataset = with_usable_labels(dataset, run.task.label_classes, label_map)
    return dataset, sets.from_file(dataset, run.task, label_map)
