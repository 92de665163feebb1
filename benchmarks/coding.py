"""Sparse coding of the demo's embeddings, and learning its dictionary, against scikit-learn's LARS and SPAMS."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numba
import numpy as np
from sklearn.decomposition import sparse_encode

from benchmarks.results import Result, speed_up, timed
from secondguess.arrays import unit_rows
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.estimators import learn_dictionary, sparse_codes
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model

ATOMS, TEACHERS, ROWS = 256, 400, 2000
MOST_OVER_SPAMS = 1.5


def measure(device: str) -> Iterator[Result]:
    texts = demo_data()["text"].drop_duplicates().sample(TEACHERS + ROWS, random_state=0).tolist()
    classifier = Classifier(*load_model(find_model(DEMO_MODEL)), device=device)
    points = unit_rows(classifier.predict(classifier.tokenize(texts)).embeddings.astype(np.float64))
    penalty = 1.2 / np.sqrt(points.shape[1])
    dictionary, rows = learn_dictionary(points[:TEACHERS], atoms=ATOMS, penalty=penalty), points[TEACHERS:]

    lars_seconds, lars = timed(
        lambda: sparse_encode(rows, dictionary, algorithm="lasso_lars", alpha=penalty, positive=True), repeats=5
    )
    seconds, ours = timed(lambda: sparse_codes(rows, dictionary, penalty=penalty), repeats=5)
    yield speed_up(f"Sparse coding of {ROWS:,} rows, {ATOMS} atoms", lars_seconds, seconds, 10)

    def violation(codes: np.ndarray) -> np.ndarray:
        gradient = (rows - codes @ dictionary) @ dictionary.T - penalty
        return np.where(codes > 1e-12, np.abs(gradient), gradient).max(axis=1)

    differs = ((ours > 0) != (lars > 1e-12)).any(axis=1)
    # LARS with a positivity constraint can stop short of the optimum, and then its support proves nothing.
    lars_is_optimal = violation(lars) < 1e-8
    unexplained = int((differs & lars_is_optimal).sum())
    yield Result(
        "Rows whose support differs from LARS's",
        f"{differs.sum()}, of which LARS is optimal on {unexplained}",
        "0 where LARS is optimal",
        unexplained == 0,
    )
    yield Result("Largest KKT violation, ours; LARS's", f"{violation(ours).max():.0e}; {violation(lars).max():.0e}")
    yield Result("Atoms per row", f"{(ours > 0).sum(axis=1).mean():.1f}")
    yield from _against_spams(points, dictionary, penalty)


def _against_spams(points: np.ndarray, dictionary: np.ndarray, penalty: float) -> Iterator[Result]:
    """SPAMS is under the GPL, so only this benchmark uses it."""
    import spams

    def objective(rows: np.ndarray, atoms: np.ndarray, codes: np.ndarray | None = None) -> float:
        codes = sparse_codes(rows, atoms, penalty=penalty) if codes is None else codes
        return float(((rows - codes @ atoms) ** 2).sum() / 2 + penalty * codes.sum()) / len(rows)

    def within(name: str, theirs: float, ours: float, objectives: tuple[float, float]) -> Result:
        measured = "{:.2f}x ({:.3g} s against {:.3g} s; objective {:.6f} against {:.6f})"
        met = ours <= MOST_OVER_SPAMS * theirs and objectives[0] <= objectives[1] * (1 + 1e-9)
        return Result(
            name, measured.format(ours / theirs, ours, theirs, *objectives), f"at most {MOST_OVER_SPAMS}x", met
        )

    rows, options = points[TEACHERS:], {"lambda1": penalty, "numThreads": numba.config.NUMBA_NUM_THREADS}
    columns, atoms = np.asfortranarray(rows.T), np.asfortranarray(dictionary.T)
    theirs, their_codes = timed(lambda: spams.lasso(columns, D=atoms, pos=True, **options), 5)
    ours, codes = timed(lambda: sparse_codes(rows, dictionary, penalty=penalty), 5)
    objectives = objective(rows, dictionary, codes), objective(rows, dictionary, their_codes.toarray().T)
    yield within("Sparse coding, our time over SPAMS's", theirs, ours, objectives)

    # SPAMS learns online and has no stopping rule. We get the fewest rounds that match what it has reached.
    for size, batches in product((TEACHERS, 1500), (30, 300)):
        rows, learn = points[:size], partial(spams.trainDL, K=ATOMS, posAlpha=True, verbose=False, **options)
        theirs, learned = timed(partial(learn, np.asfortranarray(rows.T), iter=batches))
        goal = objective(rows, learned.T)
        for rounds in (2, 3, 5, 8, 12, 20, 30, 50, 100, 200, 400):
            limits = {"max_rounds": rounds, "tolerance": 0.0}
            ours, learned = timed(partial(learn_dictionary, rows, atoms=ATOMS, penalty=penalty, **limits))
            if (reached := objective(rows, learned)) <= goal:
                break
        name = f"Dictionary of {size:,} rows, our time over SPAMS's at {batches} batches"
        yield within(name, theirs, ours, (reached, goal))
