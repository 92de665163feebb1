"""Where a transformers model lies, and what identifies it."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from secondguess.models.card import CARD, ROW_HASHES, Card, read_card
from secondguess.models.huggingface.hub import is_unanswered
from secondguess.models.huggingface.tokenizer_source import TokenizerPlace
from secondguess.models.info import Kind, ModelInfo, ModelRecord, Weights


@dataclass(frozen=True, kw_only=True)
class ModelSource(ModelInfo):
    """`revision` is a hub commit, or a hash of the weights, the configuration and the tokenizer.

    Where a folder or a hub model is given a separate tokenizer, a plus sign and that one's fingerprint follow.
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

    def record(self) -> ModelRecord:
        tokenizer = self.tokenizer_place._asdict() if self.tokenizer_place else None
        weights = Weights(hash=self.weights, transformers=version("transformers")) if self.weights else None
        return super().record().model_copy(update={"tokenizer": tokenizer, "weights": weights})


def own_revision(revision: str) -> str:
    """Without the part that stands for a separate tokenizer."""
    return revision.partition("+")[0]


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
