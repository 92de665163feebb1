"""All of an int8 layer but its products, compiled, so that each value is read once and threads do not wait for Python.

Dropout is drawn by hashing a key of each token, so a text's masks do not depend on how a batch is shared out.
"""

import numba
import numpy as np
from numpy import float32, int32, uint32, uint64

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

GELU_REACH = float32(4)
GELU_TERMS = tuple(
    map(float32, (2.15466364e-8, -1.53031637e-6, 4.6477086e-5, -7.9823773e-4, 8.6869647e-3, -0.06435907, 0.39770213))
)
"""A least-squares fit of the normal distribution function by odd powers, highest first. GELU is then within 3e-4."""
QUERIES = 4
"""So many share each read of a key or a value."""


@compiled
def round_tokens(values: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill the `levels`, and give each token's lowest value and the step from one level to the next."""
    lows, steps = np.empty(len(values), float32), np.empty(len(values), float32)
    for token in range(len(values)):
        line = values[token]
        low, high = _range(line.view(int32))
        step = max((high - low) / float32(255), float32(1e-20))
        lows[token], steps[token], per_step, rounded = low, step, float32(1) / step, levels[token]
        for place in range(len(line)):
            rounded[place] = int32((line[place] - low) * per_step + float32(0.5))
    return lows, steps


@compiled
def restore(
    products: np.ndarray, lows: np.ndarray, steps: np.ndarray, sums: np.ndarray, bias: np.ndarray, gelu: bool
) -> None:
    """Turn the products of levels into a layer's outputs, in place."""
    for token in range(len(products)):
        line, low, step = products[token], lows[token], steps[token]
        for place in range(len(line)):
            value = line[place] * step + low * sums[place] + bias[place]
            if gelu:
                near, series = min(max(value, -GELU_REACH), GELU_REACH), float32(0)
                for term in GELU_TERMS:
                    series = series * (near * near) + term
                value *= float32(0.5) + near * series
            line[place] = value


@compiled
def add_and_norm(
    update: np.ndarray,
    state: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    epsilon: float,
    rate: float,
    keys: np.ndarray,
) -> None:
    """Dropout on the `update`, and LayerNorm of its sum with the `state`, which takes the result."""
    width, floor, gain = state.shape[1], _floor(rate), _gain(rate)
    for token in range(len(state)):
        line, added, key, total, squares = state[token], update[token], keys[token], float32(0), float32(0)
        for place in range(width):
            line[place] += added[place] * (gain if _hash(key, place) >= floor else float32(0))
            total += line[place]
        mean = total / float32(width)
        for place in range(width):
            squares += (line[place] - mean) * (line[place] - mean)
        scale = float32(1 / np.sqrt(squares / width + epsilon))
        for place in range(width):
            line[place] = (line[place] - mean) * scale * weight[place] + bias[place]


@compiled
def attend(projected: np.ndarray, lengths: np.ndarray, heads: int, rate: float, keys: np.ndarray) -> np.ndarray:
    """Each token's context within its text. A line of `projected` holds a token's query, key and value."""
    width, start = projected.shape[1] // 3, 0
    context, size = np.empty((len(projected), width), float32), width // heads
    parts = np.zeros((3, lengths.max() + QUERIES, size), float32)
    weights, mixed = np.zeros((QUERIES, lengths.max() + 2), float32), np.empty((QUERIES, size), float32)
    for length in lengths:
        for head in range(heads):
            for part in range(3):
                _copy(projected, start, part * width + head * size, parts[part], 0, 0, length, size)
            for first in range(0, length, QUERIES):
                count = min(QUERIES, length - first)
                _score(parts, uint64(first), length, weights)
                for query in range(count):
                    key = _hash(keys[start + first + query], head)
                    _softmax(weights, uint64(query), length, float32(size**-0.5), rate, key)
                _mix(weights, parts, length, mixed)
                _copy(mixed, 0, 0, context, start + first, head * size, count, size)
        start += length
    return context


@compiled
def _copy(
    source: np.ndarray, line: int, place: int, target: np.ndarray, to_line: int, to_place: int, lines: int, size: int
) -> None:
    """Unsigned positions spare the test for a negative one, which would rule out vector instructions."""
    for down in range(lines):
        for step in range(size):
            value = source[uint64(line + down), uint64(place + step)]
            target[uint64(to_line + down), uint64(to_place + step)] = value


@compiled
def _score(parts: np.ndarray, first: uint64, length: int, weights: np.ndarray) -> None:
    second, third, fourth = first + uint64(1), first + uint64(2), first + uint64(3)
    for token in range(length):
        one = two = three = four = float32(0)
        for place in range(parts.shape[2]):
            key = parts[1, token, place]
            one += parts[0, first, place] * key
            two += parts[0, second, place] * key
            three += parts[0, third, place] * key
            four += parts[0, fourth, place] * key
        weights[0, token], weights[1, token], weights[2, token], weights[3, token] = one, two, three, four


@compiled
def _softmax(weights: np.ndarray, query: uint64, length: int, scale: float32, rate: float, key: uint32) -> None:
    """With dropout. The exponential is the 64th power of a cubic, which is within 1e-6 of the top weight."""
    top, total, floor = weights[query, 0], float32(0), _floor(rate)
    for token in range(length):
        top = max(top, weights[query, token])
    for token in range(length):
        small = max((weights[query, token] - top) * scale, float32(-30)) / float32(64)
        power = float32(1) + small * (float32(1) + small * (float32(1 / 2) + small * float32(1 / 6)))
        for _ in range(6):
            power *= power
        total += power
        weights[query, token] = power if _hash(key, token) >= floor else float32(0)
    share = _gain(rate) / total
    for token in range(length):
        weights[query, token] *= share


@compiled
def _mix(weights: np.ndarray, parts: np.ndarray, length: int, mixed: np.ndarray) -> None:
    mixed[:] = 0
    for token in range(length):
        one, two, three, four = weights[0, token], weights[1, token], weights[2, token], weights[3, token]
        for place in range(parts.shape[2]):
            value = parts[2, token, place]
            mixed[0, place] += one * value
            mixed[1, place] += two * value
            mixed[2, place] += three * value
            mixed[3, place] += four * value


@compiled
def _range(bits: np.ndarray) -> tuple[float32, float32]:
    """Of floats, compared as integers that sort alike, since only then does numba use vector instructions."""
    low = high = _sortable(bits[0])
    for place in range(len(bits)):
        low, high = min(low, _sortable(bits[place])), max(high, _sortable(bits[place]))
    return int32(_sortable(low)).view(float32), int32(_sortable(high)).view(float32)


@compiled
def _sortable(bits: int32) -> int32:
    """It is its own inverse."""
    return int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@compiled
def _hash(key: uint32, place: int) -> uint32:
    """MurmurHash3's last step, on a sequence that starts at the key."""
    bits = uint32(key + uint32(place) * uint32(0x9E3779B9))
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))


@compiled
def _floor(rate: float) -> uint32:
    return uint32(min(rate * 2.0**32, 2.0**32 - 1))


@compiled
def _gain(rate: float) -> float32:
    return float32(1 / (1 - rate) if rate < 1 else 0)
