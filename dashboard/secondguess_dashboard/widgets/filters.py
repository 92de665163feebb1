"""The controls that choose rows. Each lives in the URL under its key."""

import re
from typing import Any

import streamlit as st

from secondguess import access
from secondguess.runs import atoms, browsing
from secondguess.runs.browsing import ColumnFilter, RowFilter
from secondguess.runs.geometry import Region
from secondguess.runs.run import Run
from secondguess_dashboard import view_state
from secondguess_dashboard.glossary import HELP

OUTCOMES = {"Errors": True, "Correct": False, "All": None}


def choose_estimator(run: Run, label: str, *, recommending: bool = False, **options: Any) -> str:
    """It starts at SR, or with no choice, which then stands for each run's recommended one."""
    keys, usual = {run.estimator_name(key): key for key in run.estimators}, run.recommendation.estimator
    view_state.start_estimator_at(None if recommending else next(iter(keys)))
    options |= {"index": None, "placeholder": f"Recommended: {run.estimator_name(usual)}"} if recommending else {}
    name = st.selectbox(label, list(keys), key="estimator", help=HELP["estimators"], bind="query-params", **options)
    return keys.get(name, usual)


def row_filters(run: Run) -> tuple[RowFilter, str]:
    """The conditions, and the estimator to sort by."""
    shared: dict[str, Any] = {"bind": "query-params", "on_change": view_state.clear_selection}
    labelled = run.has("labels")
    ranking, *classes, words, more = st.columns([3, *[4] * (1 + labelled), 5, 3], vertical_alignment="bottom")
    true, predicted = classes[0], classes[-1]
    with ranking:
        estimator = choose_estimator(
            run, "Most confident by" if labelled else "Least certain by", on_change=view_state.clear_selection
        )
    label = (
        true.selectbox("True class", run.classes, index=None, placeholder="Any", key="true", **shared)
        if labelled
        else None
    )
    prediction = predicted.selectbox(
        "Predicted class", run.classes, index=None, placeholder="Any", key="predicted", **shared
    )
    search = words.text_input("Text contains", placeholder="Search", icon=":material/search:", key="search", **shared)
    with more.popover("More filters", icon=":material/filter_list:", width="stretch"):
        outcome, split = "All", None
        if labelled:
            outcome = st.segmented_control(
                "Show", list(OUTCOMES), default="Errors", required=True, key="show", **shared
            )
            splits = [split for split, rows in run.split_sizes.items() if rows]
            split = st.selectbox("Split", splits, index=None, placeholder="Any", key="split", **shared)
        low, high = st.slider(
            "Confidence",
            0.0,
            100.0,
            (0.0, 100.0),
            step=0.1,
            format="%.1f%%",
            key="confidence",
            **shared,
        )
        column = _column_filter(run, shared)
    confidence = low / 100, high / 100
    return RowFilter(OUTCOMES[outcome], label, prediction, split, confidence, search, column, *_linked(run)), estimator


def view_of(conditions: RowFilter) -> dict[str, str]:
    """The URL's parameters for the conditions of a slice."""
    view: dict[str, Any] = {"true": conditions.label, "atom": conditions.atom, "split": "test"}
    view["length"] = conditions.length and "{}-{}".format(*conditions.length)
    if column := conditions.column:
        view |= {"column": column.column, "is": next(iter(column.values), None), "min": column.low, "max": column.high}
    return {key: str(value) for key, value in view.items() if value is not None}


def linked_conditions(run: Run, conditions: RowFilter) -> list[tuple[str, str]]:
    """Those that another page has set."""
    found = [] if conditions.atom is None else [("uses", atoms.title(run, conditions.atom))]
    found += [("length", "{} to {} words".format(*conditions.length))] if conditions.length else []
    return found + [("map", "selected region")] * bool(conditions.region)


def _linked(run: Run) -> tuple[tuple[int, int] | None, int | None, Region | None]:
    length = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", st.query_params.get("length", ""))
    atom = view_state.whole_number("atom")
    known = atom is not None and "sue" in run.estimators and atom in run.atoms.index
    region = Region.parse(st.query_params.get("region", "")) if run.has("embeddings") else None
    if region and region.layout == "tsne" and access.is_read_only():
        region = None
    return (int(length[1]), int(length[2])) if length else None, atom if known else None, region


def hidden_conditions(conditions: RowFilter) -> list[tuple[str, str]]:
    """The conditions that are set inside the popover, where they are easy to forget."""
    found = []
    if conditions.split:
        found.append(("split", conditions.split))
    if conditions.confidence != (0, 1):
        found.append(("confidence", "{:.1%} to {:.1%}".format(*conditions.confidence)))
    if column := conditions.column:
        parts = [", ".join(column.values), column.contains and f"contains {column.contains}"]
        parts += [
            f"{sign} {bound:.15g}" for sign, bound in (("≥", column.low), ("≤", column.high)) if bound is not None
        ]
        if any(parts):
            found.append((column.column, " and ".join(filter(None, parts))))
    return found


def _column_filter(run: Run, shared: dict[str, Any]) -> ColumnFilter | None:
    if run.other_columns.columns.empty:
        return None
    column = st.selectbox(
        "Column of the file",
        list(run.other_columns),
        index=None,
        placeholder="None",
        key="column",
        bind="query-params",
        on_change=view_state.leave_column,
    )
    if column is None:
        return None
    kind, values = browsing.describe_column(run, column)
    if kind == "category":
        return ColumnFilter(
            column, values=tuple(st.multiselect("Is one of", values, placeholder="Any", key="is", **shared))
        )
    if kind == "text":
        return ColumnFilter(column, contains=st.text_input("Contains", key="contains", **shared))
    left, right = st.columns(2)
    low = left.number_input("At least", value=None, format="%.15g", key="min", **shared)
    high = right.number_input("At most", value=None, format="%.15g", key="max", **shared)
    return ColumnFilter(column, low=low, high=high)
