"""What a model's predictions say about the way that a file's labels were read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from secondguess.data import column_kinds as kinds
from secondguess.data.cells import as_text
from secondguess.data.dataset import Dataset
from secondguess.data.labels import Matching, typed_map
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import listing, percent

MIN_GAIN = 0.2
"""How much more accurate another mapping must be to count against this one."""
CLEAR = 3.0
"""In standard errors above chance."""
SAME_SHARE, MIN_ROWS = 0.995, 30
SCORE_TOLERANCE = 0.02


def check_matching(
    matching: Matching, labels: np.ndarray, predictions: np.ndarray, classes: Sequence[str]
) -> list[Message]:
    """Refuse a numbering that the predictions do not bear out. Names and the user's own map get only a warning."""
    if len(labels) == 0:
        return []
    agreement = agreement_of(labels, predictions, len(classes), len(classes))
    # The half count keeps a class where it is unless moving it gains something.
    reordered = best_order(agreement + np.eye(len(classes)) / 2)[1]
    now, best = (labels == predictions).mean(), (reordered[labels] == predictions).mean()
    as_read, better = (
        typed_map({label: classes[order[position]] for label, position in matching.mapping.items()})
        for order in (np.arange(len(classes)), reordered)
    )
    # The best of many orders gains something by chance, and the more so on few rows.
    if best - now >= max(MIN_GAIN, np.sqrt(len(classes) / len(labels))) and beats_chance(
        agreement[:, reordered], CLEAR
    ):
        gain = f"accuracy would be {percent(best, 0)} instead of {percent(now, 0)}"
        if matching.numbering is None:
            return [
                Message(
                    f"Another mapping of the labels fits far better: {gain}.",
                    "If that is the right one, pass {label_map:={}}",
                    better,
                    code="better_mapping",
                )
            ]
        raise UserError(
            f"The file seems to number its classes in another order than the model: in the best order, {gain}.",
            "For that order pass {label_map:={}}, or pass {label_map:={}} if the model really is so often wrong.",
            better,
            as_read,
        )
    if matching.numbering == "order" and not beats_chance(agreement, CLEAR):
        raise UserError(
            f"The labels {listing(matching.mapping)} are not the positions of the model's classes, and its predictions "
            f"do not show which class each is.",
            "If they are in the model's order, pass {label_map:={}}",
            as_read,
        )
    return []


def refuse_predictions_as_labels(
    dataset: Dataset, labels: np.ndarray, predictions: np.ndarray, confidence: np.ndarray
) -> None:
    """For a label column that was guessed. A model may be right on every row, so there must be a second sign."""
    other = dataset.other
    if (
        len(labels) < MIN_ROWS
        or (labels == predictions).mean() < SAME_SHARE
        or any(map(kinds.names_a_prediction, other))
    ):
        return
    scores = [name for name in other if _is_close(other[name], confidence)]
    rivals = [name for name in other if _could_be_truth(other[name], labels)]
    if scores or rivals:
        sign = f"{listing(rivals)} could be the true labels" if rivals else f"{listing(scores)} is its confidence"
        raise UserError(
            f"The column '{dataset.columns.label}' of {dataset.name} seems to hold the model's own predictions: it "
            f"agrees with them, and {sign}.",
            "Name the column of true labels with {label}, or pass {label:none}.",
        )


def agreement_of(labels: np.ndarray, predictions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return np.bincount(labels * columns + predictions, minlength=rows * columns).reshape(rows, columns).astype(float)


def best_order(agreement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows, and the column that each is paired with so that the most agree."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(agreement, maximize=True)


def beats_chance(agreement: np.ndarray, errors: float) -> bool:
    """Whether the diagonal exceeds, by so many standard errors, what unrelated rows and columns would give."""
    total, size = max(agreement.sum(), 1), min(agreement.shape)
    by_chance = agreement.sum(axis=1)[:size] @ agreement.sum(axis=0)[:size] / total
    return bool(np.trace(agreement) - by_chance > errors * np.sqrt(by_chance * (1 - by_chance / total)))


def _is_close(cells: pd.Series, confidence: np.ndarray) -> bool:
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return len(np.unique(values)) > 2 and (np.abs(values - confidence) < SCORE_TOLERANCE).mean() > 0.9


def _could_be_truth(cells: pd.Series, labels: np.ndarray) -> bool:
    """It has as many values, and mostly but not always goes with the labels."""
    labels = pd.factorize(labels)[0]
    if cells.nunique() != (size := labels.max() + 1):
        return False
    values = pd.factorize(cells.map(as_text))[0]
    agreement = agreement_of(labels, values, size, values.max() + 1)
    agreement = agreement[:, best_order(agreement)[1]]
    return 0.6 < np.trace(agreement) / len(labels) < 1 and beats_chance(agreement, CLEAR)
