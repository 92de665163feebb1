"""Finding the labels of one output of a multi-label head."""

from collections.abc import Sequence
from dataclasses import replace

from secondguess.data.columns import NO_LABEL, is_familiar_name
from secondguess.data.dataset import Dataset, read_dataset
from secondguess.data.sources import Source
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions


def read_for_target(
    source: Source,
    options: ReadOptions,
    target: str | None,
    *,
    obey_split_column: bool = True,
    needs_labels: bool,
    multi_label: Sequence[str] | None = None,
) -> Dataset:
    """From the column of the target's name. Any other of noughts and ones could be another output's."""

    def read(label: str | int | None, *, needed: bool = needs_labels) -> Dataset:
        return read_dataset(
            source,
            replace(options, label=label),
            obey_split_column=obey_split_column,
            needs_labels=needed,
            target=target,
            multi_label=multi_label,
        )

    if target is None or options.label is not None:
        return read(options.label)
    unlabelled = read(NO_LABEL, needed=False)
    if own := [name for name in unlabelled.other if name.casefold() == target.casefold()]:
        return read(own[0])
    lacking = f"{unlabelled.name} has no column '{target}'"
    if len(usual := [name for name in unlabelled.other if is_familiar_name(name, labels_only=True)]) == 1:
        found = read(usual[0])
        warning = Message(
            f"{lacking}, so that output's labels are taken from '{usual[0]}'.",
            "If that is wrong, pass {label}.",
            code="guessed_column",
        )
        return replace(found, warnings=[*found.warnings, warning])
    if needs_labels:
        raise UserError(f"{lacking}.", "Name the column with that output's labels with {label}.")
    warning = Message(
        f"{lacking}, so it is analysed with no labels.",
        "If it has that output's, name their column with {label}.",
        code="no_labels",
    )
    return replace(unlabelled, warnings=[*unlabelled.warnings, warning])
