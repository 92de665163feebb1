"""Finding rows in a run, and what there is to know about one of them."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.geometry import Region, neighbours, project
from secondguess.caching import cached
from secondguess.multi_label import MultiLabel

AnyRun = TypeVar("AnyRun", bound=BaseRun)
ColumnKind = Literal["category", "number", "text"]

EMPTY = "(empty)"
MAX_CATEGORIES = 500
MAX_NUMBER_CATEGORIES = 12


@dataclass(frozen=True)
class ColumnFilter:
    """A condition on one of the file's own columns."""

    column: str
    values: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None
    contains: str = ""


@dataclass(frozen=True)
class RowFilter:
    """Conditions that must all hold. `wrong=None` takes errors and correct rows alike."""

    wrong: bool | None = True
    label: str | None = None
    prediction: str | None = None
    split: str | None = None
    confidence: tuple[float, float] = (0.0, 1.0)
    search: str = ""
    column: ColumnFilter | None = None
    length: tuple[int, int] | None = None
    """In words."""
    atom: int | None = None
    region: Region | None = None
    mistaken: str | None = None
    """A class that the row has and the prediction lacks, or the other way round."""


@cached(16)
def find_rows(run: BaseRun, conditions: RowFilter, *, estimator: str, surest_first: bool = True) -> pd.Index:
    """The ids of the rows that meet the conditions, in the estimator's order."""
    rows = run.rows
    keep = rows["confidence"].between(*conditions.confidence)
    if conditions.wrong is not None:
        keep &= rows["wrong"] == conditions.wrong
    for column, name in (("label", conditions.label), ("prediction", conditions.prediction)):
        if name is not None:
            keep &= run.task.has(rows[column], run.classes.index(name))
    if conditions.mistaken is not None:
        has = [run.task.has(rows[name], run.classes.index(conditions.mistaken)) for name in ("label", "prediction")]
        keep &= has[0] != has[1]
    if conditions.split is not None:
        keep &= rows["split"] == conditions.split
    if conditions.search:
        found = _contains(rows["text"], conditions.search)
        keep &= found | _contains(rows["text_pair"], conditions.search) if run.has_pairs else found
    if conditions.column is not None:
        keep &= _meets(run.other_columns[conditions.column.column], conditions.column)
    if conditions.length is not None:
        keep &= run.lengths.between(*conditions.length)
    if conditions.atom is not None:
        keep &= rows.index.isin(run.sue_terms.index[run.sue_terms["atom"] == conditions.atom])
    if conditions.region is not None:
        points = project(run, conditions.region.layout)
        keep &= rows.index.isin(points.index[conditions.region.holds(points)])
    order = _order(run, estimator, surest_first)
    return rows.index[order[keep.to_numpy()[order]]]


def surest_errors(run: BaseRun, most: int) -> pd.Index:
    """As Failures lists them at first."""
    return find_rows(run, RowFilter(), estimator="sr")[:most]


@cached(50)
def describe_column(run: BaseRun, column: str) -> tuple[ColumnKind, list[str]]:
    """How a column is best filtered, and for a category its values, commonest first."""
    shown = as_shown(run.other_columns[column])
    counts = shown.value_counts()
    if len(counts) > MAX_NUMBER_CATEGORIES and as_numbers(shown[shown != EMPTY]).notna().all():
        return "number", []
    if len(counts) <= MAX_CATEGORIES and counts.index.str.len().max() <= 100:
        return "category", counts.index.tolist()
    return "text", []


def row_listing(run: BaseRun, ids: pd.Index, *, estimator: str | None = None) -> pd.DataFrame:
    """The rows as a reader wants them, with the classes by name."""
    listing = run.named_rows(ids)[["row", "split", "text", "text_pair", "confidence", "label", "prediction"]]
    return listing if estimator is None else listing.assign(**{f"u_{estimator}": run.scores.loc[ids, estimator]})


def row_probabilities(run: BaseRun, row_id: int, *, top: int = 5) -> pd.DataFrame:
    """The likeliest classes, and the true one wherever it stands."""
    probability = run.task.probabilities(run.logits[run.rows.index.get_loc(row_id)])
    table = pd.DataFrame({"class": run.classes, "probability": probability})
    table["is_label"] = run.task.tally([run.rows.at[row_id, "label"]]) > 0
    is_predicted = pd.Series(run.task.tally([run.rows.at[row_id, "prediction"]]) > 0)
    table = table.sort_values("probability", ascending=False, kind="stable")
    return table[(np.arange(len(table)) < top) | table["is_label"] | is_predicted[table.index]]


def class_at_fault(run: BaseRun, row_id: int) -> int:
    """The one whose saliency says most about an error: with several labels, the one that is most surely wrong."""
    if not (isinstance(run.task, MultiLabel) and run.has("labels")):
        return run.leading_class(row_id)
    logits = run.logits[[run.rows.index.get_loc(row_id)]]
    return int(run.task.worst_labels(logits, [run.rows.at[row_id, "label"]])[0])


def percentiles(run: BaseRun, scores: pd.Series) -> pd.DataFrame:
    """Under each estimator, a text's `score` and the share of test rows that are more certain; ties count half."""
    tested = _sorted_test_scores(run)
    below = [tested[key].searchsorted(v) + tested[key].searchsorted(v, side="right") for key, v in scores.items()]
    percentile = np.array(below) / (2 * run.split_sizes["test"])
    names = {"estimator": scores.index, "name": scores.index.map(run.estimator_name)}
    return pd.DataFrame(names | {"score": scores.to_numpy(), "percentile": percentile})


def row_columns(run: BaseRun, row_id: int) -> dict[str, str]:
    """The row's values in the file's own columns."""
    return {name: as_shown(column.loc[[row_id]]).iloc[0] for name, column in run.other_columns.items()}


def conflicting_rows(run: BaseRun, row_id: int) -> pd.DataFrame:
    """Rows with the same text and another label."""
    rows, row = run.rows, run.rows.loc[row_id]
    return row_listing(run, rows.index[(rows["text_id"] == row["text_id"]) & (rows["label"] != row["label"])])


@cached(64)
def find_text(run: BaseRun, texts: tuple[str, ...]) -> int | None:
    """The id of the first row with exactly this text and pair."""
    text, pair = (*texts, "")[:2]
    ids = run.rows.index[(run.rows["text"] == text) & (run.rows["text_pair"] == pair)]
    return int(ids[0]) if len(ids) else None


def neighbour_listing(run: BaseRun, row_id: int, most: int) -> pd.DataFrame:
    """The rows that the model takes to be most like this one, with their `similarity`."""
    similarity = neighbours(run, row_id, most)
    return row_listing(run, similarity.index).assign(similarity=similarity)


def counterpart(run: BaseRun, others: list[AnyRun]) -> AnyRun | None:
    """For a TATU model's run, one of the same data whose model is not, and the other way round."""

    def likeness(other: BaseRun) -> int:
        ours, theirs = run.record.data, other.record.data
        # Every DataFrame has the same name, and no command.
        same_name = ours.name == theirs.name and bool(run.record.command)
        return 2 * (ours.hash == theirs.hash) + same_name

    return max(
        (other for other in others if other.is_tatu != run.is_tatu and likeness(other)), key=likeness, default=None
    )


def force_terms(run: BaseRun, ids: pd.Index) -> pd.DataFrame:
    """The `id`, `atom`, `weight` and `contribution` of each active atom of these rows."""
    terms, wanted = run.sue_terms, np.unique(ids)
    ranges = zip(*(terms.index.searchsorted(wanted, side=side) for side in ("left", "right")), strict=True)
    return terms.iloc[[place for start, end in ranges for place in range(start, end)]].reset_index(names="id")


def as_shown(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("").replace("", EMPTY)


def as_numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column, errors="coerce").astype(float)


@cached(24)
def _order(run: BaseRun, estimator: str, surest_first: bool) -> np.ndarray:
    return np.argsort(run.scores[estimator].to_numpy() * (1 if surest_first else -1), kind="stable")


@cached()
def _sorted_test_scores(run: BaseRun) -> dict[str, np.ndarray]:
    return {key: np.sort(run.scores[key].to_numpy()[run.is_test]) for key in run.scores}


def _contains(column: pd.Series, wanted: str) -> pd.Series:
    return column.str.contains(wanted, case=False, regex=False)


def _meets(column: pd.Series, condition: ColumnFilter) -> pd.Series:
    keep = pd.Series(True, index=column.index)
    if condition.values:
        keep &= as_shown(column).isin(condition.values)
    if condition.contains:
        keep &= _contains(as_shown(column), condition.contains)
    if condition.low is not None:
        keep &= as_numbers(column) >= condition.low
    if condition.high is not None:
        keep &= as_numbers(column) <= condition.high
    return keep
