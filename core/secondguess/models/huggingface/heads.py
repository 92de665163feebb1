"""The classes that a model's configuration gives."""

from typing import Any

from secondguess import limits
from secondguess.data.labels import are_unnamed, label_key
from secondguess.errors import OptionError, UserError
from secondguess.models.probabilities import order_of
from secondguess.phrasing import listing

LANGUAGE_MODELS = ("ForMaskedLM", "ForCausalLM", "LMHeadModel", "ForPreTraining")
TRAIN_FIRST = "Fine-tune it for classification first, with `secondguess train`, or name a model that has been."


def outputs_of(config: dict[str, Any], name: str) -> list[str]:
    names = {int(position): str(label) for position, label in (config.get("id2label") or {}).items()}
    total = len(names) or config.get("num_labels", 2)
    limits.require_at_most(total, limits.MAX_CLASSES, name, "classes", "Use a model with fewer.")
    outputs = [names.get(position, f"LABEL_{position}") for position in range(total)]
    return [f"{label} ({i})" if outputs.count(label) > 1 else label for i, label in enumerate(outputs)]


def is_multi_label(config: dict[str, Any]) -> bool:
    return config.get("problem_type") == "multi_label_classification"


def classes_of(config: dict[str, Any], name: str, target: str | None = None) -> list[str]:
    """The class names, unless the head gives a score. A `target` output gives two."""
    outputs = outputs_of(config, name)
    if target is not None:
        found = outputs[target_position(config, name, target)]
        return [f"not {found}", found]
    if is_multi_label(config) and len(outputs) < 2:
        raise UserError(f"{name} has a multi-label head with one output.", "Pass {target:{}}.", outputs[0])
    if config.get("problem_type") == "regression" or len(outputs) < 2:
        raise UserError(
            f"{name} has a regression head: it gives a score, not a class. "
            "Use a classifier with an output for each of two or more classes.",
            "" if config.get("problem_type") else "If its one output is meant for a sigmoid, pass {target:{}}.",
            outputs[0],
        )
    return outputs


def chosen_outputs(outputs: list[str], wanted: list[str], name: str, *, multi_label: bool) -> dict[int, str]:
    """The names by position, once the user's are put in: new names for all, or some of a multi-label head's."""
    keys = [label_key(output) for output in outputs]
    if wanted and set(map(label_key, wanted)) <= set(keys) and (multi_label or len(wanted) == len(outputs)):
        if len(wanted) < 2:
            raise OptionError("classes", "takes two or more labels.", "To analyse one, pass {target}.")
        return {place: output for place, output in enumerate(outputs) if keys[place] in map(label_key, wanted)}
    if wanted:
        order_of(outputs, wanted, name)
    return dict(enumerate(wanted or outputs))


def target_position(config: dict[str, Any], name: str, target: str) -> int:
    # Many multi-label models do not say what they are, so only one that says otherwise is refused.
    if config.get("problem_type") in ("single_label_classification", "regression"):
        raise OptionError("target", f"is for a multi-label head, and {name} was trained for {config['problem_type']}.")
    outputs = outputs_of(config, name)
    alike = [target] if target in outputs else [output for output in outputs if output.casefold() == target.casefold()]
    if len(alike) != 1:
        raise UserError(f"{name} has no output '{target}'.", "Give {target} one of {}.", listing(outputs, 30))
    return outputs.index(alike[0])


def classes_if_any(config: dict[str, Any]) -> list[str] | None:
    """A base's head is of no use if it gives a score or several labels."""
    try:
        return None if is_multi_label(config) else classes_of(config, "")
    except UserError:
        return None


def stated_classes(
    config: dict[str, Any], name: str, *, as_base: bool = False, target: str | None = None
) -> list[str] | None:
    """None where the configuration does not show a classifier, and only loading can tell."""
    architectures = config.get("architectures") or []
    if any(architecture.endswith("ForSequenceClassification") for architecture in architectures):
        return classes_if_any(config) if as_base else classes_of(config, name, target)
    if as_base:
        return None
    # Said now, since a language model can take long to download.
    if "id2label" not in config and any(architecture.endswith(LANGUAGE_MODELS) for architecture in architectures):
        raise UserError(f"{name} is a language model with no trained classification head. {TRAIN_FIRST}")
    return None


def entailment_position(classes: list[str]) -> int | None:
    """Where the outputs have no names, transformers' pipeline takes the last."""
    named = [place for place, name in enumerate(classes) if name.lower().startswith("entail")]
    return named[0] if named else len(classes) - 1 if are_unnamed(classes) else None
