"""Naming a model, and saying which label is which of its classes."""

from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from secondguess.data.dataset import Dataset
from secondguess.data.labels import match_labels
from secondguess.errors import UserError
from secondguess.launching import models
from secondguess.model import heads
from secondguess.phrasing import listing
from secondguess.runs.workspace import Workspace
from secondguess_dashboard.widgets import text

LISTED_LABELS = 8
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


def choose_label_map(dataset: Dataset, model: Choice) -> dict[str, str] | None:
    """Empty where the analysis needs none, and None while it is not whole."""
    labels, usual = list(dataset.describe()["classes"]), dict[str, str | None]()
    classes, known = model.classes, heads.TARGET_LABELS if "target" in model.options else {}
    if not labels:
        return {}
    for group in (*([label] for label in labels), labels):  # Together they settle whether numbers are names.
        with suppress(UserError):
            usual |= {label: classes[position] for label, position in match_labels(group, classes, known).items()}
    usual, key = {label: usual.get(label) for label in labels}, hash((*labels, *classes))
    inferable = heads.are_unnamed(classes) and not any(usual.values()) and 2 <= len(labels) <= len(classes)
    st.caption("Which class is each of the file's labels?")
    chosen = _boxes(usual, classes, key, inferable) if len(labels) <= LISTED_LABELS else _editor(usual, classes, key)
    if inferable and not any(chosen.values()):
        text.note("Left empty, they are worked out from the model's predictions.")
        return {}
    if missing := [label for label, name in chosen.items() if not name]:
        text.notice([f"Choose a class for {listing(missing, 5)}, or another label column."])
        return None
    return {} if chosen == usual else {label: str(name) for label, name in chosen.items()}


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
