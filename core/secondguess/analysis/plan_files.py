"""Reading the files of an analysis."""

from dataclasses import replace
from functools import partial

from secondguess.analysis.request import Request
from secondguess.data.columns import NO_LABEL
from secondguess.data.dataset import Dataset, join_splits, read_dataset, require_same_task
from secondguess.data.sources import Source
from secondguess.data.targets import read_for_target
from secondguess.errors import OptionError
from secondguess.options import ReadOptions

Files = tuple[Dataset, dict[str, Dataset]]
"""The analysed rows, and the reference file and the features' files by the name of their option."""


def read_files(request: Request, multi_label: list[str] | None = None) -> Files:
    """`multi_label` is as for `read_dataset`."""
    # Separate files say which split a row is in, whatever its own column says.
    read = partial(read_dataset, obey_split_column=False, target=request.settings.target, multi_label=multi_label)
    dataset = read_for_target(
        request.data,
        request.reading,
        request.settings.target,
        obey_split_column=request.calibration is None,
        needs_labels=request.calibration is not None,
        multi_label=multi_label,
    )
    options = _options_for_others(dataset, request)
    if request.data_name:
        dataset = replace(dataset, name=request.data_name)
    if request.calibration is not None:
        splits = {"calibration": request.calibration, "dev": request.dev}
        dataset = join_splits(
            {"test": dataset} | {split: read(f, options) for split, f in splits.items() if f is not None}
        )
    elif request.dev is not None:
        raise OptionError(
            "dev",
            "needs a file of calibration rows too.",
            "Pass {calibration}: with separate files, DATA is the test split.",
        )

    def read_like(file: Source) -> Dataset:
        require_same_task(dataset, other := read(file, replace(options, group=None)))
        return replace(other, warnings=[warning for warning in other.warnings if warning.code != "unused_option"])

    others = {name: read_like(file) for name, file in request.other_files.items() if name not in ("calibration", "dev")}
    if request.feature_files and dataset.columns.label is None:
        option = next(iter(request.feature_files))
        raise OptionError(option, f"compares accuracy and calibration, so {dataset.name} needs labels.")
    return dataset, others


def _options_for_others(dataset: Dataset, request: Request) -> ReadOptions:
    """For the other files. A multi-label file has a column for each output, so none is guessed there."""
    target, label = request.settings.target, request.reading.label
    label = label if target is None else dataset.columns.label or target
    return replace(request.reading, label=None if label == NO_LABEL else label)
