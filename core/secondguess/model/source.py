"""Finding and identifying a model without loading it, so that a cached analysis needs no torch."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.model.card import CARD, CHECKPOINT, CONFIG_MARK, ROW_HASHES, Card, read_card
from secondguess.model.heads import TARGET_LABELS, stated_classes
from secondguess.model.hub import hub_config, is_hub_name, is_unanswered, read_config
from secondguess.model.long_texts import Reading
from secondguess.model.tokenizer_source import (
    FoundTokenizer,
    TokenizerPlace,
    find_tokenizer,
    fingerprint,
    has_tokenizer,
    require_fit,
    tokenizer_above,
)

MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".py")


@dataclass(frozen=True)
class ModelSource:
    """`revision` is a hub commit, or a hash of the weights, the configuration and the tokenizer. Where a folder or a
    hub model is given a separate tokenizer, a plus sign and that one's fingerprint follow.

    `classes` is None where the configuration does not show a classifier, and only loading can tell.
    """

    name: str
    revision: str
    classes: list[str] | None
    on_hub: bool = False
    model: Any = None
    tokenizer: Any = None
    card: Card | None = None
    has_own_code: bool = False
    weights: str | None = None
    """For a loaded model, a hash without the configuration, which each release of transformers writes differently."""
    target: str | None = None
    """The one output of a multi-label head that is analysed."""
    tokenizer_place: TokenizerPlace | None = None
    """Where a tokenizer that does not lie with the model can be found again."""
    declares_problem_type: bool = False
    """Without a `problem_type` in its configuration, a head may be meant for a softmax or for sigmoids."""

    @property
    def tokenizer_record(self) -> dict[str, Any] | None:
        """What a run and a gate keep of it."""
        return self.tokenizer_place._asdict() if self.tokenizer_place else None

    @property
    def is_tatu(self) -> bool:
        return self.card is not None and self.card.is_tatu

    @property
    def temperature(self) -> float:
        """Only TATU has one of its own."""
        return self.card.temperature if self.card and self.card.is_tatu else 1.0

    def label_map(self, chosen: dict[str, str]) -> dict[str, str]:
        """Labels mean what they did in training, unless the user maps them anew."""
        if self.target is not None and not chosen:
            return TARGET_LABELS
        return chosen or (self.card.record.get("label_map", {}) if self.card else {})

    def reading(self, chosen: Reading) -> Reading:
        """A model reads long texts as it did in training, unless told otherwise."""
        return chosen.over(self.card.reading) if self.card else chosen


def find_model(
    model: Any, *, tokenizer: Any = None, revision: str | None = None, as_base: bool = False, target: str | None = None
) -> ModelSource:
    """From a hub name, a folder, a loaded model or a transformers pipeline. A base need not be a classifier.

    `tokenizer` is a hub name, a folder or a loaded tokenizer, which takes the place of the model's own.
    """
    if not isinstance(model, str | Path):
        from secondguess.model.loading import identify_loaded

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


def own_revision(revision: str) -> str:
    """Without the part that stands for a separate tokenizer."""
    return revision.partition("+")[0]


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


def hub_card(name: str, commit: str) -> Card | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        paths = [
            hf_hub_download(name, file, revision=commit, local_files_only=is_unanswered(name))
            for file in (CARD, ROW_HASHES)
        ]
    except errors.EntryNotFoundError:
        return None  # save_pretrained() keeps the mark, but not these files.
    return read_card(Path(paths[0]).parent)


def _hash_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir(), key=lambda path: path.name):  # Paths sort without case on Windows.
        if path.suffix in MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
