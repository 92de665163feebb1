"""Where the problems lie on a flat map of the texts."""

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.geometry import Layout, main_axes, tsne_layout
from secondguess.caching import cached
from secondguess.diagnosis.stored import row_problems, sampled_corpus

OTHER_ROWS, PROBLEM_ROWS = 1000, 80
"""The most that are drawn of the rows in no problem, and of each problem."""


@cached(2)
def problem_layout(run: BaseRun, layout: Layout) -> pd.DataFrame:
    """The `x`, `y` and `problem` of some rows, by id."""
    corpus = sampled_corpus(run)
    problems = row_problems(run)[corpus.rows.index].reset_index(drop=True).sample(frac=1, random_state=0)
    turns = problems.fillna("").groupby(problems.fillna("")).cumcount()
    drawn = corpus.take(np.sort(problems.index[turns < np.where(problems.isna(), OTHER_ROWS, PROBLEM_ROWS)]))
    points = drawn.points.astype(np.float64) - drawn.points.mean(axis=0)
    turned = np.pad(points @ main_axes(points), ((0, 0), (0, 2)))
    flat = tsne_layout(turned, rounds=350) if layout == "tsne" and len(points) > 4 and points.any() else turned
    return pd.DataFrame(flat[:, :2], drawn.rows.index, ["x", "y"]).assign(problem=row_problems(run))
