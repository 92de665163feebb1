"""Non-negative sparse coding and dictionary learning."""

from secondguess.estimators.sparse.dictionary import learn_dictionary
from secondguess.estimators.sparse.lasso import sparse_codes

__all__ = ["learn_dictionary", "sparse_codes"]
