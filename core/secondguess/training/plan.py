"""Reading and checking all that a training needs, before a model is loaded or a file is written."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from secondguess.data.dataset import Dataset, hash_frame, read_dataset
from secondguess.data.labels import LabelMap, label_key, match_labels, parse_label_map, unused_entries
from secondguess.data.sources import Source
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.declaring import one_of, require
from secondguess.errors import UserError
from secondguess.models.huggingface.resolve import find_model
from secondguess.models.huggingface.source import ModelSource
from secondguess.options import ReadOptions, Truncation
from secondguess.training.options import TrainingOptions
from secondguess.training.output import state_for, unfinished_state
from secondguess.training.rows import TrainingRows, classes_in, divide_rows, mark_given_splits


@dataclass(frozen=True)
class TrainingRequest:
    base: Any
    data: Source
    out: Path
    options: TrainingOptions
    columns: ReadOptions
    reading: Truncation
    dev: Source | None = None
    label_map: LabelMap | None = None
    tokenizer: Any = None
    revision: str | None = None
    trust_remote_code: bool = False
    device: str = "auto"
    precision: str = "auto"


@dataclass(frozen=True)
class TrainingPlan:
    request: TrainingRequest
    source: ModelSource
    dataset: Dataset
    classes: list[str]
    has_new_head: bool
    rows: TrainingRows
    recipe: dict[str, Any]
    warnings: list[str]


def plan_training(request: TrainingRequest) -> TrainingPlan:
    options = request.options
    require("precision", request.precision, one_of("auto", "bf16", "fp16", "fp32"))
    unfinished_state(request.out)
    label_map = parse_label_map(request.label_map)
    dev = None if request.dev is None else read_dataset(request.dev, request.columns, obey_split_column=False)
    dataset = read_dataset(request.data, request.columns, obey_split_column=False)
    source = find_model(request.base, tokenizer=request.tokenizer, revision=request.revision, as_base=True)
    usable = partial(with_usable_labels, classes=None if options.new_head else source.classes, label_map=label_map)
    dataset = mark_given_splits(usable(dataset), dev and usable(dev))
    file_labels = dataset.rows["file_label"]

    if has_new_head := source.classes is None or options.new_head:
        # With no classes to match, the map names them, and may merge several labels into one.
        names = {label_key(label): name for label, name in label_map.items()}
        renamed = file_labels.map(lambda label: names.get(label_key(label), label))
        classes = classes_in(file_labels, renamed)
        labels = renamed.map(label_key).map({label_key(name): position for position, name in enumerate(classes)})
    else:
        classes = source.classes or []
        try:
            labels = file_labels.map(match_labels(file_labels.unique(), classes, source.label_map(label_map)))
        except UserError as error:
            raise UserError(error.message, "To learn the file's own classes instead, pass {new_head}.") from None
    rows = divide_rows(dataset, labels.to_numpy(), classes, spend=bool(options.gamma), seed=options.seed)
    recipe = {
        "base": source.revision,
        "rows": [hash_frame(rows.training), hash_frame(rows.held_out)],
        "classes": classes,
        **asdict(options),
        **asdict(source.reading(request.reading)),
    }
    state_for(request.out, recipe)
    warnings: list[str] = [*dataset.warnings, *unused_entries(label_map, file_labels), *rows.warnings]
    if source.card and (seen := int(source.card.has_seen(rows.held_out["text"], rows.held_out["text_pair"]).sum())):
        warnings.append(f"The base was trained on {seen:,} of the held-out rows, which flatters their figures.")
    return TrainingPlan(request, source, dataset, classes, has_new_head, rows, recipe, warnings)
