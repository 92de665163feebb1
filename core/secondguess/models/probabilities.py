"""What a function or another library's head returns, as logits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from secondguess.arrays import logit, to_numpy
from secondguess.data.label_cells import FASTTEXT_PREFIX
from secondguess.data.labels import label_key
from secondguess.errors import UserError
from secondguess.phrasing import count, listing, shorten

SLACK = 0.02
"""Probabilities are often rounded, and fastText adds a little to each."""
FORMS = "an array with a line for each text and a column for each class, or a dictionary for each text"


def names_in(given: Any) -> list[str] | None:
    """The classes of an answer that names them."""
    if isinstance(given, Sequence) and len(given) and all(isinstance(line, Mapping) for line in given):
        given = pd.DataFrame(list(given))
    if not isinstance(given, pd.DataFrame) or given.columns.equals(pd.RangeIndex(given.shape[1])):
        return None
    return [str(name).removeprefix(FASTTEXT_PREFIX) for name in given.columns]


def order_of(own: Sequence[str], classes: Sequence[str], source: str) -> list[int]:
    """Which of a model's `own` classes each of the user's is: by name, or in order where they are all new names."""
    keys, wanted = list(map(label_key, own)), list(map(label_key, classes))
    if sorted(keys) == sorted(wanted) and len(set(keys)) == len(keys):
        return list(map(keys.index, wanted))
    if len(own) != len(classes) or any(key in keys and keys[at] != key for at, key in enumerate(wanted)):
        raise UserError(
            f"The classes of {source} are {listing(own, 30)}, which do not match {listing(classes, 30)}.",
            "Give {classes} those names, or a new name for each in that order.",
        )
    return list(range(len(own)))


def as_probabilities(given: Any, texts: int, classes: int, source: str, *, multi_label: bool) -> np.ndarray:
    """Shaped (texts, classes). Of two classes, one number is the second's."""
    try:
        if isinstance(given, list) and given and all(np.ndim(part) == 2 for part in given):
            given = np.stack(given, axis=1)  # scikit-learn's MultiOutputClassifier has an array for each label.
        values = np.array(given.toarray() if sparse.issparse(given) else to_numpy(given), dtype=np.float64)
    except (ValueError, TypeError):
        raise UserError(f"{source} must return probabilities, as {FORMS}. It gave {shorten(repr(given), 80)}") from None
    shape = values.shape
    if multi_label and shape == (texts, classes, 2):
        values = values[:, :, 1]
    elif not multi_label and classes == 2 and shape in ((texts,), (texts, 1)):
        values = np.column_stack([1 - values, values])
    if values.shape != (texts, classes):
        found = "None" if given is None else f"the shape {shape}"
        raise UserError(
            f"For {count(texts, 'text')} and {count(classes, 'class', 'classes')}, {source} gave {found}. It must "
            f"return {FORMS}.",
            "Check {classes} too.",
        )
    if not np.isfinite(values).all():
        raise UserError(f"{source} gave NaN or infinity as a probability.")
    if values.min() < 0 or values.max() > 1 + SLACK:
        raise UserError(
            f"{source} gave values from {values.min():.3g} to {values.max():.3g}, which are no probabilities. If they "
            f"are logits, return their {'sigmoids' if multi_label else 'softmax'}."
        )
    if not multi_label and np.abs((sums := values.sum(axis=1)) - 1).max() > SLACK + classes * 1e-4:
        raise UserError(
            f"Probabilities must add up to 1, and {source} gave {sums[np.abs(sums - 1).argmax()]:.3g}.",
            "Return every class's, or if a text may have several labels, pass {multi_label}.",
        )
    return values.clip(max=1)


def as_logits(probabilities: np.ndarray, *, multi_label: bool) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return logit(probabilities) if multi_label else np.log(probabilities / probabilities.sum(axis=1, keepdims=True))
