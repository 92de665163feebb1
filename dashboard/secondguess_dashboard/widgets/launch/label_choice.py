"""Saying which of a file's labels is which of the model's classes."""

from contextlib import suppress
from typing import Any

import pandas as pd
import streamlit as st

from secondguess.analysis.plan_labels import plan_matching
from secondguess.data.dataset import Dataset
from secondguess.data.labels import are_unnamed, find_matching, format_label_map, parse_label_map
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import UserError
from secondguess.models.info import TARGET_LABELS
from secondguess.phrasing import listing
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.launch.draft import Draft
from secondguess_dashboard.widgets.launch.model_choice import Choice

LISTED_LABELS = 8
NO_CLASS_CHOICES = {"ignore_label": "(set these rows aside)", "out_of_scope": "(out of scope: no class fits)"}


def choose_labels(draft: Draft, dataset: Dataset, model: Choice) -> dict[str, Any] | None:
    """The options that say what the labels mean. None while a label has no class and is not set aside."""
    classes, known = model.classes, TARGET_LABELS if "target" in model.options else {}
    usable = with_usable_labels(dataset, classes, known)
    if not (labels := list(usable.describe()["classes"])):
        return {}
    usual, key = _usual_classes(usable, labels, classes, known), hash((draft.id, *labels, *classes))
    inferable = (
        are_unnamed(classes) and not (model.multi_label or any(usual.values())) and 2 <= len(labels) <= len(classes)
    )
    st.caption("Which class is each of the file's labels?")
    offered = [*classes, *NO_CLASS_CHOICES.values()]
    earlier = parse_label_map(draft.options.get("label_map")) | {
        label: choice for option, choice in NO_CLASS_CHOICES.items() for label in draft.options.get(option, ())
    }
    start = usual | {label: name for label, name in earlier.items() if label in usual and name in offered}
    chosen = _boxes(start, offered, key, inferable) if len(labels) <= LISTED_LABELS else _editor(start, offered, key)
    if set_aside := usable.warnings[len(dataset.warnings) :]:
        text.note(" ".join(set_aside))
    options = {
        option: tuple(label for label, name in chosen.items() if name == choice)
        for option, choice in NO_CLASS_CHOICES.items()
    }
    chosen = {label: name for label, name in chosen.items() if name not in NO_CLASS_CHOICES.values()}
    if inferable and chosen and not any(chosen.values()):
        text.note("Left empty, they are worked out from the model's predictions.")
        return options
    if (missing := [label for label, name in chosen.items() if not name]) or not chosen:
        text.notice([f"Choose a class for {listing(missing or labels, 5)}, or another label column."])
        return None
    # Where the analysis is mended, the boxes are the viewer's answer to whatever it asked.
    label_map = (
        None
        if chosen == usual and draft.name is None
        else format_label_map({label: str(name) for label, name in chosen.items()})
    )
    return options | {"label_map": label_map}


def _usual_classes(
    dataset: Dataset, labels: list[str], classes: list[str], known: dict[str, str]
) -> dict[str, str | None]:
    """As the analysis would match them. Failing that, those that match by name: one number alone says nothing."""
    found: dict[str, int] = {}
    for label in labels:
        with suppress(UserError):
            found |= {} if (alone := find_matching([label], classes, known)).numbering else alone.mapping
    with suppress(UserError):
        matching, is_provisional = plan_matching([dataset], classes, known)
        found = {} if is_provisional else matching.mapping
    return {label: classes[found[label]] if label in found else None for label in labels}


def _boxes(usual: dict[str, str | None], classes: list[str], key: int, inferable: bool) -> dict[str, str | None]:
    chosen = {}
    for number, (label, name) in enumerate(usual.items()):
        left, right = st.columns(2, vertical_alignment="center")
        with left:
            text.facts([("label", label)])
        chosen[label] = right.selectbox(
            f"Class of label {number + 1}",
            classes,
            None if name is None else classes.index(name),
            placeholder="Work it out" if inferable else "Choose",
            label_visibility="collapsed",
            key=f"class {number} {key}",
            persist_state="session",
        )
    return chosen


def _editor(usual: dict[str, str | None], classes: list[str], key: int) -> dict[str, str | None]:
    table = pd.DataFrame({"Label": list(usual), "Class": pd.Series(list(usual.values()), dtype=object)})
    column = st.column_config.SelectboxColumn(options=classes)
    edited = st.data_editor(
        table, column_config={"Class": column}, disabled=["Label"], hide_index=True, height=250, key=f"classes {key}"
    )
    return {label: name if isinstance(name, str) else None for label, name in edited.itertuples(index=False)}
