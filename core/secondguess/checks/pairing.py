"""The rows on which two runs can be fairly compared."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.slices import membership
from secondguess.checks.lines import Line
from secondguess.comparison.changes import changed_rows, shared_rows
from secondguess.data.splits import link
from secondguess.errors import UserError
from secondguess.messages import FLATTERING
from secondguess.metrics.paired import sign_tests


class Subset(NamedTuple):
    kind: str
    name: str
    members: np.ndarray
    """Positions among the paired rows."""
    details: dict[str, Any] = {}  # noqa: RUF012 - it is only read
    """Further fields of its `Line`."""


class Pairs:
    """`rows` are as `shared_rows` gives them. `in_old` and `in_new` are their positions in each run."""

    def __init__(self, old: BaseRun, new: BaseRun) -> None:
        for run in (old, new):
            run.require("labels", "A check")
            if unfair := [warning for warning in run.record.warnings if warning.code == FLATTERING]:
                raise UserError(unfair[0].after(f"The rows of '{run.name}' are no fair test of its model. "))
        if old.task.multi_label != new.task.multi_label:
            raise UserError(
                f"Only one of the runs '{new.name}' and '{old.name}' is multi-label.",
                "To check one of its labels, analyse that alone with {target}.",
            )
        self.old, self.new, shared = old, new, shared_rows(old, new)
        in_old, in_new = old.rows.index.get_indexer(shared.index), new.rows.index.get_indexer(shared["other"])
        is_fair = ~(old.is_spare[in_old] | new.is_spare[in_new])
        if not is_fair.any():
            raise UserError(
                f"The runs '{new.name}' and '{old.name}' have no row in common that both can be measured on. Analyse "
                "both models on the same file. Imported outputs need their texts, or the same labels in the same order."
            )
        self.rows, self.in_old, self.in_new = shared[is_fair], in_old[is_fair], in_new[is_fair]
        self.groups = link(old.rows["group"].to_numpy()[self.in_old], new.rows["group"].to_numpy()[self.in_new])
        self.counts = {
            "paired": len(self.rows),
            "only_old": len(old.rows) - len(shared),
            "only_new": len(new.rows) - len(shared),
            "set_aside": len(shared) - len(self.rows),
            "relabelled": int(self.rows["relabelled"].sum()),
        }

    def accuracy_lines(self, subsets: list[Subset]) -> Iterator[Line]:
        if not (subsets := [one for one in subsets if len(one.members)]):
            return
        members = membership([one.members for one in subsets], len(self.rows))
        before, after = (self.rows[name].to_numpy(float) for name in ("before", "after"))
        for one, evidence in zip(subsets, sign_tests(members, after - before, self.groups), strict=True):
            was, now = (float(1 - wrong[one.members].mean()) for wrong in (before, after))
            listed = partial(self.changed_rows, one.members)
            yield Line(one.kind, one.name, len(one.members), was, now, evidence, listed, **one.details)

    def changed_rows(self, members: np.ndarray, change: np.ndarray | None = None) -> pd.DataFrame:
        """By default, the `change` is that of being right."""
        rows = self.rows.iloc[members]
        return changed_rows(self.old, self.new, rows if change is None else rows.assign(change=change))
