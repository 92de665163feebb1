"""Texts as token ids, cut to what the model can read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from secondguess.errors import UserError

FALLBACK_LENGTH = 512
TEXTS_PER_CALL = 1024


@dataclass(frozen=True)
class Tokens:
    """Each distinct text once. `distinct_of_row` leads from the rows to them."""

    inputs: dict[str, list[np.ndarray]]
    truncated: np.ndarray
    distinct_of_row: np.ndarray

    @property
    def ids(self) -> list[np.ndarray]:
        return self.inputs["input_ids"]

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(ids) for ids in self.ids])


def usable_length(model: Any, tokenizer: Any, requested: int | None) -> int:
    """The most tokens that a row may have. Tokenizers that state no limit give a huge number."""
    limits = [tokenizer.model_max_length] if tokenizer.model_max_length < 1_000_000 else []
    if (positions := getattr(model.config, "max_position_embeddings", None) or 0) > 0:
        table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
        # RoBERTa's family starts counting positions after the padding token's id.
        reserved = table.padding_idx + 1 if isinstance(table, nn.Embedding) and table.padding_idx is not None else 0
        limits.append(positions - reserved)
    if requested is None:
        return min(limits, default=FALLBACK_LENGTH)
    shortest, longest = tokenizer.num_special_tokens_to_add(pair=True) + 2, min(limits, default=requested)
    if not shortest <= requested <= longest:
        raise UserError(f"For this model, --max-length must be from {shortest} to {longest:,}, not {requested:,}.")
    return requested


def tokenize(tokenizer: Any, texts: list[str], pairs: list[str] | None, max_length: int) -> Tokens:
    positions: dict[tuple[str, ...], int] = {}
    rows = zip(texts) if pairs is None else zip(texts, pairs, strict=True)
    distinct_of_row = np.array([positions.setdefault(row, len(positions)) for row in rows])
    distinct = list(positions)

    def encode(chunk: list[tuple[str, ...]], length: int) -> Any:
        columns = map(list, zip(*chunk, strict=True))
        return tokenizer(*columns, truncation=True, max_length=length, return_attention_mask=False)

    inputs: dict[str, list[np.ndarray]] = {}
    truncated = np.zeros(len(distinct), dtype=bool)
    for start in range(0, len(distinct), TEXTS_PER_CALL):
        encoded = encode(distinct[start : start + TEXTS_PER_CALL], max_length)
        for name, sequences in encoded.items():
            inputs.setdefault(name, []).extend(np.array(sequence, dtype=np.int32) for sequence in sequences)
        # A row that fills the limit was cut only if it would take one token more.
        if full := [start + i for i, ids in enumerate(encoded["input_ids"]) if len(ids) == max_length]:
            longer = encode([distinct[i] for i in full], max_length + 1)["input_ids"]
            truncated[full] = [len(ids) > max_length for ids in longer]
    return Tokens(inputs, truncated, distinct_of_row)
