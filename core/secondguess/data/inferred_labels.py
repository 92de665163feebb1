"""Working out which label is which class, for a model whose classes are called LABEL_0, LABEL_1 and so on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.data.label_checks import CLEAR, agreement_of, beats_chance, best_order
from secondguess.data.labels import label_key, typed_map
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import count, listing, percent

MIN_ROWS = 10


class Inferred(NamedTuple):
    mapping: dict[str, int]
    classes: list[str]
    """Named for their labels."""
    warnings: list[Message]


def provisional_mapping(labels: set[str]) -> dict[str, int]:
    """A number for each label, however it is spelled."""
    keys = {key: number for number, key in enumerate(sorted(set(map(label_key, labels))))}
    return {label: keys[label_key(label)] for label in sorted(labels)}


def infer_mapping(
    provisional: dict[str, int], file_labels: pd.Series, predictions: np.ndarray, classes: list[str]
) -> Inferred:
    """From the calibration rows' labels and predictions: the one-to-one mapping that makes the most of them right."""
    rows, labels = len(predictions), file_labels.map(provisional).to_numpy(dtype=np.int64)
    agreement = agreement_of(labels, predictions, max(provisional.values()) + 1, len(classes))
    numbers, positions = best_order(agreement)
    spellings = {number: label for label, number in reversed(provisional.items())}
    spellings |= {provisional[label]: label for label in file_labels.value_counts().index[::-1]}
    pairs = {spellings[number]: classes[position] for number, position in zip(numbers, positions, strict=True)}

    hits = agreement[numbers, positions]
    paired = agreement[:, [*positions, *np.setdiff1d(np.arange(len(classes)), positions)]]
    # The best of many mappings gains about a standard error for each class by luck.
    if rows < MIN_ROWS or not beats_chance(paired, CLEAR / 2 + np.sqrt(len(numbers) - 1) * np.log(len(numbers) + 1)):
        raise UserError(
            f"The model's classes are only called {listing(classes, 3)}, and its predictions on "
            f"{count(rows, 'calibration row')} do not show which of the labels {listing(pairs)} each is.",
            "Say so, as in {label_map:={}}",
            typed_map(dict(list(pairs.items())[:6])),
        )
    shown = ", ".join(f"{name} is '{label}'" for label, name in list(pairs.items())[:8]) + (
        ", …" if len(pairs) > 8 else ""
    )
    warnings = [
        Message(
            f"The model's classes have no names, so they were matched to the labels on the calibration rows, where "
            f"{percent(hits.sum() / rows, 0)} then agree: {shown}.",
            "If that is wrong, pass {label_map}.",
            code="inferred_labels",
        )
    ]
    if doubtful := [spellings[n] for n, found in zip(numbers, hits, strict=True) if found < max(agreement[n].max(), 1)]:
        warnings.append(
            Message(
                f"The match of {listing(doubtful)} is doubtful: no calibration row, or too few, bear it out.",
                code="inferred_labels",
            )
        )
    named = {name: label for label, name in pairs.items()}
    mapping = {label: int(positions[number]) for label, number in provisional.items()}
    return Inferred(mapping, [named.get(name, name) for name in classes], warnings)
