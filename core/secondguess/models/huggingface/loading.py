"""Loading a classifier with transformers, and refusing a checkpoint that is not one."""

import copy
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from secondguess.errors import UserError
from secondguess.models.card import CONFIG_MARK, read_card
from secondguess.models.huggingface.fidelity import load_reporting, require_same_classifier
from secondguess.models.huggingface.heads import TRAIN_FIRST, classes_if_any, classes_of, is_multi_label
from secondguess.models.huggingface.hub import CONFIG, hub_config, hub_file, is_unanswered, own_revision, read_config
from secondguess.models.huggingface.load_errors import explained
from secondguess.models.huggingface.merging import load_adapted, merged
from secondguess.models.huggingface.reshaping import as_binary, with_outputs
from secondguess.models.huggingface.source import ModelSource, hub_card
from secondguess.models.huggingface.tokenizer_source import (
    FoundTokenizer,
    NoTokenizerError,
    find_tokenizer,
    has_tokenizer,
    load_tokenizer,
    require_fit,
    tokenizer_above,
    which_to_name,
)


def load_model(source: ModelSource, *, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    model, tokenizer = _load_whole(source, trust_remote_code)
    if source.wanted is not None:
        model = with_outputs(model, source.name, list(source.wanted), multi_label=source.multi_label)
    return model if source.target is None else as_binary(model, source.name, source.target), tokenizer


def _load_whole(source: ModelSource, trust_remote_code: bool) -> tuple[Any, Any]:
    if source.model is not None:
        return source.model, source.tokenizer
    if source.base is not None:
        return load_adapted(source, loading_options(source.base, trust_remote_code)), _tokenizer_of_adapter(
            source, trust_remote_code
        )
    options = loading_options(source, trust_remote_code)
    with explained(source.name):
        model, report = load_reporting(transformers.AutoModelForSequenceClassification, source.name, **options)
    require_same_classifier(model, report, source.name, trust_remote_code=trust_remote_code)
    return model, tokenizer_of(source, trust_remote_code)


def tokenizer_of(source: ModelSource, trust_remote_code: bool) -> Any:
    if source.tokenizer is not None:
        return source.tokenizer
    try:
        return load_tokenizer(source.name, **loading_options(source, trust_remote_code))
    except NoTokenizerError as error:
        # transformers overwrites the base's name as it loads the configuration.
        path = hub_config(source.name, source.revision) if source.on_hub else Path(source.name) / CONFIG
        raise UserError(which_to_name(f"{source.name} has no tokenizer.", read_config(path, source.name))) from error


def _tokenizer_of_adapter(source: ModelSource, trust_remote_code: bool) -> Any:
    assert source.base is not None
    if source.on_hub:
        has_own = hub_file(source.name, own_revision(source.revision), "tokenizer_config.json") is not None
    else:
        has_own = has_tokenizer(Path(source.name))
    return tokenizer_of(source if has_own or source.tokenizer is not None else source.base, trust_remote_code)


def loading_options(source: ModelSource, trust_remote_code: bool) -> dict[str, Any]:
    revision = own_revision(source.revision) if source.on_hub else None
    options = {"trust_remote_code": trust_remote_code, "revision": revision}
    return options | {"local_files_only": source.on_hub and is_unanswered(source.name)}


def identify_loaded(
    model: Any, tokenizer: Any, *, as_base: bool = False, target: str | None = None, unset: Iterable[str] = ()
) -> ModelSource:
    """The revision is that of the model with the `unset` fields of its configuration at None."""
    if isinstance(model, transformers.Pipeline):
        model, tokenizer = model.model, model.tokenizer if tokenizer is None else tokenizer
    if type(model).__module__.startswith("peft."):
        model = merged(model)
    if not isinstance(model, transformers.PreTrainedModel):
        raise UserError(
            "The model must be a hub name, a folder, a transformers model or pipeline, or a function, not "
            f"{type(model).__name__}."
        )
    has_head = model.base_model is not model and model.get_output_embeddings() is None
    if not has_head and not as_base:
        raise UserError(f"A {type(model).__name__} has no classification head. {TRAIN_FIRST}")
    name, config = model.name_or_path or type(model).__name__, model.config.to_dict()
    tokenizer, place = _tokenizer_for(model, tokenizer, name)

    identifying = copy.deepcopy(model.config)
    identifying.update(dict.fromkeys(unset))
    digest = hashlib.sha256(identifying.to_json_string().encode())
    weights = hashlib.sha256(ascii(sorted((model.config.id2label or {}).items())).encode())
    for part in _content(model, tokenizer):
        digest.update(part)
        weights.update(part)
    classes = (classes_if_any(config) if has_head else None) if as_base else classes_of(config, name, target)
    card = None
    if hasattr(model.config, CONFIG_MARK) and model.name_or_path:
        commit = getattr(model.config, "_commit_hash", None)
        card = hub_card(name, commit) if commit else read_card(Path(name))
    return ModelSource(
        name,
        digest.hexdigest(),
        classes,
        model=model,
        tokenizer=tokenizer,
        card=card,
        weights=weights.hexdigest(),
        target=target,
        tokenizer_place=place,
        declares_problem_type=bool(config.get("problem_type")),
        multi_label=is_multi_label(config) and target is None and not as_base,
    )


def _tokenizer_for(model: Any, given: Any, name: str) -> FoundTokenizer:
    """For a loaded model. The place is left out where it is the model's own."""
    config = model.config.to_dict() | {"_name_or_path": None}
    folder = Path(name).resolve() if model.name_or_path and Path(name).is_dir() else None
    if given is None:
        if not model.name_or_path:
            raise UserError("This model does not say where its tokenizer is. Pass it as tokenizer=.")
        above = tokenizer_above(folder, config) if folder else None
        return above or FoundTokenizer(load_tokenizer(name, trust_remote_code=False), None)
    found = find_tokenizer(given)
    is_own = found.place is not None and found.place.name == str(folder or name)
    if not is_own:
        # Who holds both in memory has paired them, and may have left room in the table.
        require_fit(found, config, name, may_be_smaller=found.tokenizer is given)
    return found._replace(place=None) if is_own else found


def _content(model: Any, tokenizer: Any) -> Iterator[Any]:
    yield ascii((sorted(tokenizer.get_vocab().items()), tokenizer.model_max_length)).encode()
    yield ascii((tokenizer.truncation_side, tokenizer("Éa b.", "C d")["input_ids"])).encode()
    for name, tensor in model.state_dict().items():
        yield name.encode()
        yield tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data
