"""Reading and checking all that an analysis needs, before it writes anything."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.dataset import Dataset, assign_splits, hash_frame, join_splits, read_dataset, require_same_task
from secondguess.data.demo import DEMO_DATA_NAME
from secondguess.data.labels import match_labels, parse_label_map, unused_entries
from secondguess.data.options import Source
from secondguess.errors import UserError
from secondguess.model.source import ModelSource, find_model
from secondguess.phrasing import count
from secondguess.pipeline.explaining import ExplainOptions
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.request import Request
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.manifest import NewerFormatError, read_manifest
from secondguess.runs.stages import StageSpec, find_stage
from secondguess.runs.workspace import Workspace

SPLIT_FILE_NAMES = ("all", "data", "dev", "eval", "test", "train", "val", "valid", "validation")


@dataclass(frozen=True)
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


def make_plan(request: Request, workspace: Workspace, progress: Progress) -> Plan:
    """The cheap checks come first, so that a mistake is reported before a model is downloaded."""
    settings, explain = request.settings, ExplainOptions(request.explain) if request.explain else None
    if request.name is not None:
        workspace.folder(request.name)
    label_map = parse_label_map(request.label_map)
    dataset = _read_data(request)
    reference, shift = (_read_beside(dataset, file, request) for file in (request.reference, request.shift))
    file_labels = {label for part in (dataset, reference, shift) if part for label in part.rows["file_label"].unique()}

    source = find_model(request.model, tokenizer=request.tokenizer, revision=request.revision)
    if source.classes is not None:
        match_labels(file_labels, source.classes, source.label_map(label_map))
    model = ModelWork(source, settings, progress)
    if settings.device != "auto":
        _ = model.numeric_backend

    data_hash = hash_frame(pd.concat([dataset.rows, dataset.other.add_prefix("other.")], axis=1))
    # A DataFrame has no path, so only its content tells it from another.
    origin = data_hash if isinstance(request.data, pd.DataFrame) else str(Path(request.data).expanduser().resolve())
    name = request.name or workspace.free_name(
        _default_name(source.name, request.data), revision=source.revision, data=origin
    )
    folder = workspace.folder(name)
    _refuse_to_overwrite_newer(folder)

    outputs = model.outputs_spec("outputs", dataset)
    cached = find_stage(folder, outputs)
    classes = cached.info["classes"] if cached else model.classifier.classes
    mapping = match_labels(file_labels, classes, source.label_map(label_map))
    labels = dataset.rows["file_label"].map(mapping).to_numpy(dtype=np.int64)
    rows, split_warnings = assign_splits(dataset, labels, seed=settings.seed)
    if not (rows["split"] == "test").any():
        raise UserError("No row is left for the test split. Give more rows, or a --group with more values.")

    data_record = {
        "name": dataset.name,
        "source": origin,
        "hash": data_hash,
        "columns": dataset.columns._asdict(),
        "label_mapping": {label: classes[position] for label, position in mapping.items()},
        "reference": reference and reference.name,
        "reading": {name: getattr(request.reading, name) for name in ("encoding", "quoting", "header")},
        "other_sources": [
            str(Path(file).expanduser().resolve())
            for file in (request.calibration, request.dev, request.reference, request.shift)
            if isinstance(file, str | Path)
        ],
    }
    warnings = [
        *_training_warnings(source, rows),
        *dataset.warnings,
        *split_warnings,
        *unused_entries(label_map, file_labels),
        *_reference_warnings(dataset, reference),
    ]
    command = request.command(model_name=source.name, run_name=name)
    return Plan(
        folder,
        settings,
        model,
        outputs,
        classes,
        dataset,
        rows,
        mapping,
        reference,
        shift,
        data_record,
        command,
        warnings,
        explain,
    )


def _read_data(request: Request) -> Dataset:
    # Separate files say which split a row is in, whatever its own column says.
    read = partial(read_dataset, obey_split_column=request.calibration is None)
    dataset = read(request.data, request.reading)
    if request.demo is not None:
        dataset = replace(dataset, name=DEMO_DATA_NAME)
    if request.calibration is not None:
        files = {"calibration": request.calibration, "dev": request.dev}
        dataset = join_splits(dataset, {split: read(f, request.reading) for split, f in files.items() if f is not None})
    elif request.dev is not None:
        raise UserError("--dev needs --calibration too: with separate files, DATA is the test split.")
    return dataset


def _read_beside(dataset: Dataset, file: Source | None, request: Request) -> Dataset | None:
    if file is None:
        return None
    other = read_dataset(file, replace(request.reading, group=None), obey_split_column=False)
    require_same_task(dataset, other)
    return other


def _training_warnings(source: ModelSource, rows: pd.DataFrame) -> list[str]:
    if source.card is None or not (seen := source.card.has_seen(rows["text"], rows["text_pair"])).any():
        return []
    tested = int((rows["split"][seen] == "test").sum())
    return [
        f"The model was trained on {int(seen.sum()):,} of these {count(len(rows), 'row')}, {tested:,} of them in the "
        "test split. That flatters every figure: analyse rows that it has not seen."
    ]


def _reference_warnings(dataset: Dataset, reference: Dataset | None) -> list[str]:
    if reference is None:
        return []
    ours, theirs = (pd.MultiIndex.from_frame(part.rows[["text", "text_pair"]]) for part in (dataset, reference))
    if not (shared := int(ours.isin(theirs).sum())):
        return reference.warnings
    overlap = (
        f"{count(shared, 'analysed row is', 'analysed rows are')} also in the reference file, {reference.name}. "
        "Rows that the model was trained on flatter every figure."
    )
    return [*reference.warnings, overlap]


def _default_name(model: str, data: Source) -> str:
    stem = "dataframe"
    if not isinstance(data, pd.DataFrame):
        path = Path(data).expanduser().resolve()
        stem = f"{path.parent.name}-{path.stem}" if path.stem.lower() in SPLIT_FILE_NAMES else path.stem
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
