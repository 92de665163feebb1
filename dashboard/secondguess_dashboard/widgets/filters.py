"""The controls that choose rows."""

import re
from typing import Any

import streamlit as st

from secondguess.analysis import atoms, browsing
from secondguess.analysis.browsing import ColumnFilter, RowFilter
from secondguess.analysis.geometry import Region
from secondguess.diagnosis.hypotheses import problem_by_id
from secondguess.diagnosis.problem import Problem
from secondguess.errors import UserError
from secondguess.run import Run
from secondguess.serving import access
from secondguess_dashboard import cache
from secondguess_dashboard.glossary import HELP
from secondguess_dashboard.page_views import FailuresView
from secondguess_dashboard.widgets import controls

OUTCOMES = {"Errors": True, "Correct": False, "All": None}
LINKED = ("atom", "length", "region", "problem")
"""Filters that other pages set, and that have no control."""
OF_THE_COLUMN = ("is", "contains", "min", "max")
NEW_LIST: dict[str, Any] = {"resets": ["row"]}


class UnknownRowsError(UserError):
    """The address has a linked condition that cannot be applied."""


def row_filters(run: Run, view: FailuresView) -> tuple[RowFilter, str]:
    """The conditions, and the estimator to sort by."""
    labelled, keys = run.has("labels"), {run.estimator_name(key): key for key in run.estimators}
    optional, label, outcome, split = NEW_LIST | {"placeholder": "Any"}, None, "All", None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        title = "Most confident by" if labelled else "Least certain by"
        name = controls.select(view, "estimator", title, list(keys), help=HELP["estimators"], width=170, **NEW_LIST)
        noun, mistaken = "label" if run.task.multi_label else "class", None
        if labelled and run.task.multi_label:
            mistaken = controls.select_any(view, "mistaken", "Wrong on the label", run.classes, **optional)
        if labelled:
            label = controls.select_any(view, "true", f"True {noun}", run.task.label_classes, **optional)
        prediction = controls.select_any(view, "predicted", f"Predicted {noun}", run.classes, **optional)
        search = controls.words(
            view, "search", "Text contains", placeholder="Search", icon=":material/search:", **NEW_LIST
        )
        with st.popover("More filters", icon=":material/filter_list:"):
            if labelled:
                outcome = controls.segments(view, "show", "Show", list(OUTCOMES), **NEW_LIST)
                splits = [split for split, rows in run.split_sizes.items() if rows]
                split = controls.select_any(view, "split", "Split", splits, **optional)
            low, high = controls.slider(
                view, "confidence", "Confidence", 0.0, 100.0, step=0.1, format="%.1f%%", **NEW_LIST
            )
            column = _column_filter(run, view)
    confidence = low / 100, high / 100
    linked = _linked(run, view)
    return RowFilter(OUTCOMES[outcome], label, prediction, split, confidence, search, column, *linked, mistaken), keys[
        name
    ]


def view_of(conditions: RowFilter) -> dict[str, Any]:
    """The address of a slice's errors."""
    view: dict[str, Any] = {"true": conditions.label, "atom": conditions.atom, "split": "test"}
    view["length"] = conditions.length and "{}-{}".format(*conditions.length)
    if column := conditions.column:
        view |= {"column": column.column, "is": column.values or None, "min": column.low, "max": column.high}
    return view


def linked_conditions(run: Run, conditions: RowFilter) -> list[tuple[str, str]]:
    """Those that another page has set."""
    found = [] if conditions.atom is None else [("uses", atoms.title(run, conditions.atom))]
    found += [("length", "{} to {} words".format(*conditions.length))] if conditions.length else []
    return found + ([("map", "selected region")] if conditions.region else [])


def linked_problem(run: Run, key: str | None) -> Problem | None:
    problem = None if key is None else problem_by_id(cache.database(), run, key)
    if key is not None and problem is None:
        raise UnknownRowsError("This link selects rows by a problem that this run does not have.")
    return problem


def _linked(run: Run, view: FailuresView) -> tuple[tuple[int, int] | None, int | None, Region | None]:
    """Without one of these, the list would be of other rows than the link promised."""
    length = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", view.length or "")
    region = Region.parse(view.region or "") if run.has("embeddings") else None
    if region and region.layout == "tsne" and access.is_read_only():
        raise UnknownRowsError("This link selects rows on the t-SNE map, which a read-only dashboard does not lay out.")
    is_known = view.atom is None or ("sue" in run.estimators and view.atom in run.atoms.index)
    if not is_known or (view.length and not length) or (view.region and not region):
        raise UnknownRowsError("This link selects rows by an atom, a length or a region that this run does not have.")
    return (int(length[1]), int(length[2])) if length else None, view.atom, region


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


def _column_filter(run: Run, view: FailuresView) -> ColumnFilter | None:
    if run.other_columns.columns.empty:
        return None
    offered, resets = list(run.other_columns), ["row", *OF_THE_COLUMN]
    if (
        column := controls.select_any(view, "column", "Column of the file", offered, placeholder="None", resets=resets)
    ) is None:
        return None
    kind, values = browsing.describe_column(run, column)
    if kind == "category":
        return ColumnFilter(
            column, tuple(controls.several(view, "is_", "Is one of", values, placeholder="Any", **NEW_LIST))
        )
    if kind == "text":
        return ColumnFilter(column, contains=controls.words(view, "contains", "Contains", **NEW_LIST))
    with st.container(horizontal=True, wrap=False):
        low = controls.number(view, "min", "At least", format="%.15g", **NEW_LIST)
        high = controls.number(view, "max", "At most", format="%.15g", **NEW_LIST)
    return ColumnFilter(column, low=low, high=high)
