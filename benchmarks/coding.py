"""Sparse coding of the demo's embeddings, against scikit-learn's LARS."""

from collections.abc import Iterator

import numpy as np
from sklearn.decomposition import sparse_encode

from benchmarks.results import Result, speed_up, timed
from secondguess.arrays import unit_rows
from secondguess.data.demo import DEMO_MODEL, demo_data
from secondguess.estimators import learn_dictionary, sparse_codes
from secondguess.model.classifier import Classifier
from secondguess.model.loading import load_model
from secondguess.model.source import find_model

ATOMS, TEACHERS, ROWS = 256, 400, 2000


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
