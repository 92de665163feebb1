"""Finding and identifying a model without loading it, so that a cached analysis needs no torch."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from secondguess.errors import MissingModelError, UserError
from secondguess.models.card import CARD, CHECKPOINT, CONFIG_MARK, read_card
from secondguess.models.huggingface.heads import stated_classes
from secondguess.models.huggingface.hub import hub_config, is_commit, is_hub_name, read_config
from secondguess.models.huggingface.source import ModelSource, hub_card, own_revision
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
    model: Any, *, tokenizer: Any = None, revision: str | None = None, as_base: bool = False, target: str | None = None
) -> ModelSource:
    """From a hub name, a folder, a loaded model or a transformers pipeline. A base need not be a classifier.

    `tokenizer` is a hub name, a folder or a loaded tokenizer, which takes the place of the model's own.
    """
    if not isinstance(model, str | Path):
        from secondguess.models.huggingface.loading import identify_loaded

        return identify_loaded(model, tokenizer, as_base=as_base, target=target)
    folder = Path(model).expanduser()
    if folder.is_dir():
        if (folder / CHECKPOINT).is_file() and not (folder / CARD).is_file():
            raise UserError(f"The training of {folder} has not finished. Repeat its train command to resume it.")
        if not (folder / "config.json").is_file():
            raise UserError(
                f"The folder {folder} has no config.json. Give the folder in which save_pretrained() "
                "wrote the model and its tokenizer."
            )
        config, card = read_config(folder / "config.json", str(folder)), read_card(folder)
        classes = stated_classes(config, str(folder), as_base=as_base, target=target)
        source = ModelSource(
            str(folder.resolve()),
            _hash_folder(folder),
            classes,
            card=card,
            has_own_code="auto_map" in config,
            target=target,
            declares_problem_type=bool(config.get("problem_type")),
        )
        separate = tokenizer_above(folder.resolve(), config) if tokenizer is None else find_tokenizer(tokenizer)
        return _with_tokenizer(source, separate, config) if separate else source
    if not is_hub_name(model) or folder.exists():
        raise UserError(
            f"There is no model folder at {folder}. The model comes first and the data second: "
            "give a folder written by save_pretrained(), or a Hugging Face name such as owner/model."
        )
    name = str(model)
    path = hub_config(name, revision)
    config, commit = read_config(path, name), path.parent.name
    card = hub_card(name, commit) if CONFIG_MARK in config else None
    classes = stated_classes(config, name, as_base=as_base, target=target)
    source = ModelSource(
        name,
        commit,
        classes,
        on_hub=True,
        card=card,
        has_own_code="auto_map" in config,
        target=target,
        declares_problem_type=bool(config.get("problem_type")),
    )
    return source if tokenizer in (None, name) else _with_tokenizer(source, find_tokenizer(tokenizer), config)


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
    for place, candidate in product(places if model is None else [model], tokenizers):
        try:
            commit = own if is_commit(own) and place == name else None
            source = find_model(place, tokenizer=candidate, revision=commit, target=record.target)
        except UserError as error:
            if model is not None and candidate is tokenizer:
                raise
            if tokenizer is not None:
                cause = str(error)
            continue
        if source.revision != revision and in_memory:
            source = _as_loaded(source, record)
        if source.revision == revision:
            return source
        cause = f"{source.name} is not the model that {owner} was made with."
        if own_revision(source.revision) == own:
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


def _hash_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir(), key=lambda path: path.name):  # Paths sort without case on Windows.
        if path.suffix in MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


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
