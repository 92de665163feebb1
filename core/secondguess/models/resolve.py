"""From whatever a user calls a model to a `Predictor`. Each kind of model is recognised here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from secondguess.data.sources import address_of
from secondguess.errors import MissingModelError, OptionError, UserError
from secondguess.models.chat.predictor import ChatPredictor
from secondguess.models.chat.prompts import prompt_text
from secondguess.models.chat.server import checked_endpoint
from secondguess.models.consent import Consent, is_from_a_page
from secondguess.models.function import FunctionPredictor, is_function
from secondguess.models.huggingface.hub import is_commit
from secondguess.models.huggingface.locating import is_setfit
from secondguess.models.huggingface.predictor import HuggingFacePredictor
from secondguess.models.huggingface.resolve import find_model, find_recorded_model
from secondguess.models.huggingface.source import ModelSource
from secondguess.models.importing import is_function_name
from secondguess.models.info import TRANSFORMERS_KINDS, Kind, ModelRecord
from secondguess.models.predictor import Predictor
from secondguess.models.setfit import SetFitPredictor
from secondguess.models.zero_shot import ZeroShotPredictor
from secondguess.options import Loading, Settings
from secondguess.progress import Progress

IN_PYTHON = "It was given in memory, so only Python can give it again: as model=, or to load as gate_model=."
OF_TRANSFORMERS = ("tokenizer", "revision", "base", "max_length", "long", "max_windows")
OPTIONS: dict[Kind, tuple[str, tuple[str, ...]]] = {
    "huggingface": ("a fine-tuned model", (*OF_TRANSFORMERS, "target", "classes", "multi_label")),
    "zero_shot": ("a zero-shot model", (*OF_TRANSFORMERS, "zero_shot", "template", "classes", "multi_label")),
    "setfit": ("a SetFit model", ("revision", "classes", "multi_label")),
    "function": ("a function", ("classes", "multi_label")),
    "chat": (
        "a chat model",
        ("endpoint", "prompt", "samples", "answer_tokens", "key_variable", "concurrency", "classes", "multi_label"),
    ),
    "custom": ("a Predictor", ()),
}
"""What each kind is called, and which it takes of the options that not all do."""


def settings_of(arguments: dict[str, Any]) -> Settings:
    """From a function's `locals()`, in a form that means the same in any folder. A page's visitor can name no file."""
    base, prompt, endpoint = (arguments[name] for name in ("base", "prompt", "endpoint"))
    return Settings.of(
        arguments
        | {
            "base": base and (address_of(base) if Path(base).expanduser().is_dir() else str(base)),
            "prompt": prompt if is_from_a_page() else prompt_text(prompt),
            "endpoint": None if endpoint is None else checked_endpoint(endpoint),
        }
    )


def find_predictor(
    model: Any, settings: Settings, progress: Progress | None, *, tokenizer: Any = None, revision: str | None = None
) -> Predictor:
    if isinstance(model, type) and issubclass(model, Predictor):
        raise UserError(f"{model.__name__} is a class. Pass an instance of it, such as {model.__name__}().")
    kind, is_own = _kind_of(model, settings, revision), not is_from_a_page()
    given = settings.changed() | {"tokenizer": tokenizer, "revision": revision}
    for name in (name for _, names in OPTIONS.values() for name in names):
        if given.get(name) is not None and name not in OPTIONS[kind][1]:
            takers = [noun for noun, names in OPTIONS.values() if name in names]
            raise OptionError(name, f"is for {' or '.join(takers)}, and this is {OPTIONS[kind][0]}.")
    match kind:
        case "custom":
            return model
        case "function":
            return FunctionPredictor(model, settings, Consent(is_own))
        case "chat":
            return ChatPredictor(model, settings, Consent(is_own), progress)
        case "setfit":  # Naming a model is no consent to run what is inside it.
            return SetFitPredictor(
                model, settings, Consent(is_own and settings.trust_remote_code, not is_own), revision
            )
    source = find_model(model, tokenizer=tokenizer, revision=revision, target=settings.target, base=settings.base)
    return _of_transformers(source, settings, progress)


def find_again(
    record: ModelRecord,
    settings: Settings,
    loading: Loading,
    progress: Progress | None,
    *,
    folder: Path,
    owner: str,
    in_memory: bool,
) -> Predictor:
    """The very model that a run or a gate, the `owner` of the `folder`, was made with under these `settings`."""
    trusted = settings.trust_remote_code and loading.trust_remote_code
    here = replace(settings, device=loading.device, trust_remote_code=trusted)
    if record.kind not in TRANSFORMERS_KINDS or isinstance(loading.model, Predictor):
        return _other_kind_again(record, here, loading, progress, owner)
    source = find_recorded_model(record, folder, owner, in_memory, loading.model, loading.tokenizer)
    # Without its code, transformers may quietly build another model from the same weights.
    if settings.trust_remote_code and source.has_own_code and not loading.trust_remote_code:
        raise UserError(
            f"T{owner[1:]} was made with Python code that comes with its model.",
            "If you trust that code, pass {trust_remote_code}.",
        )
    return _of_transformers(source, here, progress)


def _kind_of(model: Any, settings: Settings, revision: str | None) -> Kind:
    if isinstance(model, Predictor):
        return "custom"
    if is_function_name(model) or is_function(model):
        return "function"
    if settings.endpoint is not None:
        return "chat"
    return "zero_shot" if settings.zero_shot else "setfit" if is_setfit(model, revision) else "huggingface"


def _of_transformers(source: ModelSource, settings: Settings, progress: Progress | None) -> Predictor:
    if settings.zero_shot:
        return ZeroShotPredictor(source, settings, progress)
    return HuggingFacePredictor(source.with_head(settings), settings, progress)


def _other_kind_again(
    record: ModelRecord, settings: Settings, loading: Loading, progress: Progress | None, owner: str
) -> Predictor:
    given, is_own = loading.model, not is_from_a_page()
    place, consent = record.moved_to or record.name, Consent(is_own and loading.trust_remote_code)
    found: Predictor | None = given if isinstance(given, Predictor) else None
    difference = ""
    if found is None and record.kind == "chat":
        found = ChatPredictor(given or record.name, settings, consent, progress)
    elif found is None and record.behaviour and (given is not None or is_function_name(place)):
        found = FunctionPredictor(
            place if given is None else given, settings, consent if given is None else Consent(is_own)
        )
        if (changed := found.difference_from(record.behaviour)) is None:
            return found
        difference = f": {changed}"
    elif found is None and record.kind == "setfit":
        commit, model = record.revision if is_commit(record.revision) else None, place if given is None else given
        if (given is not None or not place.isidentifier()) and is_setfit(model, commit):
            found = SetFitPredictor(model, settings, consent, commit)
    if found is not None and not difference and found.info.revision == record.revision:
        return found
    if found is None and given is None:
        advice = IN_PYTHON if record.kind == "custom" or record.name.isidentifier() else MissingModelError.ADVICE
        raise MissingModelError(f"The model of {owner}, {record.name}, cannot be found.", advice)
    problem = "is not the one that was given" if given is not None else "is no longer what it was"
    raise MissingModelError(
        f"The model of {owner}, {record.name}, {problem}{difference}.",
        IN_PYTHON if record.kind == "custom" else MissingModelError.ADVICE,
    )
