"""Learning the atoms."""

import numpy as np

from secondguess.arrays import Array, as_float64, on_device_of, to_numpy, unit_rows
from secondguess.errors import UserError
from secondguess.estimators.sparse.lasso import solve, sparse_codes


def learn_dictionary(
    rows: Array, *, atoms: int, penalty: float, seed: int = 0, max_rounds: int = 50, tolerance: float = 1e-4
) -> Array:
    """Atoms of length 1, shaped (atoms, width), that minimise 1/2 |x - aD|^2 + penalty |a|_1 with a >= 0.

    The atoms start as random rows. Each round solves the codes exactly and then moves each atom to its
    best place given the others (Mairal et al. 2009), so the objective never rises. It stops when a round
    gains less than `tolerance`, as a share of the objective.

    Parameters
    ----------
    rows : array of shape (n, width)
        The vectors to be coded.
    atoms : int
        How many atoms to learn.
    penalty : float
        The weight of the L1 term.
    seed : int
        Seeds the random draws.
    max_rounds : int
        The most rounds.
    tolerance : float
        The least gain of a round, as a share of the objective.

    Returns
    -------
    array of shape (atoms, width)

    Examples
    --------
    >>> learn_dictionary([[2.0, 0.0], [3.0, 0.0]], atoms=1, penalty=0.1)
    array([[1., 0.]])
    """
    # The rounds are many and small, and the atoms move one after another, which is no work for a GPU.
    from secondguess.estimators.sparse.atoms_compiled import move_atoms

    points = np.ascontiguousarray(to_numpy(as_float64(rows)))
    if not 1 <= atoms <= len(points):
        raise UserError(f"atoms must be from 1 to the number of rows, {len(points):,}, not {atoms:,}.")
    dictionary = unit_rows(points[np.random.default_rng(seed).choice(len(points), atoms, replace=False)])
    previous, codes, squares = np.inf, None, np.einsum("ij,ij->i", points, points)
    for _ in range(max_rounds):
        correlations = points @ dictionary.T
        if codes is None:
            codes = sparse_codes(points, dictionary, penalty=penalty)
        else:
            codes = solve(dictionary @ dictionary.T, correlations, penalty, codes)
        # At the optimum, aGa = a.(correlations - penalty).
        misfit = squares - np.einsum("ij,ij->i", codes, correlations + penalty)
        objective = float(misfit.sum() / 2 + penalty * codes.sum())
        if previous - objective <= tolerance * objective:
            break
        previous = objective
        move_atoms(dictionary, points, codes)
        # An atom that no row uses starts again at one of the rows that are explained worst.
        unused = np.flatnonzero(~codes.any(axis=0))
        dictionary[unused] = unit_rows(points[np.argsort(-misfit, kind="stable")[: len(unused)]])
    return on_device_of(rows, dictionary)
