"""From whatever a user calls a model to a `Predictor`. Each kind of model is recognised here."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from secondguess.declaring import Effect
from secondguess.errors import MissingModelError, OptionError, UserError
from secondguess.models.huggingface.predictor import HuggingFacePredictor
from secondguess.models.huggingface.resolve import find_model, find_recorded_model
from secondguess.models.info import ModelRecord
from secondguess.models.predictor import Predictor
from secondguess.options import Loading, Settings
from secondguess.progress import Progress

IN_PYTHON = "It is a Predictor, so only Python can give it: as model=, or to load as gate_model=."


def find_predictor(
    model: Any, settings: Settings, progress: Progress | None, *, tokenizer: Any = None, revision: str | None = None
) -> Predictor:
    if isinstance(model, type) and issubclass(model, Predictor):
        raise UserError(f"{model.__name__} is a class. Pass an instance of it, such as {model.__name__}().")
    if isinstance(model, Predictor):
        given = settings.affecting(Effect.READING) | {
            "target": settings.target,
            "tokenizer": tokenizer,
            "revision": revision,
        }
        if unused := [name for name, value in given.items() if value is not None]:
            raise OptionError(unused[0], "is for Hugging Face models. A Predictor reads its texts in its own way.")
        return model
    source = find_model(model, tokenizer=tokenizer, revision=revision, target=settings.target)
    return HuggingFacePredictor(source, settings, progress)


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
    if record.kind == "custom" or isinstance(loading.model, Predictor):
        if isinstance(loading.model, Predictor) and loading.model.info.revision == record.revision:
            return loading.model
        problem = "cannot be found" if loading.model is None else "is not the one that was given"
        advice = IN_PYTHON if record.kind == "custom" else MissingModelError.ADVICE
        raise MissingModelError(f"The model of {owner}, {record.name}, {problem}.", advice)
    source = find_recorded_model(record, folder, owner, in_memory, loading.model, loading.tokenizer)
    # Without its code, transformers may quietly build another model from the same weights.
    if settings.trust_remote_code and source.has_own_code and not loading.trust_remote_code:
        raise UserError(
            f"T{owner[1:]} was made with Python code that comes with its model.",
            "If you trust that code, pass {trust_remote_code}.",
        )
    trusted = settings.trust_remote_code and loading.trust_remote_code
    return HuggingFacePredictor(source, replace(settings, device=loading.device, trust_remote_code=trusted), progress)
