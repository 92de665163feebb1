"""Finding and identifying a model without loading it, so that a cached analysis needs no torch."""

import re
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from secondguess.errors import MissingModelError, UserError
from secondguess.files.checksums import folder_hash
from secondguess.models.card import CONFIG_MARK, read_card
from secondguess.models.huggingface.adapters import ADAPTER
from secondguess.models.huggingface.heads import is_multi_label, stated_classes
from secondguess.models.huggingface.hub import (
    is_commit,
    own_revision,
)
from secondguess.models.huggingface.locating import locate, locate_base
from secondguess.models.huggingface.source import ModelSource, hub_card
from secondguess.models.huggingface.tokenizer_source import (
    FoundTokenizer,
    TokenizerPlace,
    find_tokenizer,
    fingerprint,
    has_tokenizer,
    require_fit,
    tokenizer_above,
)
from secondguess.models.info import ModelRecord

MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".py")


def find_model(
    model: Any,
    *,
    tokenizer: Any = None,
    revision: str | None = None,
    as_base: bool = False,
    target: str | None = None,
    base: str | None = None,
    base_commit: str | None = None,
) -> ModelSource:
    """From a hub name, a folder, a loaded model or a transformers pipeline. One `as_base` need not be a classifier.

    `tokenizer` is a hub name, a folder or a loaded tokenizer, which takes the place of the model's own. `base` takes
    the place of the model that an adapter names.
    """
    if not isinstance(model, str | Path):
        from secondguess.models.huggingface.loading import identify_loaded

        return identify_loaded(model, tokenizer, as_base=as_base, target=target)
    name, path, commit = found = locate(model, revision)
    if as_base and path.name == ADAPTER:
        raise UserError(f"{name} is an adapter. Merge it with peft's merge_and_unload(), and save the result.")
    below = locate_base(found, base, base_commit)
    config, adapted = (
        found.config(below),
        find_model(below.name, revision=below.commit, as_base=True) if below else None,
    )
    card = read_card(path.parent) if commit is None else hub_card(name, commit) if CONFIG_MARK in config else None
    source = ModelSource(
        name,
        (commit or folder_hash(path.parent, MODEL_FILES)) + (f"+{adapted.revision}" if adapted else ""),
        stated_classes(config, name, as_base=as_base, target=target),
        on_hub=commit is not None,
        card=card,
        has_own_code="auto_map" in config,
        target=target,
        declares_problem_type=bool(config.get("problem_type")),
        multi_label=is_multi_label(config) and target is None and not as_base,
        base=adapted,
        config=config if adapted else None,
    )
    if tokenizer is not None and not (commit and tokenizer == name):
        return _with_tokenizer(source, find_tokenizer(tokenizer), config)
    above = None if commit else tokenizer_above(path.parent, config)
    return _with_tokenizer(source, above, config) if above else source


def find_recorded_model(
    record: ModelRecord, folder: Path, owner: str, in_memory: bool, model: Any, tokenizer: Any
) -> ModelSource:
    """The very model of a run or a gate: the one given, or else the one in its folder or where it was."""
    name, revision, inside = record.name, record.revision, folder / "model"
    places: list[str | Path] = [inside] if inside.is_dir() else []
    if record.moved_to:
        places.append(Path(record.moved_to))
    # A model that was built in memory goes by its class, which is nothing to ask a hub for.
    if not re.fullmatch(r"\w+ForSequenceClassification", name):
        places.append(name)
    cause = f"The model of {owner}, {name}, cannot be found."
    # A separate tokenizer is looked for where it was, and then with the model, which it may have moved with.
    kept = TokenizerPlace(**record.tokenizer) if record.tokenizer else None
    tokenizers = [kept, None] if kept and tokenizer is None else [tokenizer]
    own = own_revision(revision)
    bases = [{"base": record.base["name"], "base_commit": record.base["commit"]}, {}] if record.base else [{}]
    for place, candidate, base in product(places if model is None else [model], tokenizers, bases):
        try:
            commit = own if is_commit(own) and place == name else None
            source = find_model(place, tokenizer=candidate, revision=commit, target=record.target, **base)
        except UserError as error:
            if model is not None and candidate is tokenizer and not base:
                raise
            if tokenizer is not None:
                cause = str(error)
            continue
        if source.revision != revision and in_memory:
            source = _as_loaded(source, record)
        if source.revision == revision:
            return source
        cause = f"{source.name} is not the model that {owner} was made with."
        if source.base and own_revision(source.revision) == own and f"+{source.base.revision}" not in revision:
            cause = f"The base of the adapter that {owner} was made with has changed."
        elif own_revision(source.revision) == own:
            cause = f"The tokenizer that {owner} was made with{f', {kept.name},' if kept else ''} cannot be found."
    raise MissingModelError(cause)


def _with_tokenizer(source: ModelSource, found: FoundTokenizer, config: dict[str, Any]) -> ModelSource:
    given = fingerprint(found.tokenizer)
    with suppress(UserError):
        is_folder_with_one = not source.on_hub and has_tokenizer(Path(source.name))
        if is_folder_with_one and given == fingerprint(find_tokenizer(source.name).tokenizer):
            return source
    require_fit(found, config, source.name)
    return replace(
        source, revision=f"{source.revision}+{given}", tokenizer=found.tokenizer, tokenizer_place=found.place
    )


def _as_loaded(source: ModelSource, record: ModelRecord) -> ModelSource:
    """A model that was analysed in memory is known by its weights, so only loading can recognise it."""
    from secondguess.models.huggingface.loading import identify_loaded, load_model

    revision, weights = record.revision, record.weights
    upgraded = weights and weights.transformers != version("transformers")
    with suppress(UserError):
        loaded = load_model(replace(source, target=None))
        # Saving a model fills in these fields.
        for unset in ((), ("architectures",), ("architectures", "dtype")):
            found = identify_loaded(*loaded, target=source.target, unset=unset)
            if found.revision == revision or (upgraded and weights and found.weights == weights.hash):
                return replace(found, revision=revision)
    return source
