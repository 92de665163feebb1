"""The rows of a run that no class fits, and how many of them each estimator catches."""

import numpy as np
import pandas as pd

from secondguess import metrics
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.text_stages import OUT_OF_SCOPE
from secondguess.caching import cached
from secondguess.data.formats.writers import free_names
from secondguess.phrasing import count, percent

COST = 0.05
"""The share of the rows in scope that may be deferred, where estimators are compared."""


def has_out_of_scope(run: BaseRun) -> bool:
    return run.has_stage(OUT_OF_SCOPE)


@cached()
def outside_rows(run: BaseRun) -> pd.DataFrame:
    """With their `split`, `group`, `prediction` and `confidence`, and whether they are `truncated`."""
    stage = run.stage(OUT_OF_SCOPE)
    logits, truncated = np.array(stage.array("logits")), np.array(stage.array("truncated"))
    found = {"prediction": run.task.predict(logits), "confidence": run.task.confidence(logits), "truncated": truncated}
    return stage.table("rows").assign(**found)


def outside_scores(run: BaseRun, estimator: str) -> np.ndarray:
    """Empty where the run has no such rows."""
    return np.array(run.stage(f"scores.{estimator}").array(OUT_OF_SCOPE)) if has_out_of_scope(run) else np.empty(0)


def tested_outside(run: BaseRun, estimator: str) -> np.ndarray:
    """The scores of those in the test split."""
    scores = outside_scores(run, estimator)
    return scores[outside_rows(run)["split"] == "test"] if len(scores) else scores


def tested(run: BaseRun, estimator: str) -> tuple[np.ndarray, np.ndarray]:
    """The scores of all test rows, in scope or not, and whether it would be an error to accept each."""
    outside, wrong = tested_outside(run, estimator), run.rows["wrong"].to_numpy()[run.is_test]
    return np.append(run.scores[estimator].to_numpy()[run.is_test], outside), np.append(
        wrong, [True] * len(outside)
    ) > 0


@cached()
def catch_table(run: BaseRun) -> pd.DataFrame:
    """By estimator, the share of them that is `caught` at the `COST`, and the `auroc` for telling them. Best first."""
    lines = {}
    for key in run.estimators:
        if len(outside := tested_outside(run, key)):
            inside = run.scores[key].to_numpy()[run.is_test]
            is_outside = np.arange(len(inside) + len(outside)) >= len(inside)
            caught = (outside > np.quantile(inside, 1 - COST, method="inverted_cdf")).mean()
            lines[key] = caught, metrics.error_auroc(np.append(inside, outside), is_outside)
    table = pd.DataFrame(list(lines.values()), list(lines), ["caught", "auroc"])
    return table.sort_values(["caught", "auroc"], ascending=False)


def summary(run: BaseRun) -> dict[str, object] | None:
    if not has_out_of_scope(run):
        return None
    rows, table = outside_rows(run), catch_table(run)
    return {"rows": len(rows), "test_rows": int((rows["split"] == "test").sum()), **table.to_dict()}


def finding(run: BaseRun) -> str | None:
    if not has_out_of_scope(run):
        return None
    rows, table, usual = outside_rows(run), catch_table(run), run.recommendation.estimator
    opening = f"No class fits {count(len(rows), 'further row')}, which the accuracy leaves out."
    if table.empty:
        return f"{opening} None of them is a test row."
    caught = (
        f"{run.estimator_name(key)} catches {percent(table.at[key, 'caught'], 0)}"
        for key in dict.fromkeys([usual, table.index[0]])
    )
    return (
        f"{opening} Of the {len(tested_outside(run, usual)):,} in the test split, {' and '.join(caught)}, at a cost of "
        f"{percent(COST, 0)} of the rows in scope."
    )


def with_out_of_scope(run: BaseRun, frame: pd.DataFrame) -> pd.DataFrame:
    """The run's `to_frame()` with these rows in their places, each with its own label."""
    if not has_out_of_scope(run):
        return frame
    rows, other = outside_rows(run), run.stage(OUT_OF_SCOPE).table("other")
    own = frame.columns[: len(frame.columns) - len(run.other_columns.columns)]
    outside = rows[["row", "split", "confidence"]].assign(
        text=rows["text"] if run.has("texts") else None,
        text_pair=rows["text_pair"].replace("", None),
        label=rows["file_label"],
        prediction=run.task.names(rows["prediction"]),
        **{f"u_{key}": outside_scores(run, key) for key in run.estimators},
    )
    joined = pd.concat([frame, outside.join(other.set_axis(free_names(other.columns, own), axis=1))], ignore_index=True)
    return joined.sort_values("row", kind="stable", ignore_index=True) if joined["row"].is_unique else joined
