"""Turning texts into `Tokens`, cut to what the model can read."""

from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any

import numpy as np
from torch import nn

from secondguess.errors import OptionError, UserError
from secondguess.models.huggingface.tokens import NO_OFFSETS, NO_WORD, Tokens, Words
from secondguess.models.long_texts import MAX_WINDOWS, choose_windows, with_defaults
from secondguess.options import Truncation
from secondguess.words import word_spans

FALLBACK_LENGTH = 512
TEXTS_PER_CALL = 1024
CHARACTERS_PER_CALL = 1_000_000

Row = tuple[str, ...]


def settle_reading(model: Any, tokenizer: Any, reading: Truncation) -> Truncation:
    """The same, with nothing left open."""
    if reading.long in ("ends", "windows") and not tokenizer.is_fast:
        raise UserError(f"This model can only read the start of a long text: {NO_OFFSETS}.", "Pass {long:start}.")
    return with_defaults(reading, Truncation(usable_length(model, tokenizer, reading.max_length), "start", MAX_WINDOWS))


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
        raise OptionError("max_length", f"must be from {shortest} to {longest:,} for this model, not {requested:,}.")
    return requested


def tokenize(
    tokenizer: Any, texts: list[str], pairs: list[str] | None, reading: Truncation, *, words: bool = False
) -> Tokens:
    """`reading` must be settled. With `words`, each token is also traced to its word."""
    if words and not tokenizer.is_fast:
        raise UserError(f"This model cannot give saliency: {NO_OFFSETS}.")
    positions: dict[Row, int] = {}
    rows = zip(texts) if pairs is None else zip(texts, pairs, strict=True)
    distinct_of_row = np.array([positions.setdefault(row, len(positions)) for row in rows], dtype=np.int64)

    inputs: dict[str, list[np.ndarray]] = {}
    windows: list[Any] = []
    truncated = []
    traced = Words([], [], list(positions))
    for chunk in _chunks(list(positions)):
        encoded, cut = _encode(tokenizer, chunk, reading)
        bounds = np.cumsum([0, *map(len, encoded["input_ids"])]).tolist()
        chosen: list[Any] = []  # Each window's places among all the chunk's tokens.
        for index, (start, end) in enumerate(pairwise(bounds)):
            own: list[Any] = [slice(start, end)]
            if end - start > (reading.max_length or 0):
                own = [start + window for window in choose_windows(_parts(encoded, [index]), reading)]
                cut[index] = len(np.unique(np.concatenate(own))) < end - start
            first = windows[-1].stop if windows else 0
            windows.append(range(first, first + len(own)))
            chosen += own
        for name, sequences in encoded.items():
            joined = np.fromiter(chain.from_iterable(sequences), np.int32, bounds[-1])
            inputs.setdefault(name, []).extend(joined[window] for window in chosen)
        if words:
            spans, of_token = _trace_words(chunk, encoded, np.diff(bounds), chosen)
            traced.spans.extend(spans)
            traced.of_token.extend(of_token)
        truncated += cut
    return Tokens(inputs, windows, np.array(truncated, dtype=bool), distinct_of_row, traced if words else None)


def _chunks(rows: list[Row]) -> list[list[Row]]:
    """The tokenizer's own record of a text takes some hundred bytes for each token."""
    chunks: list[list[Row]] = []
    size = 0
    for row in rows:
        if not chunks or len(chunks[-1]) == TEXTS_PER_CALL or size > CHARACTERS_PER_CALL:
            chunks.append([])
            size = 0
        chunks[-1].append(row)
        size += sum(map(len, row))
    return chunks


def _encode(tokenizer: Any, rows: list[Row], reading: Truncation) -> tuple[Any, list[bool]]:
    """The tokens, and which rows lost some. Only `start` is left to the tokenizer, so as to cut as it does."""

    def encode(rows: list[Row], length: int | None) -> Any:
        columns = map(list, zip(*rows, strict=True))
        options = {"truncation": length is not None, "max_length": length, "verbose": False}
        return tokenizer(*columns, return_attention_mask=False, **options)

    cut = [False] * len(rows)
    if reading.long != "start" or (limit := reading.max_length) is None:
        return encode(rows, None), cut
    encoded = encode(rows, limit)
    # A row that fills the limit was cut only if it would take one token more.
    if full := [index for index, ids in enumerate(encoded["input_ids"]) if len(ids) == limit]:
        for index, ids in zip(full, encode([rows[index] for index in full], limit + 1)["input_ids"], strict=True):
            cut[index] = len(ids) > limit
    return encoded, cut


def _parts(encoded: Any, rows: Iterable[int]) -> np.ndarray:
    """For each token of these rows: 0 in the text, 1 in its pair, -1 if special."""
    return np.array([-1 if part is None else part for row in rows for part in encoded.sequence_ids(row)], np.int64)


def _trace_words(
    rows: list[Row], encoded: Any, sizes: np.ndarray, windows: list[Any]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each row the spans of the words that its windows hold, and for each window its tokens' words.

    Words that share a token become one word. The rows are traced together, as if they were the lines of one text.
    """
    width, lines = len(rows[0]), list(chain.from_iterable(rows))
    line_starts = np.cumsum([0, *(len(line) + 1 for line in lines)])
    starts, ends = _columns(word_spans("\n".join(lines)))
    parts, row_of_token = _parts(encoded, range(len(rows))), np.repeat(np.arange(len(rows)), sizes)
    offsets = _columns([span for encoding in encoded.encodings for span in encoding.offsets])
    token_starts, token_ends = offsets + line_starts[row_of_token * width + (parts == 1)]
    first = ends.searchsorted(token_starts, side="right")
    last = starts.searchsorted(token_ends) - 1
    in_word = (parts >= 0) & (first <= last)
    if len(shared := np.flatnonzero(in_word & (first < last))):
        opens = np.ones(len(starts), dtype=bool)
        for token in shared:
            opens[first[token] + 1 : last[token] + 1] = False
        starts, ends = starts[opens], ends[np.append(opens[1:], True)]
        first = (np.cumsum(opens) - 1)[np.minimum(first, len(opens) - 1)]
    word_of_token = np.where(in_word, first, NO_WORD)

    is_read = np.zeros(len(starts) + 1, dtype=bool)
    for window in windows:
        is_read[word_of_token[window]] = True
    is_read[NO_WORD] = False
    starts, ends = starts[is_read[:-1]], ends[is_read[:-1]]
    line = np.asarray(line_starts.searchsorted(starts, side="right")) - 1
    spans = np.column_stack([line % width, starts - line_starts[line], ends - line_starts[line]]).astype(np.int32)
    firsts = line.searchsorted(np.arange(len(rows) + 1) * width)
    numbers = np.where(in_word, np.cumsum(is_read)[word_of_token] - 1 - firsts[row_of_token], NO_WORD).astype(np.int32)
    return [spans[start:end] for start, end in pairwise(firsts.tolist())], [numbers[window] for window in windows]


def _columns(spans: list[tuple[int, int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(spans), np.int64, 2 * len(spans)).reshape(-1, 2).T
