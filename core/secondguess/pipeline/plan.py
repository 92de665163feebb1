"""Reading and checking all that an analysis needs, before it writes anything."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.arrays import softmax
from secondguess.data.columns import NO_LABEL
from secondguess.data.dataset import Dataset, hash_frame, join_splits, read_dataset, require_same_task
from secondguess.data.demo import DEMO_DATA_NAME
from secondguess.data.inferred_labels import infer_mapping
from secondguess.data.label_checks import check_matching, refuse_predictions_as_labels
from secondguess.data.labels import NO_CLASS, Matching, parse_label_map, unused_entries
from secondguess.data.numbering import Numbering
from secondguess.data.options import FORM_OPTIONS, HUB_PREFIX, ReadOptions, Source, address_of
from secondguess.data.splits import in_use
from secondguess.data.targets import read_for_target
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import UserError
from secondguess.model.source import find_model
from secondguess.phrasing import listing
from secondguess.pipeline.cluster import Cluster
from secondguess.pipeline.explaining import ExplainOptions
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.plan_labels import ask_if_labels_are_several, ask_if_outputs_are_sigmoids, plan_matching
from secondguess.pipeline.plan_splits import plan_splits, without_learned_rows
from secondguess.pipeline.request import Request
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.lineup import SPLIT_FILE_NAMES
from secondguess.runs.manifest import NewerFormatError, Part, read_manifest
from secondguess.runs.stages import StageSpec, find_stage
from secondguess.runs.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Plan:
    folder: Path
    settings: Settings
    model: ModelWork
    outputs: StageSpec
    classes: list[str]
    dataset: Dataset
    rows: pd.DataFrame
    mapping: dict[str, int]
    reference: Dataset | None
    shift: Dataset | None
    data_record: dict[str, Any]
    command: list[str] | None
    warnings: list[str]
    explain: ExplainOptions | None
    numbering: Numbering | None
    label_is_guessed: bool
    head_is_undeclared: bool
    is_provisional: bool
    """Whether the model's predictions have yet to show which label is which class."""
    lacks: tuple[Part, ...] = ()


def make_plan(request: Request, workspace: Workspace, progress: Progress, cluster: Cluster | None = None) -> Plan:
    """The cheap checks come first, so that a mistake is reported before a model is downloaded."""
    if request.name is not None:
        workspace.folder(request.name)
    parse_label_map(request.label_map)
    ExplainOptions(request.explain)
    dataset = _read_data(request)
    reference, shift = (_read_beside(dataset, file, request) for file in (request.reference, request.shift))
    if shift and dataset.columns.label is None:
        raise UserError(f"--shift compares accuracy and calibration, so {dataset.name} needs labels.")
    # --positive may be a label as the file spells it.
    positive = request.settings.positive
    settings = replace(
        request.settings, positive=positive and parse_label_map(request.label_map).get(positive, positive)
    )
    source = find_model(request.model, tokenizer=request.tokenizer, revision=request.revision, target=settings.target)
    return plan_for(request, workspace, ModelWork(source, settings, progress, cluster), dataset, reference, shift)


def plan_for(
    request: Request,
    workspace: Workspace,
    model: ModelWork,
    dataset: Dataset,
    reference: Dataset | None = None,
    shift: Dataset | None = None,
) -> Plan:
    settings, source, label_map = model.settings, model.source, parse_label_map(request.label_map)
    explain = ExplainOptions(request.explain) if request.explain else None
    known, files = source.label_map(label_map), (dataset, reference, shift)
    is_undeclared = not (source.declares_problem_type or source.target or request.softmax or request.model is None)

    def labelled(classes: list[str]) -> tuple[list[Dataset | None], Matching, bool]:
        if is_undeclared:
            ask_if_labels_are_several(dataset, classes, known)
        usable = [file and with_usable_labels(file, classes, known) for file in files]
        return usable, *plan_matching(list(filter(None, usable)), classes, known)

    if source.classes is not None:
        labelled(source.classes)
        settings.rule(source.classes)
    if settings.device != "auto":
        _ = model.numeric_backend

    # A DataFrame has no path, so only its content tells it from another.
    origin = _hash(dataset) if isinstance(request.data, pd.DataFrame) else address_of(request.data)
    name = request.name or workspace.free_name(
        _default_name(None if request.model is None else source.name, request.data),
        revision=source.revision,
        data=origin,
    )
    folder = workspace.folder(name)
    _refuse_to_overwrite_newer(folder)

    cached = find_stage(folder, model.outputs_spec("outputs", dataset))
    classes = cached.info["classes"] if cached else source.classes or model.classes
    (usable, reference, shift), matching, is_provisional = labelled(classes)
    dataset, mapping = usable or dataset, matching.mapping
    # In a file that counts from 1, --positive 1 could mean either class.
    if mapping.get(str(settings.positive), positive := settings.rule(classes).positive) != positive:
        raise UserError(f"--positive {settings.positive} is ambiguous. Give it one of {listing(classes)}.")
    labels = dataset.rows["file_label"].map(mapping).fillna(NO_CLASS).to_numpy(dtype=np.int64)
    splits = plan_splits(dataset, reference, source, folder, settings.seed)

    data_record = {
        "name": dataset.name,
        "source": origin,
        "hash": _hash(dataset),
        "columns": dataset.columns._asdict(),
        "label_mapping": {label: classes[position] for label, position in mapping.items()},
        "splits": splits.origin,
        "reference": reference and reference.name,
        "reading": {name: getattr(request.reading, name) for name in (*FORM_OPTIONS, "ignore_label")},
        "other_sources": [
            address_of(file)
            for file in (request.calibration, request.dev, request.reference, request.shift)
            if isinstance(file, str | Path)
        ],
    }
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
        outputs=model.outputs_spec("outputs", dataset),
        classes=classes,
        dataset=dataset,
        rows=splits.rows.assign(label=labels),
        mapping=mapping,
        reference=reference,
        shift=shift,
        data_record=data_record,
        command=command,
        warnings=warnings,
        explain=explain,
        numbering=matching.numbering,
        is_provisional=is_provisional,
        label_is_guessed=request.reading.label is None and request.model is not None,
        head_is_undeclared=is_undeclared,
    )


def checked_against(plan: Plan, logits: np.ndarray, predictions: np.ndarray) -> Plan:
    """The plan once the first pass has borne out, or settled, how the labels and the splits are read."""
    if plan.head_is_undeclared:
        ask_if_outputs_are_sigmoids(logits, plan.classes)
    if plan.dataset.columns.label is None:
        return plan
    plan = _with_inferred_mapping(plan, predictions) if plan.is_provisional else plan
    labels = plan.rows["label"].to_numpy()
    if plan.label_is_guessed:
        refuse_predictions_as_labels(plan.dataset, labels, predictions, softmax(logits).max(axis=1))
    warnings = check_matching(Matching(plan.mapping, plan.numbering), labels, predictions, plan.classes)
    if moved := without_learned_rows(plan.dataset, plan.rows, labels != predictions, plan.settings.seed):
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
        data_record=plan.data_record | {"label_mapping": named},
        warnings=found.warnings + plan.warnings,
        is_provisional=False,
    )


def _hash(dataset: Dataset) -> str:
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
    options = _options_beside(dataset, request)
    if request.demo is not None:
        dataset = replace(dataset, name=DEMO_DATA_NAME)
    if request.calibration is not None:
        files = {"calibration": request.calibration, "dev": request.dev}
        dataset = join_splits(dataset, {split: read(f, options) for split, f in files.items() if f is not None})
    elif request.dev is not None:
        raise UserError("--dev needs --calibration too: with separate files, DATA is the test split.")
    return dataset


def _options_beside(dataset: Dataset, request: Request) -> ReadOptions:
    """For the other files. A multi-label file has a column for each output, so none is guessed there."""
    target, label = request.settings.target, request.reading.label
    label = label if target is None else dataset.columns.label or target
    return replace(request.reading, label=None if label == NO_LABEL else label)


def _read_beside(dataset: Dataset, file: Source | None, request: Request) -> Dataset | None:
    if file is None:
        return None
    options = replace(_options_beside(dataset, request), group=None)
    other = read_dataset(file, options, obey_split_column=False, target=request.settings.target)
    require_same_task(dataset, other)
    return other


def _default_name(model: str | None, data: Source) -> str:
    stem = "dataframe"
    if not isinstance(data, pd.DataFrame):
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
