"""Finding and identifying a model without loading it, so that a cached analysis needs no torch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.model.card import CARD, CHECKPOINT, CONFIG_MARK, ROW_HASHES, Card, read_card
from secondguess.model.long_texts import Reading

MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin", ".py")
LANGUAGE_MODELS = ("ForMaskedLM", "ForCausalLM", "LMHeadModel", "ForPreTraining")
TRAIN_FIRST = "Fine-tune it for classification first, with `secondguess train`, or name a model that has been."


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

    @property
    def is_tatu(self) -> bool:
        return self.card is not None and self.card.is_tatu

    @property
    def temperature(self) -> float:
        """Only TATU has one of its own."""
        return self.card.temperature if self.card and self.card.is_tatu else 1.0

    def label_map(self, chosen: dict[str, str]) -> dict[str, str]:
        """Labels mean what they did in training, unless the user maps them anew."""
        return chosen or (self.card.record.get("label_map", {}) if self.card else {})

    def reading(self, chosen: Reading) -> Reading:
        """A model reads long texts as it did in training, unless told otherwise."""
        return chosen.over(self.card.reading) if self.card else chosen


def find_model(model: Any, *, tokenizer: Any = None, revision: str | None = None, as_base: bool = False) -> ModelSource:
    """From a hub name, a folder, a loaded model or a transformers pipeline. A base need not be a classifier."""
    if not isinstance(model, str | Path):
        from secondguess.model.loading import identify_loaded

        return identify_loaded(model, tokenizer, as_base=as_base)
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
        config, card = _read_config(folder / "config.json", str(folder)), read_card(folder)
        classes = _stated_classes(config, str(folder), as_base)
        return ModelSource(
            str(folder.resolve()), _hash_folder(folder), classes, card=card, has_own_code="auto_map" in config
        )
    if isinstance(model, Path) or folder.exists() or model.startswith((".", "/", "~")) or model.count("/") > 1:
        raise UserError(
            f"There is no model folder at {folder}. The model comes first and the data second: "
            "give a folder written by save_pretrained(), or a Hugging Face name such as owner/model."
        )
    path = _hub_config(model, revision)
    config, commit = _read_config(path, model), path.parent.name
    card = hub_card(model, commit) if CONFIG_MARK in config else None
    classes = _stated_classes(config, model, as_base)
    return ModelSource(model, commit, classes, on_hub=True, card=card, has_own_code="auto_map" in config)


def classes_of(config: dict[str, Any], name: str) -> list[str]:
    """The class names in a configuration, provided that a softmax over them makes sense."""
    names = {int(position): str(label) for position, label in (config.get("id2label") or {}).items()}
    total = len(names) or config.get("num_labels", 2)
    if config.get("problem_type") == "multi_label_classification":
        raise UserError(
            f"{name} has a multi-label head, whose outputs do not compete for one prediction. "
            "Use a model that gives each text exactly one class."
        )
    if config.get("problem_type") == "regression" or total < 2:
        raise UserError(
            f"{name} has a regression head: it gives a score, not a class. "
            "Use a classifier with an output for each of two or more classes."
        )
    classes = [names.get(position, f"LABEL_{position}") for position in range(total)]
    return [f"{label} ({i})" if classes.count(label) > 1 else label for i, label in enumerate(classes)]


def _read_config(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"Cannot read the config.json of {name} ({error}). Save the model again.") from error


def classes_if_any(config: dict[str, Any]) -> list[str] | None:
    """A base's head is of no use if it gives a score or several labels."""
    try:
        return classes_of(config, "")
    except UserError:
        return None


def _stated_classes(config: dict[str, Any], name: str, as_base: bool) -> list[str] | None:
    architectures = config.get("architectures") or []
    if any(architecture.endswith("ForSequenceClassification") for architecture in architectures):
        return classes_if_any(config) if as_base else classes_of(config, name)
    if as_base:
        return None
    # Said now, since a language model can take long to download.
    if "id2label" not in config and any(architecture.endswith(LANGUAGE_MODELS) for architecture in architectures):
        raise UserError(f"{name} is a language model with no trained classification head. {TRAIN_FIRST}")
    return None


def _hub_config(name: str, revision: str | None) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision))
    except errors.GatedRepoError as error:
        raise UserError(f"{name} is gated. Accept its terms on huggingface.co, then run: hf auth login") from error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"{name} has no revision '{revision}'. Check --revision.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise UserError(f"{name} has no config.json. Name a transformers text classifier.") from error
    except (OSError, errors.HFValidationError, errors.HfHubHTTPError) as error:
        raise UserError(
            f"Cannot find the model '{name}': it is not a folder, is not cached, and Hugging Face did not supply "
            "it. Check the spelling and the connection. For a private model, run: hf auth login"
        ) from error


def hub_card(name: str, commit: str) -> Card | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        paths = [hf_hub_download(name, file, revision=commit) for file in (CARD, ROW_HASHES)]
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
