"""Reading and checking all that an analysis needs, before it writes anything."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess import limits
from secondguess.analysis.encoder_choice import borrowing_note, lender_for
from secondguess.analysis.output_stages import Model, outputs_spec
from secondguess.analysis.plan_files import Files, read_files
from secondguess.analysis.plan_labels import (
    absent_labels,
    ask_if_labels_are_several,
    ask_if_outputs_are_sigmoids,
    plan_matching,
    unchosen_labels,
)
from secondguess.analysis.plan_splits import plan_splits, without_learned_rows
from secondguess.analysis.request import Request
from secondguess.arrays import by_rows
from secondguess.data.columns import Columns
from secondguess.data.dataset import Dataset, hash_frame
from secondguess.data.inferred_labels import infer_mapping
from secondguess.data.label_checks import check_matching, refuse_predictions_as_labels
from secondguess.data.label_sets import outcomes_of
from secondguess.data.labels import Matching, parse_label_map, unused_entries
from secondguess.data.numbering import Numbering
from secondguess.data.sources import HUB_PREFIX, SPLIT_FILE_NAMES, Source, address_of
from secondguess.data.splits import in_use
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import OptionError, UserError
from secondguess.files.records import NewerFormatError
from secondguess.inference.cluster import Cluster
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.metrics.multi_label import best_thresholds
from secondguess.models.info import short_name
from secondguess.models.predictor import Predictor
from secondguess.models.resolve import find_predictor
from secondguess.models.sentences import Sentences
from secondguess.models.tasks import task_of
from secondguess.multi_label import MultiLabel
from secondguess.options import TUNE, Settings
from secondguess.phrasing import listing
from secondguess.progress import Progress
from secondguess.store.manifest import ColumnNames, DataRecord, read_manifest
from secondguess.store.stages import StageSpec, find_stage
from secondguess.store.workspace import Workspace
from secondguess.task import Task, label_classes


@dataclass(frozen=True, kw_only=True)
class Plan:
    folder: Path
    settings: Settings
    model: Model
    lender: Sentences | None
    cluster: Cluster | None = None
    outputs: StageSpec
    task: Task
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

    @property
    def classes(self) -> list[str]:
        return self.task.classes

    @property
    def passes_reference(self) -> bool:
        """Whether the model reads the training rows too, which is only for the sake of its own embeddings."""
        return (
            self.reference is not None
            and isinstance(self.model, Predictor)
            and "embeddings" not in self.model.info.lacks
        )

    def runner(self, progress: Progress) -> Runner:
        assert isinstance(self.model, Predictor), "imported outputs need no passes"
        return Runner(self.model, self.settings, progress, self.lender)


def make_plan(request: Request, workspace: Workspace, progress: Progress, cluster: Cluster | None = None) -> Plan:
    """The cheap checks come first, so that a mistake is reported before a model is downloaded."""
    if request.name is not None:
        workspace.folder(request.name)
    settings, label_map = request.settings, parse_label_map(request.label_map)
    if settings.positive in label_map:  # It may be a label as the file spells it.
        settings = replace(settings, positive=label_map[str(settings.positive)])
    if settings.thresholds == TUNE and settings.precision == "auto":  # Nothing yet says which calls are close.
        settings = replace(settings, precision="fp32")
    # With a cluster, the device that was asked for is that of its workers.
    here = replace(settings, device="auto") if cluster and settings.device != "cpu" else settings
    find = partial(
        find_predictor, request.model, here, progress, tokenizer=request.tokenizer, revision=request.revision
    )

    def as_label_sets(model: Predictor) -> Files:
        return read_files(request, [*(model.info.outputs or model.info.classes or model.classes), *label_map])

    try:
        files = read_files(request)
    except UserError as error:
        # Labels that make no sense as one to a row may be a multi-label model's.
        if "label" not in error.message.options or not (model := _if_multi_label(find, settings)):
            raise
        files = as_label_sets(model)
    else:
        model = find()
        files = as_label_sets(model) if model.info.multi_label else files
    if unchosen := unchosen_labels([files[0], *files[1].values()], model.info, label_map):
        request = replace(
            request, reading=replace(request.reading, out_of_scope=(*request.reading.out_of_scope, *unchosen))
        )
        files = as_label_sets(model)
    model.require_fit(has_pairs=files[0].pairs is not None, on_cluster=cluster is not None)
    model.get_to_know(files[0].texts)
    lender = lender_for(model, request.encoder, files[0].rows["text"], here.device, progress)
    return replace(plan_for(request, settings, workspace, model, *files, lender), cluster=cluster)


def _if_multi_label(find: Callable[[], Predictor], settings: Settings) -> Predictor | None:
    try:
        return model if (model := find()).info.multi_label else None
    except UserError:
        if settings.multi_label:
            raise
        return None


def plan_for(
    request: Request,
    settings: Settings,
    workspace: Workspace,
    model: Model,
    dataset: Dataset,
    others: dict[str, Dataset],
    lender: Sentences | None = None,
) -> Plan:
    """`others` are the reference file and the features' files, by the name of their option."""
    source, label_map = model.info, parse_label_map(request.label_map)
    known, files = source.label_map(label_map), {"data": dataset} | others
    is_undeclared = not (source.declares_problem_type or source.target or source.multi_label or request.softmax)
    if request.softmax and source.multi_label:
        raise OptionError("softmax", "is for a head that picks one label, and this one is multi-label.")

    def labelled(classes: list[str]) -> tuple[dict[str, Dataset], Matching, bool]:
        classes = label_classes(classes)
        if is_undeclared:
            ask_if_labels_are_several(dataset, classes, known)
        usable = {name: with_usable_labels(file, classes, known) for name, file in files.items()}
        return usable, *plan_matching(list(usable.values()), classes, known)

    if source.classes is not None:
        labelled(source.classes)
        task_of(source.classes, settings, multi_label=source.multi_label)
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

    cached = find_stage(folder, outputs := outputs_spec("outputs", model, settings, dataset, lender))
    classes = cached.info["classes"] if cached else source.classes or model.classes
    _require_few_enough_logits(dataset, len(classes), settings.mc_passes if isinstance(model, Predictor) else 0)
    usable, matching, is_provisional = labelled(classes)
    dataset, reference, mapping = usable.pop("data"), usable.pop("reference", None), matching.mapping
    task = task_of(classes, settings, multi_label=source.multi_label)
    if settings.thresholds == TUNE and dataset.columns.label is None:
        raise OptionError("thresholds", f"can be tuned only on labels, and {dataset.name} has none.")
    # In a file that counts from 1, a positive class of 1 could mean either class.
    if mapping.get(str(settings.positive), task.positive) != task.positive:
        raise OptionError("positive", f"{settings.positive} is ambiguous. Give it one of {listing(classes)}.")
    labels = outcomes_of(dataset.rows["file_label"], mapping, task)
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
        *absent_labels(dataset, mapping, classes),
        *borrowing_note(lender),
        *unused_entries(label_map, mapping),
        *(reference.warnings if reference else []),
    ]
    command = request.command(model_name=source.name, run_name=name)
    return Plan(
        folder=folder,
        settings=settings,
        model=model,
        outputs=outputs,
        task=task,
        lender=lender,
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


def checked_against(plan: Plan, logits: np.ndarray) -> Plan:
    """The plan once the first pass has borne out, or settled, how the labels and the splits are read."""
    if plan.head_is_undeclared:
        ask_if_outputs_are_sigmoids(logits, plan.classes)
    if plan.dataset.columns.label is None:
        return plan
    if isinstance(plan.task, MultiLabel):
        plan = _with_sets_checked(plan, plan.task, logits)
    task, predictions = plan.task, by_rows(plan.task.predict, logits)
    plan = _with_inferred_mapping(plan, predictions) if plan.is_provisional else plan
    labels = plan.rows["label"].to_numpy()
    if plan.label_is_guessed and not task.multi_label:
        tops = by_rows(lambda piece: task.probabilities(piece).max(axis=1), logits)
        refuse_predictions_as_labels(plan.dataset, labels, predictions, tops)
    matching, answered = Matching(plan.mapping, plan.numbering), ~task.unanswered(predictions)
    warnings = (
        []
        if task.multi_label
        else check_matching(matching, labels[answered], predictions[answered], task.label_classes)
    )
    if moved := without_learned_rows(plan.dataset, plan.rows, task.errors(predictions, labels), plan.settings.seed):
        plan, warnings = replace(plan, rows=moved.rows), warnings + moved.warnings
    return replace(plan, warnings=plan.warnings + warnings)


def _require_few_enough_logits(dataset: Dataset, classes: int, passes: int) -> None:
    logits, advice = len(dataset.rows) * classes, "Pass fewer {mc_passes}, or {mc_passes:0}."
    limits.require_at_most(logits, limits.MAX_LOGITS, dataset.name, "rows times classes")
    limits.require_at_most(logits * passes, limits.MAX_SAMPLED_LOGITS, "MC dropout", "logits to keep", advice)


def _with_sets_checked(plan: Plan, task: MultiLabel, logits: np.ndarray) -> Plan:
    """The rows with one label show whether numbers were read rightly. The calibration rows tune any thresholds."""
    members, warnings = task.members(plan.rows["label"]), list[Message]()
    if plan.numbering is not None:
        single, matching = members.sum(axis=1) == 1, Matching(plan.mapping, plan.numbering)
        warnings = check_matching(matching, members[single].argmax(axis=1), logits[single].argmax(axis=1), task.classes)
    if plan.settings.thresholds == TUNE:
        known = in_use(plan.rows, "calibration")
        task = replace(task, thresholds=tuple(best_thresholds(task.probabilities(logits[known]), members[known])))
        tuned = dict(zip(task.classes, task.thresholds, strict=True))
        plan = replace(plan, task=task, settings=replace(plan.settings, thresholds=tuned))
    return replace(plan, warnings=plan.warnings + warnings)


def _with_inferred_mapping(plan: Plan, predictions: np.ndarray) -> Plan:
    rows, known = plan.rows, in_use(plan.rows, "calibration")
    found = infer_mapping(plan.mapping, rows["file_label"][known], predictions[known], plan.classes)
    named = {label: found.classes[position] for label, position in found.mapping.items()}
    return replace(
        plan,
        task=replace(plan.task, classes=found.classes),
        rows=rows.assign(label=rows["file_label"].map(found.mapping).astype(np.int64)),
        mapping=found.mapping,
        data_record=plan.data_record.model_copy(update={"label_mapping": named}),
        warnings=found.warnings + plan.warnings,
        is_provisional=False,
    )


def hash_dataset(dataset: Dataset) -> str:
    return hash_frame(pd.concat([dataset.rows, dataset.other.add_prefix("other.")], axis=1))


def _default_name(model: str | None, data: Source) -> str:
    stem = "dataframe"
    if isinstance(data, str | Path):
        path = Path(address_of(data).removeprefix(HUB_PREFIX))
        stem = f"{path.parent.name}-{path.stem}" if path.stem.lower() in SPLIT_FILE_NAMES else path.stem
    if model is None:
        model, stem = "", "imported" if stem == "dataframe" else stem
    parts = (
        re.sub(r"\W+", "-", part).encode()[:24].decode(errors="ignore").strip("-") for part in (stem, short_name(model))
    )
    return "-".join(filter(None, parts)).lower() or "run"


def _refuse_to_overwrite_newer(folder: Path) -> None:
    try:
        read_manifest(folder)
    except NewerFormatError:
        raise
    except UserError:
        pass  # A missing or damaged manifest is what the analysis will write.
