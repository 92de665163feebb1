"""Which of a run's rows may vouch for a gate, and by which labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.out_of_scope import has_out_of_scope, outside_rows
from secondguess.analysis.sampling import one_per_group
from secondguess.caching import cached
from secondguess.data.copies import likely_copies
from secondguess.data.splits import in_use, link
from secondguess.labels.earlier_labels import earlier_labels, was_all_reviewed
from secondguess.messages import FLATTERING, Message
from secondguess.task import NO_CLASS

MIN_DEV_ROWS = 200
"""With fewer, the calibration rows propose thresholds too, by their out-of-fold scores."""
MIN_TRUNCATED_ROWS = 30


class Evidence(NamedTuple):
    rows: pd.DataFrame
    """The run's rows, and then those that are out of scope, which have no label and are wrong.

    Each has the `label`, `prediction` and `wrong` that a certificate goes by, whether it is `truncated`, whether it
    `is_test`, and whether it `is_known`: in scope, and fit to learn from.
    """
    proposing: np.ndarray
    counted: np.ndarray
    """The positions of independent test rows: one of each set of copies that nothing was fitted or proposed on."""
    accepts_truncated: bool
    restored: int
    """How many test rows count as errors only by a label from before a review."""
    objections: list[Message]
    """Why no promise can rest on this run."""


@cached()
def evidence_of(run: BaseRun) -> Evidence:
    labels, predictions, truncated = (run.rows[name].to_numpy() for name in ("label", "prediction", "truncated"))
    units = run.rows["group"].to_numpy()
    # Rules and trees give unlike texts equal logits, and the run has all that such a model reads.
    if run.has("embeddings") or run.record.model.kind not in ("custom", "function", "chat"):
        embeddings = run.embeddings if run.has("embeddings") else None
        units = link(units, likely_copies(run.logits, embeddings, run.task.first_classes(labels)))
    dev, calibration = in_use(run.rows, "dev"), in_use(run.rows, "calibration")
    counted = one_per_group(run, run.is_test & ~np.isin(units, units[dev | calibration]), units)
    accepts_truncated = bool(truncated[counted].sum() >= MIN_TRUNCATED_ROWS)

    for earlier in () if was_all_reviewed(run) else earlier_labels(run):
        labels = cautious_labels(labels, earlier, predictions)
    wrong, proposing = run.task.errors(predictions, labels), dev if dev.sum() >= MIN_DEV_ROWS else dev | calibration
    rows = pd.DataFrame({"label": labels, "prediction": predictions, "wrong": wrong, "truncated": truncated})
    rows = rows.assign(is_test=run.is_test, is_known=dev | calibration)
    if has_out_of_scope(run):
        outside = outside_rows(run).reset_index(drop=True)
        is_test, splits = outside["split"] == "test", ["dev"] if dev.sum() >= MIN_DEV_ROWS else ["dev", "calibration"]
        counted = np.append(counted, len(rows) + one_per_group(run, is_test, outside["group"].to_numpy()))
        proposing = np.append(proposing, outside["split"].isin(splits))
        outside = outside.assign(label=NO_CLASS, wrong=True, is_test=is_test, is_known=False)
        rows = pd.concat([rows, outside[rows.columns]], ignore_index=True)
    return Evidence(
        rows,
        proposing,
        counted,
        accepts_truncated,
        int((wrong & ~run.rows["wrong"] & run.is_test).sum()),
        [warning for warning in run.record.warnings if warning.code == FLATTERING],
    )


def cautious_labels(corrected: np.ndarray, earlier: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """A review looks where the model disagrees, so it clears errors that it would never add. Only added ones count."""
    return np.where((corrected == predictions) & (earlier != NO_CLASS), earlier, corrected)
