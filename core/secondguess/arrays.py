"""One body of numeric code for NumPy arrays and for torch tensors on any device.

Estimators and metrics compute wherever their input lives, through the array API standard.
"""

from typing import Any, TypeAlias

import array_api_compat
import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

is_tensor = array_api_compat.is_torch_array


def namespace(array: Array) -> Any:
    """The array API functions for this kind of array."""
    return array_api_compat.array_namespace(array)


def as_float64(values: Any) -> Array:
    """A tensor stays a tensor on its device; anything else becomes a NumPy array."""
    return values.detach().double() if is_tensor(values) else np.asarray(values, dtype=np.float64)


def to_numpy(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if is_tensor(values) else np.asarray(values)


def use_plain_numbers(options: Any) -> None:
    """Replace a frozen dataclass's NumPy scalars, as from np.arange, which JSON does not take."""
    for name, value in vars(options).items():
        if isinstance(value, np.generic):
            object.__setattr__(options, name, value.item())


def beside(other: Array, values: Any) -> Array:
    """`values` as the same kind of array as `other`, on its device."""
    if not is_tensor(other):
        return to_numpy(values)
    if is_tensor(values):
        return values.to(other.device)
    # torch rejects read-only memory and negative strides, so it gets a copy.
    return namespace(other).asarray(np.array(values, order="C"), device=other.device)


def zeros_beside(other: Array, *shape: int) -> Array:
    xp = namespace(other)
    return xp.zeros(shape, dtype=xp.float64, device=other.device)


def unit_rows(matrix: Array, order: int = 2) -> Array:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    xp = namespace(matrix)
    lengths = xp.linalg.vector_norm(matrix, axis=-1, keepdims=True, ord=order)
    return matrix / xp.where(lengths > 0, lengths, xp.ones_like(lengths))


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


def sum_without_top(values: Array) -> Array:
    """The sum over the last axis less its largest entry, free of the rounding that subtraction brings."""
    xp = namespace(values)
    is_top = xp.arange(values.shape[-1], device=values.device) == xp.argmax(values, axis=-1)[..., None]
    return xp.sum(xp.where(is_top, xp.zeros_like(values), values), axis=-1)
