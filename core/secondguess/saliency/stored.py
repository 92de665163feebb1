"""What a run holds of saliency: its maps, and the figures of each method."""

from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.browsing import class_at_fault
from secondguess.caching import cached
from secondguess.data.labels import class_position
from secondguess.messages import Message
from secondguess.models.saliency_map import SaliencyMap
from secondguess.options import Truncation
from secondguess.saliency.flips import Flip
from secondguess.saliency.map_store import MapStore
from secondguess.saliency.methods import METHODS, find_method
from secondguess.saliency.methods.attention import Attention
from secondguess.saliency.methods.distilled import Distilled

STAGE, HEAD, DISTILLED = "saliency", "word_head", "distilled"
UNFINISHED = "explaining"
"""The manifest's key for the options of an `explain` that has not finished."""
MIN_VERDICT_ROWS = 10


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
    return MapStore(run.folder, model, run.record.seed, run.store().get(HEAD))


def stored_map(run: BaseRun, position: int, method: str, *, target: str | None = None) -> SaliencyMap | None:
    """For the class `target`, or else for the prediction."""
    find_method(method)
    row_id = run.rows.index[position]
    number = run.leading_class(row_id) if target is None else class_position(target, run.classes)
    if found := maps_of(run).get(run.texts_of(row_id), method, number):
        return found.saliency
    maps_of(run).verify_one(run.texts_of(row_id), method, number)
    return one_pass_map(run, position, method)


def one_pass_map(run: BaseRun, position: int, method: str) -> SaliencyMap | None:
    """By one of the methods that give every row a map, if the run has those."""
    if method == Distilled.key and run.has_stage(DISTILLED):
        return run.stored_shares(DISTILLED, "scores", position)
    return run.attention(position) if method == Attention.key and not run.why_no_attention else None


def stored_flip(run: BaseRun, row_id: int) -> Flip | None:
    return maps_of(run).flip(run.texts_of(row_id), run.task, class_at_fault(run, row_id))


def usual_method(run: BaseRun) -> str:
    """The map that is shown first: the distilled one where it beats attention, or came with the model."""
    if not run.has_stage(DISTILLED):
        return Attention.key
    ours, theirs = (method_figures(run).get(method.key) for method in (Distilled, Attention))
    is_measured = ours and theirs and ours["rows"] >= MIN_VERDICT_ROWS
    is_better = ours["lead"][Attention.key] > 0 if ours and is_measured else is_variant(run)
    return Distilled.key if is_better else Attention.key


def is_variant(run: BaseRun) -> bool:
    """Whether the model was trained with a distilled head."""
    return bool((run.record.model.recipe or {}).get("distilled"))


def has_trained_attention(run: BaseRun) -> bool:
    return run.is_tatu and not is_variant(run)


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


def refusals(reasons: dict[str, str]) -> list[str]:
    """The sentences of several methods, with one for all those that are refused for the same reason."""
    names: dict[str, list[str]] = {}
    for name, cannot, reason in (sentence.partition(" cannot ") for sentence in reasons.values()):
        names.setdefault(cannot + reason, []).append(name)
    return [" and ".join(filter(None, [", ".join(others), last])) + reason for reason, (*others, last) in names.items()]


def possible_methods(run: BaseRun) -> list[str]:
    lacking = [*impossible_methods(run), *([] if run.has_stage(DISTILLED) else [Distilled.key])]
    return [key for key in METHODS if key not in lacking]


def saliency_warnings(run: BaseRun) -> list[Message]:
    unsupported = [Message(reason, code="unsupported_method") for reason in refusals(unsupported_methods(run))]
    return unsupported + [Message(text, code="unreadable_rationales") for text in _info(run).get("warnings", [])]


def method_name(run: BaseRun, key: str) -> str:
    """A run may hold a method that is not registered here."""
    if has_trained_attention(run) and key == Attention.key:
        return "TATU's map"
    return METHODS[key].name if key in METHODS else key


def _info(run: BaseRun) -> dict[str, Any]:
    return run.stage(STAGE).info if run.has_stage(STAGE) else {}
