"""Learning the atoms."""

import numpy as np

from secondguess.arrays import Array, as_float64, namespace, to_numpy, unit_rows
from secondguess.errors import UserError
from secondguess.estimators.sparse.lasso import sparse_codes


def learn_dictionary(
    rows: Array, *, atoms: int, penalty: float, seed: int = 0, max_rounds: int = 50, tolerance: float = 1e-4
) -> Array:
    """Atoms of length 1, shaped (atoms, width), that minimise 1/2 |x - aD|^2 + penalty |a|_1 with a >= 0.

    The atoms start as random rows. Each round solves the codes exactly and then moves each atom to its
    best place given the others (Mairal et al. 2009), so the objective never rises. It stops when a round
    gains less than `tolerance`, as a share of the objective.
    """
    rows = as_float64(rows)
    if not 1 <= atoms <= len(rows):
        raise UserError(f"atoms must be from 1 to the number of rows, {len(rows):,}, not {atoms:,}.")
    xp = namespace(rows)
    dictionary = unit_rows(rows[np.random.default_rng(seed).choice(len(rows), atoms, replace=False)])
    previous = np.inf
    for _ in range(max_rounds):
        codes = sparse_codes(rows, dictionary, penalty=penalty)
        misfit = xp.sum((rows - codes @ dictionary) ** 2, axis=1)
        objective = float(xp.sum(misfit) / 2 + penalty * xp.sum(codes))
        if previous - objective <= tolerance * objective:
            break
        previous = objective
        _move_atoms(dictionary, rows, codes, misfit)
    return dictionary


def _move_atoms(dictionary: Array, rows: Array, codes: Array, misfit: Array) -> None:
    overlaps, pulls = codes.T @ codes, codes.T @ rows
    used = to_numpy(namespace(codes).any(codes > 0, axis=0))
    for atom in np.flatnonzero(used).tolist():
        pull = pulls[atom] - overlaps[atom] @ dictionary + overlaps[atom, atom] * dictionary[atom]
        dictionary[atom] = unit_rows(pull)
    # An atom that no row uses starts again at one of the rows that are explained worst.
    unused = np.flatnonzero(~used)
    dictionary[unused] = unit_rows(rows[np.argsort(-to_numpy(misfit), kind="stable")[: len(unused)]])
