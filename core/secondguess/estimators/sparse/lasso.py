"""The exact non-negative lasso.

Both solvers run the same active-set method on the Gram matrix. The atom whose gradient is steepest enters.
Its weight rises while the active weights adjust to keep their own gradients at zero, until either its
gradient is zero too, or an active weight reaches zero and that atom leaves. An atom that lies in the span
of the active ones always pushes one out, so the active atoms stay independent even where there are more
atoms than dimensions.
"""

import numpy as np

from secondguess.arrays import Array, as_float64, is_tensor, namespace, on_device_of
from secondguess.errors import UserError
from secondguess.estimators.sparse.lasso_batched import solve_batched

GRADIENT_TOLERANCE = 1e-11
DEPENDENCE_TOLERANCE = 1e-12


def sparse_codes(rows: Array, dictionary: Array, *, penalty: float) -> Array:
    """For each row x, the a >= 0 that minimises 1/2 |x - aD|^2 + penalty |a|_1.

    The result is (n, atoms) in float64, with
    exact zeros off the support. NumPy arrays are solved by compiled code, tensors on their own device.

    Parameters
    ----------
    rows : array of shape (n, width)
        The vectors to be coded.
    dictionary : array of shape (atoms, width)
        The atoms.
    penalty : float
        The weight of the L1 term.

    Returns
    -------
    array of shape (n, atoms)

    Examples
    --------
    >>> sparse_codes([[1.0, -1.0]], [[1.0, 0.0], [0.0, 1.0]], penalty=0.25)
    array([[0.75, 0.  ]])
    """
    rows = as_float64(rows)
    dictionary = on_device_of(rows, as_float64(dictionary))
    if rows.ndim != 2 or dictionary.ndim != 2 or rows.shape[1] != dictionary.shape[1]:
        raise UserError(
            "rows and dictionary must be matrices of one width, "
            f"but their shapes are {tuple(rows.shape)} and {tuple(dictionary.shape)}."
        )
    if not penalty >= 0:
        raise UserError(f"penalty must be 0 or more, not {penalty}.")
    return solve(dictionary @ dictionary.T, rows @ dictionary.T, penalty)


def solve(gram: Array, correlations: Array, penalty: float, guess: np.ndarray | None = None) -> Array:
    """The codes, from the atoms' products with each other and with the rows. A CPU starts from any `guess`."""
    xp = namespace(gram)
    if not xp.all(xp.isfinite(correlations)):
        raise UserError("rows and dictionary must hold only finite numbers.")
    tolerances = GRADIENT_TOLERANCE * xp.max(xp.abs(correlations), axis=1)
    max_steps = 20 * len(gram) + 100
    problem = (gram, correlations - penalty, tolerances, DEPENDENCE_TOLERANCE, max_steps)
    if is_tensor(gram):
        codes = solve_batched(*problem)
    else:
        # Importing numba takes a moment that browsing a run should not pay.
        from secondguess.estimators.sparse.lasso_compiled import solve_compiled

        codes = solve_compiled(*problem, guess)
    if xp.any(xp.isnan(codes)):
        raise np.linalg.LinAlgError(f"The lasso did not converge in {max_steps:,} steps.")
    return codes
