"""Reading and checking all that an analysis needs, before it writes anything."""

import re
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.output_stages import Model, outputs_spec
from secondguess.analysis.plan_labels import ask_if_labels_are_several, ask_if_outputs_are_sigmoids, plan_matching
from secondguess.analysis.plan_splits import plan_splits, without_learned_rows
from secondguess.analysis.request import Request
from secondguess.data.columns import NO_LABEL, Columns
from secondguess.data.dataset import Dataset, hash_frame, join_splits, read_dataset, require_same_task
from secondguess.data.inferred_labels import infer_mapping
from secondguess.data.label_checks import check_matching, refuse_predictions_as_labels
from secondguess.data.labels import Matching, parse_label_map, unused_entries
from secondguess.data.numbering import Numbering
from secondguess.data.sources import HUB_PREFIX, SPLIT_FILE_NAMES, Source, address_of
from secondguess.data.splits import in_use
from secondguess.data.targets import read_for_target
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import OptionError, UserError
from secondguess.files.records import NewerFormatError
from secondguess.inference.cluster import Cluster
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.models.predictor import Predictor, task_of
from secondguess.models.resolve import find_predictor
from secondguess.options import ReadOptions, Settings
from secondguess.phrasing import listing
from secondguess.progress import Progress
from secondguess.store.manifest import ColumnNames, DataRecord, read_manifest
from secondguess.store.stages import StageSpec, find_stage
from secondguess.store.workspace import Workspace
from secondguess.task import NO_CLASS, Task


@dataclass(frozen=True, kw_only=True)
class Plan:
    folder: Path
    settings: Settings
    model: Model
    cluster: Cluster | None = None
    outputs: StageSpec
    classes: list[str]
    dataset: Dataset
    rows: pd.DataFrame
    mapping: dict[str, int]
    reference: Dataset | None
    encoder: str | None
    """As the user named it."""
    feature_options: dict[str, Any]
    feature_files: dict[str, Dataset]
    data_record: DataRecord
    command: list[str] | None
    warnings: list[Message]
    numbering: Numbering | None
    label_is_guessed: bool
    head_is_undeclared: bool
    is_provisional: bool
    """Whether the model's predictions have yet to show which label is which class."""
    has_texts: bool = True

    def runner(self, progress: Progress) -> Runner:
        assert isinstance(self.model, Predictor), "imported outputs need no passes"
        return Runner(self.model, self.settings, progress)


def make_plan(request: Request, workspace: Workspace, progress: Progress, cluster: Cluster | None = None) -> Plan:
    """The cheap checks come first, so that a mistake is reported before a model is downloaded."""
    if request.name is not None:
        workspace.folder(request.name)
    parse_label_map(request.label_map)
    dataset = _read_data(request)
    files = {name: file for name, file in request.other_files.items() if name not in ("calibration", "dev")}
    others = {name: _read_like(dataset, file, request) for name, file in files.items()}
    if request.feature_files and dataset.columns.label is None:
        option = next(iter(request.feature_files))
        raise OptionError(option, f"compares accuracy and calibration, so {dataset.name} needs labels.")
    settings, label_map = request.settings, parse_label_map(request.label_map)
    if settings.positive in label_map:  # It may be a label as the file spells it.
        settings = replace(settings, positive=label_map[str(settings.positive)])
    # With a cluster, the device that was asked for is that of its workers.
    here = replace(settings, device="auto") if cluster and settings.device != "cpu" else settings
    model = find_predictor(request.model, here, progress, tokenizer=request.tokenizer, revision=request.revision)
    return replace(plan_for(request, settings, workspace, model, dataset, others), cluster=cluster)


def plan_for(
    request: Request,
    settings: Settings,
    workspace: Workspace,
    model: Model,
    dataset: Dataset,
    others: dict[str, Dataset],
) -> Plan:
    """`others` are the reference file and the features' files, by the name of their option."""
    source, label_map = model.info, parse_label_map(request.label_map)
    known, files = source.label_map(label_map), {"data": dataset} | others
    is_undeclared = not (source.declares_problem_type or source.target or request.softmax)

    def labelled(classes: list[str]) -> tuple[dict[str, Dataset], Matching, bool]:
        if is_undeclared:
            ask_if_labels_are_several(dataset, classes, known)
        usable = {name: with_usable_labels(file, classes, known) for name, file in files.items()}
        return usable, *plan_matching(list(usable.values()), classes, known)

    if source.classes is not None:
        labelled(source.classes)
        task_of(source.classes, settings)
    if settings.device != "auto":
        _ = model.backend  # A device that is not there is reported now.

    # A DataFrame has no path, so only its content tells it from another.
    origin = address_of(request.data) if isinstance(request.data, str | Path) else hash_dataset(dataset)
    name = request.name or workspace.free_name(
        _default_name(None if request.model is None else source.name, request.data),
        revision=source.revision,
        data=origin,
    )
    folder = workspace.folder(name)
    _refuse_to_overwrite_newer(folder)

    cached = find_stage(folder, outputs_spec("outputs", model, settings, dataset))
    classes = cached.info["classes"] if cached else source.classes or model.classes
    usable, matching, is_provisional = labelled(classes)
    dataset, reference, mapping = usable.pop("data"), usable.pop("reference", None), matching.mapping
    # In a file that counts from 1, a positive class of 1 could mean either class.
    if mapping.get(str(settings.positive), positive := task_of(classes, settings).positive) != positive:
        raise OptionError("positive", f"{settings.positive} is ambiguous. Give it one of {listing(classes)}.")
    labels = dataset.rows["file_label"].map(mapping).fillna(NO_CLASS).to_numpy(dtype=np.int64)
    splits = plan_splits(dataset, reference, source, folder, settings.seed)

    data_record = DataRecord(
        name=dataset.name,
        source=origin,
        hash=hash_dataset(dataset),
        columns=ColumnNames(**dataset.columns._asdict()),
        label_mapping={label: classes[position] for label, position in mapping.items()},
        splits=splits.origin,
        reference=reference.name if reference else None,
        reference_source=address_of(request.reference) if isinstance(request.reference, str | Path) else None,
        reading={name: value for name, value in asdict(request.reading).items() if name not in Columns._fields},
        other_sources=[address_of(file) for file in request.other_files.values() if isinstance(file, str | Path)],
    )
    warnings = [
        *dataset.warnings,
        *splits.warnings,
        *unused_entries(label_map, mapping),
        *(reference.warnings if reference else []),
    ]
    command = request.command(model_name=source.name, run_name=name)
    return Plan(
        folder=folder,
        settings=settings,
        model=model,
        outputs=outputs_spec("outputs", model, settings, dataset),
        classes=classes,
        dataset=dataset,
        rows=splits.rows.assign(label=labels),
        mapping=mapping,
        reference=reference,
        encoder=request.encoder,
        feature_options=request.feature_options,
        feature_files=usable,
        data_record=data_record,
        command=command,
        warnings=warnings,
        numbering=matching.numbering,
        is_provisional=is_provisional,
        label_is_guessed=request.reading.label is None and request.model is not None,
        head_is_undeclared=is_undeclared,
    )


def checked_against(plan: Plan, logits: np.ndarray, task: Task) -> Plan:
    """The plan once the first pass has borne out, or settled, how the labels and the splits are read."""
    if plan.head_is_undeclared:
        ask_if_outputs_are_sigmoids(logits, plan.classes)
    if plan.dataset.columns.label is None:
        return plan
    predictions = task.predict(logits)
    plan = _with_inferred_mapping(plan, predictions) if plan.is_provisional else plan
    labels = plan.rows["label"].to_numpy()
    if plan.label_is_guessed:
        refuse_predictions_as_labels(plan.dataset, labels, predictions, task.probabilities(logits).max(axis=1))
    warnings = check_matching(Matching(plan.mapping, plan.numbering), labels, predictions, plan.classes)
    if moved := without_learned_rows(plan.dataset, plan.rows, task.errors(predictions, labels), plan.settings.seed):
        plan, warnings = replace(plan, rows=moved.rows), warnings + moved.warnings
    return replace(plan, warnings=plan.warnings + warnings)


def _with_inferred_mapping(plan: Plan, predictions: np.ndarray) -> Plan:
    rows, known = plan.rows, in_use(plan.rows, "calibration")
    found = infer_mapping(plan.mapping, rows["file_label"][known], predictions[known], plan.classes)
    named = {label: found.classes[position] for label, position in found.mapping.items()}
    return replace(
        plan,
        classes=found.classes,
        rows=rows.assign(label=rows["file_label"].map(found.mapping).astype(np.int64)),
        mapping=found.mapping,
        data_record=plan.data_record.model_copy(update={"label_mapping": named}),
        warnings=found.warnings + plan.warnings,
        is_provisional=False,
    )


def hash_dataset(dataset: Dataset) -> str:
    return hash_frame(pd.concat([dataset.rows, dataset.other.add_prefix("other.")], axis=1))


def _read_data(request: Request) -> Dataset:
    # Separate files say which split a row is in, whatever its own column says.
    read = partial(read_dataset, obey_split_column=False, target=request.settings.target)
    dataset = read_for_target(
        request.data,
        request.reading,
        request.settings.target,
        obey_split_column=request.calibration is None,
        needs_labels=request.calibration is not None,
    )
    options = _options_for_others(dataset, request)
    if request.data_name:
        dataset = replace(dataset, name=request.data_name)
    if request.calibration is not None:
        files = {"calibration": request.calibration, "dev": request.dev}
        dataset = join_splits(
            {"test": dataset} | {split: read(f, options) for split, f in files.items() if f is not None}
        )
    elif request.dev is not None:
        raise OptionError(
            "dev",
            "needs a file of calibration rows too.",
            "Pass {calibration}: with separate files, DATA is the test split.",
        )
    return dataset


def _options_for_others(dataset: Dataset, request: Request) -> ReadOptions:
    """For the other files. A multi-label file has a column for each output, so none is guessed there."""
    target, label = request.settings.target, request.reading.label
    label = label if target is None else dataset.columns.label or target
    return replace(request.reading, label=None if label == NO_LABEL else label)


def _read_like(dataset: Dataset, file: Source, request: Request) -> Dataset:
    options = replace(_options_for_others(dataset, request), group=None)
    other = read_dataset(file, options, obey_split_column=False, target=request.settings.target)
    require_same_task(dataset, other)
    return replace(other, warnings=[warning for warning in other.warnings if warning.code != "unused_option"])


def _default_name(model: str | None, data: Source) -> str:
    stem = "dataframe"
    if isinstance(data, str | Path):
        path = Path(address_of(data).removeprefix(HUB_PREFIX))
        stem = f"{path.parent.name}-{path.stem}" if path.stem.lower() in SPLIT_FILE_NAMES else path.stem
    if model is None:
        model, stem = "", "imported" if stem == "dataframe" else stem
    parts = (
        re.sub(r"\W+", "-", part).encode()[:24].decode(errors="ignore").strip("-") for part in (stem, Path(model).name)
    )
    return "-".join(filter(None, parts)).lower() or "run"


def _refuse_to_overwrite_newer(folder: Path) -> None:
    try:
        read_manifest(folder)
    except NewerFormatError:
        raise
    except UserError:
        pass  # A missing or damaged manifest is what the analysis will write.
