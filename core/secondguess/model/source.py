"""Finding and identifying a model without loading it, so that a cached analysis needs no torch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.model.card import CARD, CHECKPOINT, CONFIG_MARK, ROW_HASHES, Card, read_card
from secondguess.model.heads import TARGET_LABELS, stated_classes
from secondguess.model.hub import hub_config, is_unanswered, read_config
from secondguess.model.long_texts import Reading

MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".py")


@dataclass(frozen=True)
class ModelSource:
    """`revision` is a hub commit, or a hash of the weights, the configuration and the tokenizer.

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
    """From a hub name, a folder, a loaded model or a transformers pipeline. A base need not be a classifier."""
    if not isinstance(model, str | Path):
        from secondguess.model.loading import identify_loaded

        return identify_loaded(model, tokenizer, as_base=as_base, target=target)
    if tokenizer is not None:
        raise UserError("tokenizer= goes with a loaded model. A hub name or a folder brings its own.")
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
        return ModelSource(
            str(folder.resolve()),
            _hash_folder(folder),
            classes,
            card=card,
            has_own_code="auto_map" in config,
            target=target,
        )
    if isinstance(model, Path) or folder.exists() or model.startswith((".", "/", "~")) or model.count("/") > 1:
        raise UserError(
            f"There is no model folder at {folder}. The model comes first and the data second: "
            "give a folder written by save_pretrained(), or a Hugging Face name such as owner/model."
        )
    path = hub_config(model, revision)
    config, commit = read_config(path, model), path.parent.name
    card = hub_card(model, commit) if CONFIG_MARK in config else None
    classes = stated_classes(config, model, as_base=as_base, target=target)
    return ModelSource(model, commit, classes, on_hub=True, card=card, has_own_code="auto_map" in config, target=target)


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
    for path in sorted(folder.iterdir()):
        if path.suffix in MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
