import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import DictionaryLearning, sparse_encode
from sklearn.linear_model import Lasso

from secondguess import UserError
from secondguess.arrays import to_numpy, unit_rows
from secondguess.estimators import learn_dictionary, sparse_codes
from secondguess.estimators.sparse.lasso import solve


def near_parallel(rows, width, seed):
    """Rows that share one strong direction, as fine-tuned embeddings do."""
    generator = np.random.default_rng(seed)
    return unit_rows(np.linspace(-1, 1, width) * 4 + generator.normal(size=(rows, width)))


def objective(rows, dictionary, penalty):
    codes = sparse_codes(rows, dictionary, penalty=penalty)
    return ((rows - codes @ dictionary) ** 2).sum() / 2 + penalty * codes.sum()


def assert_optimal(rows, dictionary, codes, penalty):
    gradient = (rows - codes @ dictionary) @ dictionary.T - penalty
    assert (codes >= 0).all()
    assert gradient.max() < 1e-8
    assert np.abs(gradient[codes > 0]).max(initial=0) < 1e-8


@pytest.mark.slow
def test_codes_equal_scikit_learns(place):
    rows, dictionary = near_parallel(150, 64, 0), near_parallel(48, 64, 1)
    lars = sparse_encode(rows, dictionary, algorithm="lasso_lars", alpha=0.04, positive=True)
    # Positive LARS can stop short of the optimum, so the values come from coordinate descent.
    descent = Lasso(0.04 / 64, positive=True, fit_intercept=False, tol=1e-14, max_iter=100_000)
    expected = descent.fit(dictionary.T, rows.T).coef_
    codes = to_numpy(sparse_codes(place(rows), place(dictionary), penalty=0.04))
    assert 4 < (expected > 0).sum(axis=1).mean() < 30
    np.testing.assert_array_equal(codes > 0, lars > 1e-12)
    np.testing.assert_allclose(codes, expected, atol=1e-8)


@given(
    seed=st.integers(0, 10_000),
    atoms=st.integers(1, 40),
    width=st.integers(1, 12),
    penalty=st.sampled_from([0.0, 0.001, 0.05, 0.5, 2.0]),
    kind=st.sampled_from(["normal", "repeated", "integer"]),
)
@pytest.mark.slow
def test_codes_meet_the_kkt_conditions(place, seed, atoms, width, penalty, kind):
    generator = np.random.default_rng(seed)
    rows, dictionary = generator.normal(size=(12, width)), generator.normal(size=(atoms, width))
    if kind == "repeated":
        dictionary = dictionary[generator.integers(atoms, size=atoms)]
    if kind == "integer":
        rows, dictionary = rows.round(), dictionary.round()
    rows, dictionary = unit_rows(rows), unit_rows(dictionary)
    codes = to_numpy(sparse_codes(place(rows), place(dictionary), penalty=penalty))
    assert_optimal(rows, dictionary, codes, penalty)


def test_no_rows_give_no_codes(place):
    assert sparse_codes(place(np.zeros((0, 3))), place(np.eye(3)), penalty=0.1).shape == (0, 3)


@pytest.mark.parametrize(
    ("rows", "penalty", "message"),
    [([[1.0]], 0.1, "one width"), ([[1.0, 0.0]], -1, "0 or more"), ([[np.nan, 0.0]], 0.1, "finite")],
)
def test_bad_problems_are_refused(rows, penalty, message):
    with pytest.raises(UserError, match=message):
        sparse_codes(rows, np.eye(2), penalty=penalty)


def test_planted_atoms_are_recovered(place):
    generator = np.random.default_rng(0)
    planted = unit_rows(generator.normal(size=(6, 32)))
    weights = generator.random((400, 6)) * (generator.random((400, 6)) < 0.3)
    rows = unit_rows(weights[weights.any(axis=1)] @ planted)
    learned = to_numpy(learn_dictionary(place(rows), atoms=8, penalty=0.1))
    np.testing.assert_allclose(np.linalg.norm(learned, axis=1), 1)
    assert (planted @ learned.T).max(axis=1).min() > 0.97


def test_each_round_lowers_the_objective():
    rows = near_parallel(90, 24, 0)
    dictionaries = [learn_dictionary(rows, atoms=20, penalty=0.1, max_rounds=n) for n in range(6)]
    assert (np.diff([objective(rows, dictionary, 0.1) for dictionary in dictionaries]) < 0).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_dictionary_is_as_good_as_scikit_learns():
    rows = near_parallel(90, 24, 0)
    theirs = DictionaryLearning(20, alpha=0.1, max_iter=50, fit_algorithm="cd", positive_code=True, random_state=0).fit(
        rows
    )
    ours = learn_dictionary(rows, atoms=20, penalty=0.1)
    assert objective(rows, ours, 0.1) <= 1.01 * objective(rows, theirs.components_, 0.1)


@pytest.mark.parametrize(("atoms", "width"), [(12, 30), (40, 6)])
def test_any_guess_leads_to_the_same_optimum(atoms, width):
    generator = np.random.default_rng(0)
    rows, dictionary = generator.normal(size=(80, width)), generator.normal(size=(atoms, width))
    dictionary[1] = dictionary[0]
    guess = generator.random((80, atoms)) * (generator.random((80, atoms)) < 0.5)
    warm, cold = (
        solve(dictionary @ dictionary.T, rows @ dictionary.T, 0.3, guess),
        sparse_codes(rows, dictionary, penalty=0.3),
    )
    np.testing.assert_allclose(warm @ dictionary, cold @ dictionary, atol=1e-8)
    np.testing.assert_allclose(warm.sum(axis=1), cold.sum(axis=1), atol=1e-8)
