"""The active-set lasso for CPUs: one row at a time, with an updated Cholesky factor."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

ROWS_PER_TASK = 128
WELL_APART = 1e-8
"""An atom that is nearer than this to the span of the others is left out of a start."""

# Reassociation lets the inner loops vectorise; infinity and NaN keep their meaning.
compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


def solve_compiled(
    gram: np.ndarray,
    targets: np.ndarray,
    tolerances: np.ndarray,
    dependence: float,
    max_steps: int,
    guess: np.ndarray | None = None,
) -> np.ndarray:
    """Minimise 1/2 aGa - a.target over a >= 0 for each row. A row that does not converge is NaN.

    The search starts from the atoms that the codes in `guess` use, and overwrites those.
    """
    codes = np.zeros_like(targets) if guess is None else guess

    def solve_task(start: int) -> None:
        rows = slice(start, start + ROWS_PER_TASK)
        _solve_rows(gram, targets[rows], tolerances[rows], dependence, max_steps, codes[rows])

    # Plain threads, because numba's own pool can clash with the OpenMP runtime that torch brings.
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        list(pool.map(solve_task, range(0, len(targets), ROWS_PER_TASK)))
    return codes


@compiled
def _solve_rows(
    gram: np.ndarray,
    targets: np.ndarray,
    tolerances: np.ndarray,
    dependence: float,
    max_steps: int,
    codes: np.ndarray,
) -> None:
    atoms = len(gram)
    factor = np.empty((atoms, atoms))
    active = np.empty(atoms, dtype=np.int64)
    direction = np.empty(atoms)
    gradient = np.empty(atoms)
    for row in range(len(targets)):
        code = codes[row]
        size, entering, converged = _start(gram, targets[row], code, factor, active, direction), -1, False
        for _ in range(max_steps):
            if entering < 0:
                entering = _steepest(gram, targets[row], code, active, size, gradient)
                slope = gradient[entering]
                if slope <= tolerances[row]:
                    converged = True
                    break
            curvature = _direction(gram, factor, active, size, entering, direction)
            step = slope / curvature if curvature > dependence * gram[entering, entering] else np.inf
            leaving = -1
            for i in range(size):
                if direction[i] > 0 and code[active[i]] / direction[i] <= step:
                    step, leaving = code[active[i]] / direction[i], i
            if step == np.inf:
                converged = True  # Only rounding can give a slope to a direction that nothing bounds.
                break
            for i in range(size):
                code[active[i]] = max(code[active[i]] - step * direction[i], 0.0)
            code[entering] += step
            if leaving < 0:
                factor[size, size] = np.sqrt(curvature)
                active[size] = entering
                size, entering = size + 1, -1
            else:
                slope = max(slope - step * curvature, 0.0)
                code[active[leaving]] = 0.0
                _remove(factor, active, size, leaving)
                size -= 1
        if not converged:
            code[0] = np.nan


@compiled
def _start(
    gram: np.ndarray, target: np.ndarray, code: np.ndarray, factor: np.ndarray, active: np.ndarray, weights: np.ndarray
) -> int:
    """Make the code the optimum on as many of its own atoms as keep a positive weight, and return how many."""
    size = 0
    for atom in range(len(code)):
        if code[atom] > 0:
            code[atom] = 0.0
            curvature = _extend(gram, factor, active, size, atom)
            if curvature > WELL_APART * gram[atom, atom]:
                factor[size, size], active[size] = np.sqrt(curvature), atom
                size += 1
    while size > 0:
        for i in range(size):
            value = target[active[i]]
            for j in range(i):
                value -= factor[i, j] * weights[j]
            weights[i] = value / factor[i, i]
        _substitute_back(factor, size, weights)
        lowest = int(np.argmin(weights[:size]))
        if weights[lowest] > 0:
            break
        _remove(factor, active, size, lowest)
        size -= 1
    for i in range(size):
        code[active[i]] = weights[i]
    return size


@compiled
def _steepest(
    gram: np.ndarray,
    target: np.ndarray,
    code: np.ndarray,
    active: np.ndarray,
    size: int,
    gradient: np.ndarray,
) -> int:
    """Fill in the descent gradient, and return the inactive atom for which it is largest."""
    for k in range(len(target)):
        gradient[k] = target[k]
    for i in range(size):
        weight, products = code[active[i]], gram[active[i]]
        for k in range(len(target)):
            gradient[k] -= weight * products[k]
    for i in range(size):
        gradient[active[i]] = -np.inf
    return int(np.argmax(gradient))


@compiled
def _direction(
    gram: np.ndarray, factor: np.ndarray, active: np.ndarray, size: int, entering: int, direction: np.ndarray
) -> float:
    """Fill in how fast each active weight falls as `entering` rises, and return the curvature that way."""
    curvature = _extend(gram, factor, active, size, entering)
    for i in range(size):
        direction[i] = factor[size, i]
    _substitute_back(factor, size, direction)
    return curvature


@compiled
def _extend(gram: np.ndarray, factor: np.ndarray, active: np.ndarray, size: int, entering: int) -> float:
    """Write the row that the factor gains if the atom enters, and return the square of its last entry."""
    curvature = gram[entering, entering]
    for i in range(size):
        value = gram[entering, active[i]]
        for j in range(i):
            value -= factor[i, j] * factor[size, j]
        factor[size, i] = value / factor[i, i]
        curvature -= factor[size, i] ** 2
    return curvature


@compiled
def _substitute_back(factor: np.ndarray, size: int, values: np.ndarray) -> None:
    for i in range(size - 1, -1, -1):
        values[i] /= factor[i, i]
        value = values[i]
        for j in range(i):
            values[j] -= factor[i, j] * value


@compiled
def _remove(factor: np.ndarray, active: np.ndarray, size: int, leaving: int) -> None:
    """Take one atom out of the factor, and make it triangular again by Givens rotations."""
    for i in range(leaving, size - 1):
        active[i] = active[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for j in range(leaving, size - 1):
        length = np.hypot(factor[j, j], factor[j, j + 1])
        cosine, sine = factor[j, j] / length, factor[j, j + 1] / length
        for i in range(j, size - 1):
            left, right = factor[i, j], factor[i, j + 1]
            factor[i, j] = cosine * left + sine * right
            factor[i, j + 1] = cosine * right - sine * left
