"""Which sets of rows have more than their share of the errors."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

from secondguess.metrics.binomial import holm, rate_interval

SIGNIFICANCE = 0.05
MIN_ROWS = 5
"""A smaller set is not tried, since it would only make the correction harsher."""


def excess_errors(members: sparse.csr_array, errors: np.ndarray) -> np.ndarray:
    """How many more errors each set has than the overall rate would give it. `members` is shaped (rows, sets)."""
    return members.T @ (errors - errors.mean()) if len(errors) else np.zeros(members.shape[1])


def compare_slices(
    members: sparse.csr_array, errors: np.ndarray, groups: np.ndarray, counted: np.ndarray
) -> pd.DataFrame:
    """For each set its `rows`, `errors`, `excess_errors`, and its `error_rate` from `low` to `high`.

    `p_value` is that of Fisher's exact test against the other rows, on the positions `counted`, corrected for the
    number of sets that are `tried`. So the chance that any set is `weak` by luck is at most 5%.
    """
    members, errors = members.astype(float), errors.astype(float)
    rows, wrong = members.sum(axis=0), members.T @ errors
    rate = np.divide(wrong, rows, out=np.full(len(rows), np.nan), where=rows > 0)
    group_of_row = np.unique(groups, return_inverse=True)[1]
    by_group = sparse.csr_array((np.ones(len(groups)), (group_of_row, np.arange(len(groups)))))
    # Rows of one group are not independent, so the interval is as wide as the groups' number makes it.
    distinct = ((by_group @ members) > 0).sum(axis=0)
    low, high = rate_interval(np.nan_to_num(rate) * distinct, distinct)

    sizes, hits = members[counted].sum(axis=0), members[counted].T @ errors[counted]
    tried, p_values = (sizes >= MIN_ROWS) & (sizes < len(counted)), np.full(len(rows), np.nan)
    p_values[tried] = holm(stats.hypergeom.sf(hits[tried] - 1, len(counted), errors[counted].sum(), sizes[tried]))
    table = {"rows": rows.astype(int), "errors": wrong.astype(int), "excess_errors": excess_errors(members, errors)}
    table |= {"error_rate": rate, "low": low, "high": high, "p_value": p_values}
    return pd.DataFrame(table | {"tried": tried, "weak": p_values <= SIGNIFICANCE})
