"""Where a transformers model lies, and what identifies it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from secondguess.data.labels import label_key
from secondguess.declaring import as_list
from secondguess.errors import OptionError
from secondguess.models.card import CARD, ROW_HASHES, WORD_HEAD, Card, read_card
from secondguess.models.huggingface.heads import chosen_outputs
from secondguess.models.huggingface.hub import is_unanswered
from secondguess.models.huggingface.tokenizer_source import TokenizerPlace
from secondguess.models.info import Kind, ModelInfo, ModelRecord, Weights
from secondguess.options import Settings


@dataclass(frozen=True, kw_only=True)
class ModelSource(ModelInfo):
    """`revision` is a hub commit, or a hash of the weights, the configuration and the tokenizer.

    The fingerprints of an adapter's base and of a separate tokenizer follow, each after a plus sign.
    """

    kind: Kind = "huggingface"
    on_hub: bool = False
    model: Any = None
    tokenizer: Any = None
    has_own_code: bool = False
    weights: str | None = None
    """For a loaded model, a hash without the configuration."""
    tokenizer_place: TokenizerPlace | None = None
    """Where a tokenizer that does not lie with the model can be found again."""
    base: "ModelSource | None" = None
    """If it is an adapter."""
    config: dict[str, Any] | None = None
    """An adapter's: that of its base, with the head that it was trained with."""
    wanted: tuple[str, ...] | None = None
    """The classes that the user gave, if the head has to be changed for them or to have sigmoids."""

    def with_head(self, settings: Settings) -> Self:
        """As the user says that its outputs are to be read."""
        wanted, multi_label = as_list(settings.classes), self.multi_label or settings.multi_label
        if self.target is not None and (wanted or settings.multi_label):
            raise OptionError("target", "takes one output by itself.", "Leave out {classes} and {multi_label}.")
        if multi_label and not self.multi_label and self.declares_problem_type:
            raise OptionError("multi_label", f"does not fit {self.name}, which was trained to pick one class.")
        if not wanted and multi_label == self.multi_label:
            return self
        classes = self.classes and [*chosen_outputs(self.classes, wanted, self.name, multi_label=multi_label).values()]
        own, given = ([label_key(name) for name in names] for names in (self.classes or (), wanted))
        outputs = self.classes if multi_label and given and given != own and set(given) <= set(own) else None
        return replace(self, classes=classes, multi_label=multi_label, outputs=outputs, wanted=tuple(wanted))

    def record(self) -> ModelRecord:
        tokenizer = self.tokenizer_place._asdict() if self.tokenizer_place else None
        weights = Weights(hash=self.weights, transformers=version("transformers")) if self.weights else None
        base = self.base and {"name": self.base.name, "commit": self.base.revision if self.base.on_hub else None}
        return super().record().model_copy(update={"tokenizer": tokenizer, "weights": weights, "base": base})


def hub_card(name: str, commit: str) -> Card | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        paths = [
            hf_hub_download(name, file, revision=commit, local_files_only=is_unanswered(name))
            for file in (CARD, ROW_HASHES)
        ]
    except errors.EntryNotFoundError:
        return None  # save_pretrained() keeps the mark, but not these files.
    with suppress(errors.EntryNotFoundError):  # Only the distilled variant has one.
        hf_hub_download(name, WORD_HEAD, revision=commit, local_files_only=is_unanswered(name))
    return read_card(Path(paths[0]).parent)
