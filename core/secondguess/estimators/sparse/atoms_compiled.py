"""One round of moving the atoms, which skips the zeros of the codes."""

import numpy as np

from secondguess.estimators.sparse.lasso_compiled import compiled


@compiled
def move_atoms(dictionary: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> None:
    """Each atom in turn goes to its best place of length 1, given the codes and the other atoms."""
    atoms, width = dictionary.shape
    overlaps, pulls = np.zeros((atoms, atoms)), np.zeros((atoms, width))
    for row in range(len(rows)):
        used = np.flatnonzero(codes[row])
        for first in used:
            _add(pulls[first], codes[row, first], rows[row])
            for second in used:
                overlaps[first, second] += codes[row, first] * codes[row, second]
    for atom in range(atoms):
        for other in range(atoms):
            if other != atom and overlaps[atom, other]:
                _add(pulls[atom], -overlaps[atom, other], dictionary[other])
        length = np.sqrt(np.dot(pulls[atom], pulls[atom]))
        if length > 0:
            for place in range(width):
                dictionary[atom, place] = pulls[atom, place] / length


@compiled
def _add(total: np.ndarray, weight: float, values: np.ndarray) -> None:
    for place in range(len(total)):
        total[place] += weight * values[place]
