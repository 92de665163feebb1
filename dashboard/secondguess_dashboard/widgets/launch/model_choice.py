"""Naming a model, and saying how its outputs are to be read."""

from typing import Any, NamedTuple

import streamlit as st

from secondguess.data.labels import are_unnamed
from secondguess.declaring import as_list, as_string
from secondguess.errors import UserError
from secondguess.models.chat.prompts import USUAL
from secondguess.models.huggingface import heads
from secondguess.options import TUNE, Settings
from secondguess.phrasing import listing
from secondguess.serving import offered_models
from secondguess.serving.offered_models import KnownModel
from secondguess.store.workspace import Workspace
from secondguess_dashboard.widgets import text
from secondguess_dashboard.widgets.launch.draft import Draft, place_of
from secondguess_dashboard.wording import BOXES

LIKELIER = "(the likelier one)"
ALL_OUTPUTS, ONE_LABEL = "(all)", "(all: it picks one class, whatever it looks like)"
SEVERAL_LABELS = "(all: a text may have several labels)"
HEAD_HELP = "A model that gives a text several labels is analysed as a whole, or for one of its outputs."
MODEL_HELP = (
    "Type a name on Hugging Face. Folders, functions and chat models are offered from the workspace's runs, and "
    "folders also from its models/."
)
THRESHOLD_HELP = "If production flags a class from some probability up, analyse those predictions."
TUNE_HELP = "For each label's best F1 on the calibration rows. Otherwise a label is given from a probability of 0.5."
ZERO_SHOT_HELP = "The model is asked of each class whether the text entails the hypothesis."
PROMPT_HELP = "`{text}`, `{pair}` and `{classes}` are filled in."


class Choice(NamedTuple):
    name: str
    config: dict[str, Any]
    """Empty for a model that is no transformer."""
    options: dict[str, Any]
    classes: list[str]
    multi_label: bool


@st.cache_data(ttl=300, max_entries=50, show_spinner="Looking for the model")
def _config(name: str, workspace: str) -> dict[str, Any]:
    return offered_models.model_config(name, Workspace(workspace))


def choose_model(draft: Draft) -> Choice | None:
    workspace = Workspace()
    known = offered_models.known_models(workspace)
    asked = draft.model, draft.options.get("endpoint")
    earlier = next(
        (title for title, one in known.items() if (one.name, one.options.get("endpoint")) == asked), draft.model
    )
    offered = list(dict.fromkeys([*known, *offered_models.offered_models(workspace), *filter(None, [earlier])]))
    hints: dict[str, Any] = {"placeholder": "owner/model", "accept_new_options": True, "help": MODEL_HELP}
    name = st.selectbox("Model", offered, place_of(earlier, offered), **hints, **draft.kept("model"))
    if not (name := (name or "").strip()):
        return None
    try:
        model = _known(draft, known[name]) if name in known else _of_transformers(draft, name, workspace)
        Settings(**model.options)
    except UserError as error:
        text.notice([error.message], warning=True)
        return None
    if len(model.classes) < 2:
        text.note("Type two or more classes, with commas between them.")
        return None
    if model.multi_label:
        is_tuned = draft.options.get("thresholds") == TUNE
        if st.checkbox("Tune the thresholds", is_tuned, help=TUNE_HELP, **draft.kept("tune")):
            model.options["thresholds"] = TUNE
    elif len(model.classes) == 2 and "endpoint" not in model.options:
        model.options.update(_threshold(draft, model.classes))
    return model


def _known(draft: Draft, model: KnownModel) -> Choice:
    options, classes = dict(model.options), model.classes
    if model.kind == "chat":
        classes = _typed_classes(draft, model.name, ", ".join(classes))
        start = draft.options.get("prompt") or options.get("prompt") or ""
        prompt = st.text_area(
            BOXES["prompt"], start, placeholder=USUAL, help=PROMPT_HELP, **draft.kept(f"prompt {model.name}")
        )
        options |= {"classes": as_string(classes) or None, "prompt": prompt.strip() or None}
    else:
        text.note(f"Its classes are {listing(classes, 8)}.")
    return Choice(model.name, {}, options, classes, model.multi_label)


def _of_transformers(draft: Draft, name: str, workspace: Workspace) -> Choice:
    config, base = _config(name, str(workspace.root)), {"base": offered_models.base_of(name, workspace)}
    if "auto_map" in config:
        text.notice(["This model brings Python code, which a page never runs. If it needs that, use the command line."])
    outputs = heads.outputs_of(config, name)
    if not are_unnamed(outputs) and heads.entailment_position(outputs) is not None:
        is_on = bool(draft.options.get("zero_shot"))
        if st.toggle(
            "Zero-shot, with classes of your own", is_on, help=ZERO_SHOT_HELP, **draft.kept(f"zero-shot {name}")
        ):
            return _zero_shot(draft, name, config, base)
    options = _output(draft, config, name)
    target = options.get("target")
    classes = heads.stated_classes(config, name, target=target) or heads.classes_of(config, name, target)
    multi_label = target is None and (heads.is_multi_label(config) or "multi_label" in options)
    if multi_label:
        start = [one for one in as_list(draft.options.get("classes")) if one in classes]
        if chosen := st.multiselect(
            BOXES["classes"], classes, start, placeholder=f"All {len(classes):,}", **draft.kept(f"labels {name}")
        ):
            classes, options["classes"] = [one for one in classes if one in chosen], as_string(chosen)
    text.note(f"Its classes are {listing(classes, 8)}.")
    return Choice(name, config, options | base, classes, multi_label)


def _zero_shot(draft: Draft, name: str, config: dict[str, Any], options: dict[str, Any]) -> Choice:
    classes = _typed_classes(draft, name, "")
    template = st.text_input(
        BOXES["template"], draft.options.get("template", Settings.template), **draft.kept("template")
    )
    several = st.checkbox(
        "A text may have several labels", bool(draft.options.get("multi_label")), **draft.kept("several")
    )
    chosen = {"zero_shot": True, "classes": as_string(classes) or None, "template": template}
    return Choice(name, config, options | chosen | ({"multi_label": True} if several else {}), classes, several)


def _typed_classes(draft: Draft, name: str, usual: str) -> list[str]:
    start = draft.options.get("classes") or usual
    typed = st.text_input(
        BOXES["classes"], start, placeholder="billing, delivery, other", **draft.kept(f"classes {name}")
    )
    return [name for name in as_list(typed) if name]


def _output(draft: Draft, config: dict[str, Any], name: str) -> dict[str, Any]:
    if config.get("problem_type") and not heads.is_multi_label(config):
        return {}
    meanings: dict[str, dict[str, Any]] = {ALL_OUTPUTS: {}}
    if not heads.is_multi_label(config):
        meanings |= {ONE_LABEL: {"softmax": True}, SEVERAL_LABELS: {"multi_label": True}}
    meanings |= {output: {"target": output} for output in heads.outputs_of(config, name)}
    places = (
        at for at, options in enumerate(meanings.values()) if options and options.items() <= draft.options.items()
    )
    output = st.selectbox(
        BOXES["target"], list(meanings), next(places, 0), help=HEAD_HELP, **draft.kept(f"target {name}")
    )
    return meanings[output]


def _threshold(draft: Draft, classes: list[str]) -> dict[str, Any]:
    (left, right), offered = st.columns(2), [LIKELIER, *classes]
    start = place_of(draft.options.get("positive"), offered) or 0
    positive = left.selectbox("Flag the class", offered, start, help=THRESHOLD_HELP, **draft.kept(f"flag {classes}"))
    if positive == LIKELIER:
        return {}
    earlier = draft.options.get("decision_threshold") or 0.5
    threshold = right.number_input("From a probability of", 0.0001, 0.9999, earlier, 0.05, "%g", **draft.kept("from"))
    return {"positive": positive, "decision_threshold": round(threshold, 10)}
