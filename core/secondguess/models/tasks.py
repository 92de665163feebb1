"""The task that a model has, under the user's thresholds."""

from secondguess.data.labels import match_labels, parse_label_map
from secondguess.errors import OptionError, UserError
from secondguess.multi_label import MultiLabel
from secondguess.options import TUNE, Settings
from secondguess.phrasing import listing
from secondguess.task import NO_ANSWER, Task


def task_of(classes: list[str], settings: Settings, *, multi_label: bool = False) -> Task:
    """Thresholds that are still to be tuned stand at 0.5."""
    if multi_label:
        if settings.decision_threshold is not None:
            raise OptionError("decision_threshold", "is for one output.", "Pass {thresholds}, or {target}.")
        return MultiLabel(classes, thresholds=_thresholds(classes, settings.thresholds))
    if settings.thresholds is not None:
        raise OptionError(
            "thresholds", "is for a multi-label model.", "Pass {multi_label}, or {positive} with {decision_threshold}."
        )
    if settings.decision_threshold is None:
        return Task(classes)
    if NO_ANSWER in classes:
        raise OptionError("decision_threshold", "is not for a chat model, whose prediction is its answer.")
    if len(classes) != 2:
        raise OptionError("decision_threshold", f"is for a model of two classes, and this one has {len(classes):,}.")
    positive = classes[1] if settings.positive is None else str(settings.positive)
    try:
        return Task(classes, match_labels([positive], classes, {})[positive], settings.decision_threshold)
    except UserError:
        raise UserError(
            f"The model has no class '{positive}'.",
            "Give {positive} one of {}, or a label that {label_map} maps to one.",
            listing(classes),
        ) from None


def _thresholds(classes: list[str], given: str | None) -> tuple[float, ...]:
    if given is None or given == TUNE:
        return (0.5,) * len(classes)
    try:
        named = parse_label_map(given) if "=" in given or given.startswith("{") else dict.fromkeys(classes, given)
        values = {name: float(value) for name, value in named.items()}
    except ValueError:
        values = {}
    if not values or not all(0 < value < 1 for value in values.values()):
        raise OptionError(
            "thresholds", f"must be {TUNE}, a number between 0 and 1, or LABEL=0.3,LABEL=0.6, not {given}."
        )
    names = {name.casefold(): name for name in classes} | {name: name for name in classes}
    if unknown := [name for name in values if name.casefold() not in names]:
        raise OptionError("thresholds", f"names {listing(unknown)}, but the model's labels are {listing(classes, 30)}.")
    chosen = {names.get(name) or names[name.casefold()]: value for name, value in values.items()}
    return tuple(chosen.get(name, 0.5) for name in classes)
