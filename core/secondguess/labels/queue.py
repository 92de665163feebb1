"""The order in which a run's labels are worth checking."""

import numpy as np
import pandas as pd

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached
from secondguess.data.splits import in_use
from secondguess.estimators import Outputs
from secondguess.estimators.label_doubt import Doubt, doubt_labels, doubt_sets
from secondguess.labels.labelled_file import LabelledFile
from secondguess.multi_label import MultiLabel
from secondguess.store.row_keys import row_keys

SAMPLE_ROWS = 50
SAMPLE_EVERY = 4
"""Every fourth place goes to the random sample."""


class Queue:
    """All about a run's review that does not change as rows are marked."""

    def __init__(self, run: BaseRun) -> None:
        self.run = run

    @property
    @cached()
    def file(self) -> LabelledFile:
        return LabelledFile.analysed_in(self.run)

    @property
    @cached()
    def keys(self) -> pd.Series:
        """Each row's key, by id."""
        rows = self.file.rows
        texts, pairs, labels = (rows[name].tolist() for name in ("text", "text_pair", "file_label"))
        return pd.Series(row_keys(texts, pairs, labels, self.run.task.label_classes), rows.index, dtype="str")

    @property
    @cached()
    def doubt(self) -> Doubt:
        run, rows = self.run, self.run.rows
        if isinstance(task := run.task, MultiLabel):
            found = doubt_sets(run.logits, task.members(rows["label"]))
            return found._replace(alternative=task.outcomes(found.alternative))
        fitted, outputs = (
            np.flatnonzero(in_use(rows, "calibration")),
            Outputs(run.logits[:, : len(task.label_classes)], run.embeddings if run.has("embeddings") else None),
        )
        return doubt_labels(outputs, rows["label"].to_numpy(), rows["group"].to_numpy(), fitted, seed=run.record.seed)

    @property
    @cached()
    def sample(self) -> pd.Index:
        """Test rows on which the model agrees with the label. The keys are hashes, so their order is a random one that
        other runs of these rows share."""
        agreeing = self.keys[self.run.is_test & ~self.run.rows["wrong"]]
        return agreeing.drop_duplicates().sort_values().index[:SAMPLE_ROWS]

    @property
    @cached()
    def order(self) -> pd.Index:
        """The ids, with one for each set of identical rows."""
        ranked = self.keys.iloc[np.argsort(-self.doubt.doubt, kind="stable")].drop_duplicates()
        ranked = ranked.index[~ranked.isin(self.keys[self.sample])].to_numpy()
        places = np.minimum((SAMPLE_EVERY - 1) * np.arange(1, len(self.sample) + 1), len(ranked))
        return pd.Index(np.insert(ranked, places, self.sample))

    def listing(self, ids: pd.Index) -> pd.DataFrame:
        """The rows as a reader wants them."""
        return browsing.row_listing(self.run, ids)

    def row_title(self, row_id: int) -> str:
        return self.run.row_title(row_id)

    def alternative(self, row_id: int) -> str:
        return self.run.task.name(self.doubt.alternative[self.file.rows.index.get_loc(row_id)])
