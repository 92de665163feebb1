"""Naming a model, and saying which label is which of its classes."""

from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from secondguess.data.dataset import Dataset
from secondguess.data.labels import find_matching, format_label_map
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import UserError
from secondguess.launching import models
from secondguess.model import heads
from secondguess.phrasing import listing
from secondguess.pipeline.plan_labels import plan_matching
from secondguess.runs.workspace import Workspace
from secondguess_dashboard.widgets import text

LISTED_LABELS = 8
SET_ASIDE, ONE_LABEL = "(set these rows aside)", "(it picks one class)"
HEAD_HELP = "This model does not say whether it gives one label or several. If several, choose the one to analyse."
MODEL_HELP = "Type a name on Hugging Face. Folders are offered from the workspace's runs, and from its models/ folder."
THRESHOLD_HELP = "If production flags a class from some probability up, analyse those predictions."


class Choice(NamedTuple):
    name: str
    config: dict[str, Any]
    options: dict[str, Any]
    classes: list[str]


@st.cache_data(ttl=300, max_entries=50, show_spinner="Looking for the model")
def _config(name: str, workspace: str) -> dict[str, Any]:
    return models.model_config(name, Workspace(workspace))


def choose_model() -> Choice | None:
    workspace = Workspace()
    offered = models.offered_models(workspace)
    name = st.selectbox(
        "Model", offered, None, placeholder="owner/model", accept_new_options=True, help=MODEL_HELP, key="model"
    )
    if not (name := (name or "").strip()):
        return None
    try:
        config, options = _config(name, str(workspace.root)), dict[str, Any]()
        if heads.is_multi_label(config):
            options["target"] = st.selectbox("Output to analyse", heads.outputs_of(config, name), key=f"target {name}")
        elif not config.get("problem_type"):
            outputs = [ONE_LABEL, *heads.outputs_of(config, name)]
            output = st.selectbox(
                "Output to analyse", outputs, None, placeholder="All", help=HEAD_HELP, key=f"target {name}"
            )
            options |= {} if output is None else {"softmax": True} if output == ONE_LABEL else {"target": output}
        target = options.get("target")
        classes = heads.stated_classes(config, name, target=target) or heads.classes_of(config, name, target)
    except UserError as error:
        text.notice([str(error)], warning=True)
        return None
    text.note(f"Its classes are {listing(classes, 8)}.")
    if "auto_map" in config:
        text.notice(["This model brings Python code, which a page never runs. If it needs that, use the command line."])
    if len(classes) == 2:
        options |= _threshold(classes)
    return Choice(name, config, options, classes)


def choose_labels(dataset: Dataset, model: Choice) -> dict[str, Any] | None:
    """The options that say what the labels mean. None while a label has no class and is not set aside."""
    classes, known = model.classes, heads.TARGET_LABELS if "target" in model.options else {}
    usable = with_usable_labels(dataset, classes, known)
    if not (labels := list(usable.describe()["classes"])):
        return {}
    usual, key = _usual_classes(usable, labels, classes, known), hash((*labels, *classes))
    inferable = heads.are_unnamed(classes) and not any(usual.values()) and 2 <= len(labels) <= len(classes)
    st.caption("Which class is each of the file's labels?")
    offered = [*classes, SET_ASIDE]
    chosen = _boxes(usual, offered, key, inferable) if len(labels) <= LISTED_LABELS else _editor(usual, offered, key)
    if set_aside := usable.warnings[len(dataset.warnings) :]:
        text.note(" ".join(set_aside))
    options = {"ignore_label": tuple(label for label, name in chosen.items() if name == SET_ASIDE)}
    chosen = {label: name for label, name in chosen.items() if name != SET_ASIDE}
    if inferable and chosen and not any(chosen.values()):
        text.note("Left empty, they are worked out from the model's predictions.")
        return options
    if (missing := [label for label, name in chosen.items() if not name]) or not chosen:
        text.notice([f"Choose a class for {listing(missing or labels, 5)}, or another label column."])
        return None
    label_map = None if chosen == usual else format_label_map({label: str(name) for label, name in chosen.items()})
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
        )
    return chosen


def _editor(usual: dict[str, str | None], classes: list[str], key: int) -> dict[str, str | None]:
    table = pd.DataFrame({"Label": list(usual), "Class": pd.Series(list(usual.values()), dtype=object)})
    column = st.column_config.SelectboxColumn(options=classes)
    edited = st.data_editor(
        table, column_config={"Class": column}, disabled=["Label"], hide_index=True, height=250, key=f"classes {key}"
    )
    return {label: name if isinstance(name, str) else None for label, name in edited.itertuples(index=False)}


def _threshold(classes: list[str]) -> dict[str, Any]:
    left, right = st.columns(2)
    positive = left.selectbox("Flag the class", classes, None, placeholder="The likelier one", help=THRESHOLD_HELP)
    if positive is None:
        return {}
    threshold = right.number_input("From a probability of", 0.0001, 0.9999, 0.5, 0.05, "%g")
    return {"positive": positive, "decision_threshold": round(threshold, 10)}
