"""Which class each label of a planned run is: as far as the names tell, and then by what the model answers."""

import numpy as np
from scipy.special import logsumexp

from secondguess.arrays import by_rows
from secondguess.data.dataset import Dataset
from secondguess.data.inferred_labels import provisional_mapping
from secondguess.data.label_sets import require_every_column
from secondguess.data.labels import Matching, are_unnamed, find_matching, label_key, number_of
from secondguess.data.unusable_labels import several_at_once
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.models.info import TARGET_LABELS, ModelInfo
from secondguess.phrasing import listing, percent

OFTEN_SEVERAL, OFTEN_SILENT = 0.1, 0.2
SILENT_LOGIT = -1.0


def plan_matching(parts: list[Dataset], classes: list[str], label_map: dict[str, str]) -> tuple[Matching, bool]:
    """For the labels of all the files, the first being the analysed one, and whether it is only provisional."""
    labels = {label for part in parts if part.columns.label for label in part.labels.unique()}
    if parts[0].has_label_sets:
        return _matching_of_sets(parts, labels, classes, label_map), False
    chosen = label_map or _column_as_class(parts[0], labels, classes)
    try:
        return find_matching(labels, classes, chosen), False
    except UserError:
        provisional = provisional_mapping(labels)
        # One stray label among numbers is a slip, not a naming.
        are_names = all(number_of(label) is None and not label.isdecimal() for label in labels)
        if label_map or not (are_unnamed(classes) and are_names and parts[0].columns.label):
            raise
        if not 2 <= len(set(provisional.values())) <= len(classes):
            raise
        return Matching(provisional, None), True


def ask_if_labels_are_several(dataset: Dataset, classes: list[str], label_map: dict[str, str]) -> None:
    """For a head that does not say whether its outputs compete."""
    labels = dataset.rows["file_label"]
    if (share := labels.isin(several_at_once(dataset, classes, label_map)).mean()) >= OFTEN_SEVERAL:
        raise _which_head(f"{percent(share, 0)} of the rows of {dataset.name} have several labels", classes)


def ask_if_outputs_are_sigmoids(logits: np.ndarray, classes: list[str]) -> None:
    """A softmax leaves the logits around zero, so the largest is hardly ever far below it. A sigmoid says no so."""
    are_log_probabilities = np.abs(by_rows(lambda piece: logsumexp(piece, axis=1), logits)).max() < 0.05
    if (share := (logits.max(axis=1) < SILENT_LOGIT).mean()) >= OFTEN_SILENT and not are_log_probabilities:
        raise _which_head(f"on {percent(share, 0)} of the rows all of its outputs say no", classes)


def absent_labels(dataset: Dataset, mapping: dict[str, int], classes: list[str]) -> list[Message]:
    """A warning about the labels of a multi-label model that the file may not be about."""
    used = {mapping[label] for label in dataset.labels.unique()}
    if not dataset.has_label_sets or not (absent := [name for at, name in enumerate(classes) if at not in used]):
        return []
    text = f"No row of {dataset.name} has {listing(absent)}, so every prediction of those counts as a mistake."
    return [
        Message(text, "If the file is not labelled for them, name the others with {classes}.", code="absent_labels")
    ]


def unchosen_labels(files: list[Dataset], model: ModelInfo, label_map: dict[str, str]) -> list[str]:
    """Those of the files that the head has, and that the user left out of the classes."""
    labels = (
        {label for file in files if file.columns.label for label in file.labels.unique()} if model.outputs else set()
    )
    keys = set(map(label_key, model.outputs or ()))
    if not label_map and any(label.isdecimal() and label not in keys for label in labels):
        raise UserError(
            "The labels are numbers, which may count all of the head's labels or only the chosen ones.",
            "Say which is which with {label_map}, and name any others with {out_of_scope}. Or leave out {classes}.",
        )
    return sorted(label for label in labels if label_key(label) in keys - set(map(label_key, model.classes or ())))


def _matching_of_sets(
    parts: list[Dataset], labels: set[str], classes: list[str], label_map: dict[str, str]
) -> Matching:
    columns = {part.name: part.label_columns for part in parts if part.label_columns}
    named = labels.union(*columns.values())
    is_yes_or_no = set(map(label_key, named)) <= {*TARGET_LABELS, "0", "1"} - set(map(label_key, classes))
    try:
        if is_yes_or_no and not label_map and parts[0].labels.index.equals(parts[0].rows.index):
            raise UserError(
                f"The column '{parts[0].columns.label}' says yes or no to one label, and the model has several."
            )
        matching = find_matching(named, classes, label_map, exclusive=False)
    except UserError as error:
        raise UserError(error.message, "To analyse one label alone, pass {target}: {}.", listing(classes, 30)) from None
    for name, own in columns.items():
        require_every_column(own, matching.mapping, classes, name)
    return matching


def _which_head(sign: str, classes: list[str]) -> UserError:
    return UserError(
        f"The model does not say whether it gives one label or several, and {sign}.",
        "If it gives several, pass {multi_label}, or analyse one with {target}: {}. If it picks one, pass {softmax}.",
        listing(classes, 30),
    )


def _column_as_class(dataset: Dataset, labels: set[str], classes: list[str]) -> dict[str, str]:
    """Noughts and ones under a class's name say whether a row is of that class. They are no positions."""
    keys, column = [label_key(name) for name in classes], dataset.columns.label or ""
    if label_key(column) not in keys or not set(map(label_key, labels)) <= {"0", "1", "false", "true"} - set(keys):
        return {}
    if len(classes) > 2:
        raise UserError(
            f"The column '{column}' says only whether a row is of that class, and the model has {len(classes):,}.",
            "Name every class's column, as in {label} {}, or pass {target} for a multi-label head.",
            ",".join(classes[:3]),
        )
    yes = keys.index(label_key(column))
    return {label: classes[yes if label_key(label) in ("1", "true") else 1 - yes] for label in labels}
