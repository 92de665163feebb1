"""What a run holds of saliency: its maps, and the figures of each method."""

from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached
from secondguess.data.labels import class_position
from secondguess.messages import Message
from secondguess.models.saliency_map import SaliencyMap
from secondguess.options import Truncation
from secondguess.saliency.map_store import MapStore
from secondguess.saliency.methods import METHODS, find_method
from secondguess.saliency.methods.attention import Attention

STAGE = "saliency"
UNFINISHED = "explaining"
"""The manifest's key for the options of an `explain` that has not finished."""


@cached()
def maps_of(run: BaseRun) -> MapStore:
    read, settings = run.stage("outputs").info, run.record.settings
    model = {
        "revision": run.record.model.revision,
        "precision": settings.precision,
        "reading": [read[name] for name in Truncation.declared()],
        **({"remote_code": True} if settings.trust_remote_code else {}),
        **settings.task_options(),
        # Only its answers on the rows show all changes to a function.
        **({"outputs": run.stage("outputs").key} if run.record.model.kind == "function" else {}),
    }
    return MapStore(run.folder, model, run.record.seed)


def stored_map(run: BaseRun, position: int, method: str, *, target: str | None = None) -> SaliencyMap | None:
    """For the class `target`, or else for the prediction."""
    find_method(method)
    row_id = run.rows.index[position]
    number = run.leading_class(row_id) if target is None else class_position(target, run.classes)
    if found := maps_of(run).get(run.texts_of(row_id), method, number):
        return found.saliency
    maps_of(run).verify_one(run.texts_of(row_id), method, number)
    return run.attention(position) if method == Attention.key and not run.why_no_attention else None


def method_figures(run: BaseRun) -> dict[str, dict[str, Any]]:
    """Each method's figures on the seeded sample of test rows, by key."""
    return _info(run).get("methods", {})


def unsupported_methods(run: BaseRun) -> dict[str, str]:
    """The methods that this model is known not to allow, each with a sentence on why."""
    return _info(run).get("left_out", {})


def impossible_methods(run: BaseRun) -> dict[str, str]:
    """The same for those that no model of its kind allows."""
    lacks = run.stage("outputs").info.get("lacks", {})
    return {key: method.refusal(lacks[method.needs]) for key, method in METHODS.items() if method.needs in lacks}


def possible_methods(run: BaseRun) -> list[str]:
    return [key for key in METHODS if key not in impossible_methods(run)]


def saliency_warnings(run: BaseRun) -> list[Message]:
    unsupported = [Message(reason, code="unsupported_method") for reason in unsupported_methods(run).values()]
    return unsupported + [Message(text, code="unreadable_rationales") for text in _info(run).get("warnings", [])]


def method_name(run: BaseRun, key: str) -> str:
    """A run may hold a method that is not registered here."""
    if run.is_tatu and key == Attention.key:
        return "TATU's map"
    return METHODS[key].name if key in METHODS else key


def _info(run: BaseRun) -> dict[str, Any]:
    return run.stage(STAGE).info if run.has_stage(STAGE) else {}
