"""Which class each label of a planned run is: as far as the names tell, and then by what the model answers."""

import numpy as np
from scipy.special import logsumexp

from secondguess.data.dataset import Dataset
from secondguess.data.inferred_labels import provisional_mapping
from secondguess.data.labels import Matching, are_unnamed, find_matching, label_key, number_of
from secondguess.data.unusable_labels import several_at_once
from secondguess.errors import UserError
from secondguess.phrasing import listing, percent

OFTEN_SEVERAL, OFTEN_SILENT = 0.1, 0.2
SILENT_LOGIT = -1.0


def plan_matching(parts: list[Dataset], classes: list[str], label_map: dict[str, str]) -> tuple[Matching, bool]:
    """For the labels of all the files, the first being the analysed one, and whether it is only provisional."""
    labels = {label for part in parts if part.columns.label for label in part.rows["file_label"].unique()}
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
    are_log_probabilities = np.abs(logsumexp(logits, axis=1)).max() < 0.05
    if (share := (logits.max(axis=1) < SILENT_LOGIT).mean()) >= OFTEN_SILENT and not are_log_probabilities:
        raise _which_head(f"on {percent(share, 0)} of the rows all of its outputs say no", classes)


def _which_head(sign: str, classes: list[str]) -> UserError:
    return UserError(
        f"The model does not say whether it gives one label or several, and {sign}.",
        "If it gives several, say which to analyse with {target}: {}. If it picks one, pass {softmax}.",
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
