"""One body of numeric code for NumPy arrays and for torch tensors on any device.

Estimators and metrics compute wherever their input lives, through the array API standard.
"""

import mmap
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import array_api_compat
import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

CELLS_PER_PIECE = 1_000_000
ROWS_PER_READ = 256
"""Of a file in place. The system may map megabytes around each row that is touched."""

is_tensor = array_api_compat.is_torch_array


def namespace(array: Array) -> Any:
    """The array API functions for this kind of array."""
    return array_api_compat.array_namespace(array)


def as_float64(values: Any) -> Array:
    """A tensor stays on its device, unless that is MPS, which has no float64. Anything else becomes a NumPy array."""
    if not is_tensor(values):
        return np.asarray(values, dtype=np.float64)
    return (values.cpu() if values.device.type == "mps" else values).detach().double()


def to_numpy(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if is_tensor(values) else np.asarray(values)


def on_device_of(other: Array, values: Any) -> Array:
    """`values` as the same kind of array as `other`, on its device."""
    if not is_tensor(other):
        return to_numpy(values)
    if is_tensor(values):
        return values.to(other.device)
    # torch rejects read-only memory and negative strides, so it gets a copy.
    return namespace(other).asarray(np.array(values, order="C"), device=other.device)


def zeros_on_device_of(other: Array, *shape: int) -> Array:
    xp = namespace(other)
    return xp.zeros(shape, dtype=xp.float64, device=other.device)


def unit_rows(matrix: Array, order: int = 2) -> Array:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    xp = namespace(matrix)
    lengths = xp.linalg.vector_norm(matrix, axis=-1, keepdims=True, ord=order)
    return matrix / xp.where(lengths > 0, lengths, xp.ones_like(lengths))


def sums_by_label(points: Array, labels: np.ndarray, classes: int) -> Array:
    """Shaped (classes, width). A whole matrix of memberships would be as large as the logits."""
    sums, step = zeros_on_device_of(points, classes, points.shape[1]), rows_per_piece(classes)
    for start in range(0, len(points), step):
        members = labels[start : start + step] == np.arange(classes)[:, None]
        sums += on_device_of(points, members.astype(np.float64)) @ points[start : start + step]
    return sums


def log_softmax(logits: Array) -> Array:
    """Log probabilities over the last axis, in float64, accurate even where the top one is nearly 0."""
    logits = as_float64(logits)
    xp = namespace(logits)
    # The floor keeps a logit of minus infinity from making 0 * inf further on.
    shifted = xp.clip(logits - xp.max(logits, axis=-1, keepdims=True), min=-745.0)
    return shifted - xp.log1p(sum_without_top(xp.exp(shifted)))[..., None]


def softmax(logits: Array) -> Array:
    log_probabilities = log_softmax(logits)
    return namespace(log_probabilities).exp(log_probabilities)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -as_float64(logits)))


def logit(probabilities: np.ndarray) -> np.ndarray:
    """The inverse of `sigmoid`, kept finite."""
    probabilities = as_float64(probabilities).clip(1e-15, 1 - 1e-15)
    return np.log(probabilities) - np.log1p(-probabilities)


def sum_without_top(values: Array) -> Array:
    """The sum over the last axis less its largest entry, free of the rounding that subtraction brings."""
    xp = namespace(values)
    is_top = xp.arange(values.shape[-1], device=values.device) == xp.argmax(values, axis=-1)[..., None]
    return xp.sum(xp.where(is_top, xp.zeros_like(values), values), axis=-1)


def take_rows(array: Array, rows: np.ndarray) -> Array:
    """`array[rows]`. An array that is read in place from a file leaves none of it in this process's memory."""
    if (mapping := _read_only_mapping(array)) is None:
        return array[rows]
    rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for start in range(0, len(rows), ROWS_PER_READ):
        taken[start : start + ROWS_PER_READ] = array[rows[start : start + ROWS_PER_READ]]
        mapping.madvise(mmap.MADV_DONTNEED)
    return taken


def rows_per_piece(width: int) -> int:
    return max(CELLS_PER_PIECE // max(width, 1), 1)


def in_pieces(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Its rows in order, some megabytes at a time."""
    step, mapping = rows_per_piece(matrix.shape[1]), _read_only_mapping(matrix)
    for start in range(0, len(matrix), step):
        yield np.asarray(matrix[start : start + step])
        if mapping is not None:
            mapping.madvise(mmap.MADV_DONTNEED)


def by_rows(function: Callable[..., np.ndarray], matrix: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """The function of each piece, in float64, with its part of the `columns`. Many classes make whole copies costly."""
    step = rows_per_piece(matrix.shape[1])
    found = [
        function(piece.astype(np.float64), *(column[number * step :][:step] for column in columns))
        for number, piece in enumerate(in_pieces(matrix) if len(matrix) else [matrix])
    ]
    return np.concatenate(found)


def _read_only_mapping(array: Array) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array.base if array.mode == "r" and hasattr(mmap, "MADV_DONTNEED") else None
        array = array.base
    return None
