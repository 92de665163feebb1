"""The rows whose labels are reviewed, and where they came from."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.store.manifest import ColumnNames
from secondguess.task import Task


@dataclass(frozen=True)
class LabelledFile:
    rows: pd.DataFrame
    """By id: `row`, `text`, `text_pair`, `file_label`, the `label` of the task, and whether the model is `wrong`."""
    other: pd.DataFrame
    task: Task
    columns: ColumnNames
    reading: dict[str, Any]
    source: str | None
    """Its path, if the rows were read from one file as they stand."""

    @classmethod
    def analysed_in(cls, run: BaseRun) -> "LabelledFile":
        data, is_one_file = run.record.data, run.has("model") and bool((run.rows.index == run.rows["row"]).all())
        return cls(
            run.rows, run.other_columns, run.task, data.columns, data.reading, data.source if is_one_file else None
        )

    @property
    def has_source(self) -> bool:
        return self.source is not None and os.path.isfile(self.source)  # noqa: PTH113
