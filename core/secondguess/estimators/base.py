"""What every uncertainty estimator takes and does."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from secondguess.arrays import Array, is_tensor, namespace, on_device_of, take_rows, to_numpy
from secondguess.errors import NotFittedError, UserError
from secondguess.options import Settings

OF_THE_MODEL = {"logits": 2, "embeddings": 2, "dropout_logits": 3, "head_probabilities": 2}
DIMENSIONS = OF_THE_MODEL | {"texts": 1, "sentences": 2}


@dataclass(frozen=True)
class Outputs:
    """What a model gave for n rows, as NumPy arrays or as tensors on one device.

    Parameters
    ----------
    logits : array of shape (n, classes)
        The model's logits.
    embeddings : array of shape (n, width)
        What its head reads.
    dropout_logits : array of shape (n, passes, classes)
        Its logits with dropout on.
    head_probabilities : array of shape (n, classes)
        The mean over samples with dropout in the head alone.
    texts : array of shape (n,)
        The texts, each with its pair. They stay on the CPU, as the sentences do.
    sentences : array of shape (n, width)
        A sentence encoder's embeddings of the texts.

    Examples
    --------
    >>> len(Outputs(logits=[[2.0, 0.0], [0.0, 1.0]]))
    2
    """

    logits: Array
    embeddings: Array | None = None
    dropout_logits: Array | None = None
    head_probabilities: Array | None = None
    texts: Any = None
    sentences: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name, dimensions in DIMENSIONS.items():
            array = getattr(self, name)
            if array is None:
                continue
            if not is_tensor(array):
                array = np.asarray(array, dtype=object if name == "texts" else None)
                object.__setattr__(self, name, array)
            if array.ndim != dimensions or len(array) != len(self):
                raise UserError(
                    f"{name} must have {dimensions} dimensions and one row for each row of logits, "
                    f"but its shape is {tuple(array.shape)}."
                )

    def __len__(self) -> int:
        return len(self.logits)

    def apply(self, function: Callable[[Array], Array]) -> Outputs:
        """To each of the arrays that the model gave."""
        return self._changed(OF_THE_MODEL, function)

    def take(self, rows: np.ndarray) -> Outputs:
        return self._changed(DIMENSIONS, lambda array: take_rows(array, rows))

    def _changed(self, names: Iterable[str], function: Callable[[Array], Array]) -> Outputs:
        return replace(self, **{name: function(array) for name in names if (array := getattr(self, name)) is not None})


class Examples(NamedTuple):
    """Labelled texts, with their fields as in `Outputs`."""

    texts: np.ndarray
    sentences: np.ndarray | None
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> Examples:
        return Examples(self.texts[rows], None if self.sentences is None else self.sentences[rows], self.labels[rows])


class Terms(NamedTuple):
    """Scores split into parts: the `contribution`s of one `row` add up to its score."""

    row: np.ndarray
    atom: np.ndarray
    weight: np.ndarray
    contribution: np.ndarray


class Estimator:
    """Gives each row one uncertainty: higher means less certain.

    A subclass sets the class attributes and writes `score`. One that learns from labelled rows also sets
    `learns` and writes `fit`. `register_estimator` adds it to every analysis.

    Examples
    --------
    >>> class TopLogit(Estimator):
    ...     key, name, description = "top_logit", "Top logit", "Minus the largest logit."
    ...
    ...     def score(self, outputs):
    ...         return -outputs.logits.max(axis=1)
    >>> TopLogit().score(Outputs([[2.0, 0.0]]))
    array([-2.])
    """

    key: ClassVar[str]
    name: ClassVar[str]
    description: ClassVar[str]
    colour: ClassVar[str] = "#7A5C3E"
    dash: ClassVar[str] = "solid"
    """Its line in charts, which tells it from a neighbouring colour."""
    needs: ClassVar[tuple[str, ...]] = ("logits",)
    """The fields of `Outputs` that it reads."""
    optional: ClassVar[tuple[str, ...]] = ()
    """Those that it also reads where a run has them."""
    learns: ClassVar[bool] = False
    prefers_reference: ClassVar[bool] = False
    """Whether it is fitted on the model's training rows, where the user gives them."""
    builds_on: ClassVar[tuple[str, ...]] = ()
    """The keys of estimators whose scores it would otherwise compute again."""
    version: ClassVar[int] = 1
    """Raise it when the scores change, so that cached ones are computed again."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.options().items())})"

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """One for an analysis. Override it to take the run's `seed`, or another of its settings."""
        return cls()

    @property
    def needs_samples(self) -> bool:
        return "dropout_logits" in self.needs

    @property
    def reads_texts(self) -> bool:
        return "texts" in (*self.needs, *self.optional)

    def with_examples(self, examples: Examples | None) -> Self:
        """Before a fit, one that reads texts is offered the model's training rows."""
        return self

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        """Learn from labelled rows. Raises `NotEnoughDataError` where there are too few."""
        return self

    def score(self, outputs: Outputs) -> Array:
        """One float64 for each row, of the same kind and on the same device as the outputs."""
        raise NotImplementedError

    def score_with_peers(self, outputs: Outputs, peers: dict[str, np.ndarray]) -> Array:
        """The same, given the scores of any of the estimators that it `builds_on`."""
        return self.score(outputs)

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        """A copy that knows only the rows `keep` of those that this one was fitted on."""
        return copy.deepcopy(self).fit(outputs.take(keep), labels[keep])

    def terms(self, outputs: Outputs) -> Terms | None:
        """The parts of each score, where it has any."""
        return None

    def options(self) -> dict[str, Any]:
        """The constructor's arguments, which key the cache."""
        return {}

    def state(self) -> dict[str, np.ndarray]:
        """The learned arrays that are worth keeping with a run."""
        return {}

    def saved(self) -> dict[str, np.ndarray]:
        """All that `score` needs of a fit: by default, the attributes whose names end in an underscore."""
        arrays = {name: to_numpy(value) for name, value in vars(self).items() if name.endswith("_")}
        if objects := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
            raise UserError(
                f"{type(self).__name__}.{objects[0]} cannot be stored, since it is no number or array. Override "
                "`saved` and `restore` to turn it into arrays."
            )
        return arrays

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        """Take back what `saved` gave. Gates store it, so a later release must still read what this one saves."""
        fitted = {name: array for name, array in arrays.items() if name.endswith("_")}
        vars(self).update({name: array if array.ndim else array.item() for name, array in fitted.items()})
        return self

    def warnings(self) -> Sequence[str]:
        """What the user should know about the last fit."""
        return []

    def require_fitted(self) -> None:
        """A fit leaves attributes whose names end in an underscore."""
        if not any(name.endswith("_") for name in vars(self)):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(outputs, labels) first.")

    def _read(self, outputs: Outputs, field: str) -> Array:
        array = getattr(outputs, field)
        if array is None:
            raise UserError(f"{self.name} needs {field}: pass Outputs(..., {field}=...).")
        return array


def checked_labels(outputs: Outputs, labels: Array) -> np.ndarray:
    """The labels as class positions in a NumPy array."""
    labels = to_numpy(labels)
    classes = outputs.logits.shape[1]
    if labels.shape != (len(outputs),) or not np.isin(labels, np.arange(classes)).all():
        raise UserError(f"labels must be {len(outputs):,} class numbers from 0 to {classes - 1}.")
    return labels.astype(np.int64)


def lead_of_rival(class_scores: Array, logits: Array) -> Array:
    """The highest score of another class, less that of the class with the top logit."""
    xp, predictions = namespace(class_scores), on_device_of(class_scores, namespace(logits).argmax(logits, axis=1))
    is_predicted = xp.arange(class_scores.shape[1], device=class_scores.device) == predictions[:, None]
    return xp.max(xp.where(is_predicted, -xp.inf, class_scores), axis=1) - class_scores[is_predicted]


def with_prefix(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Those whose names have it, by the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
