"""Seeded samples of rows that agree from run to run."""

import hashlib

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError

TEXT = ["text", "text_pair"]


def ids_by_text(rows: pd.DataFrame) -> pd.Series:
    """The id of each distinct text's first row, by text and pair."""
    distinct = rows[TEXT].drop_duplicates()
    return pd.Series(distinct.index, index=pd.MultiIndex.from_frame(distinct))


def shared_rows(tables: list[pd.DataFrame], seed: int) -> list[pd.Index]:
    """The ids, in each table of rows, of the distinct texts that all of them have, in a seeded order."""
    ids = [ids_by_text(table) for table in tables]
    common = ids[0].index
    for other in ids[1:]:
        common = common.intersection(other.index, sort=False)
    # A text's turn depends on nothing else, so a larger sample extends a smaller one, in any run.
    turns = [hashlib.sha256(ascii((seed, row)).encode()).hexdigest() for row in common]
    return [pd.Index(of_table.loc[common[np.argsort(turns)]].to_numpy()) for of_table in ids]


def sample_test_rows(runs: list[BaseRun], size: int, seed: int) -> list[pd.Index]:
    """The ids, in each run, of a seeded sample of the distinct texts that are test rows in all of them."""
    found = shared_rows([run.rows[run.is_test] for run in runs], seed)
    if found[0].empty:
        raise UserError(
            "These runs have no test row in common.", "Analyse the same file with the same {seed} for each of them."
        )
    return [ids[:size] for ids in found]


def one_per_group(run: BaseRun, among: np.ndarray | pd.Series, groups: np.ndarray | None = None) -> np.ndarray:
    """The position of one seeded row of each group. Tests that take rows to be independent count only these."""
    positions = np.random.default_rng(run.record.seed).permutation(np.flatnonzero(among))
    groups = run.rows["group"].to_numpy() if groups is None else groups
    return np.sort(positions[np.unique(groups[positions], return_index=True)[1]])
