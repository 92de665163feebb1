"""What each kind of pass does with one chunk of texts."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from secondguess.inference.chunks import Chunk, with_facts
from secondguess.inference.runner import Runner
from secondguess.models.batch import Batch
from secondguess.models.saliency_map import WORD_SEPARATOR, SaliencyMap, driving_words
from secondguess.models.word_head import WordHead
from secondguess.phrasing import count
from secondguess.progress import Advance

NOTICEABLE_SECONDS = 5


class Predicting:
    def __init__(self, attention: bool) -> None:
        self._attention = attention

    def prepare(self, runner: Runner, chunk: Chunk) -> Batch:
        return runner.model.encode(chunk.texts, chunk.pairs, words=self._attention)

    def answer(
        self, runner: Runner, chunk: Chunk, batch: Batch, advance: Advance, meanwhile: Callable[[], None]
    ) -> pa.Table:
        started = time.perf_counter()

        def announce(texts: int) -> None:
            """The bar stands still meanwhile, which with a large and unsure model can be for minutes."""
            if (time.perf_counter() - started) * texts / len(batch) > NOTICEABLE_SECONDS:
                runner.progress.say(f"Checking {count(texts, 'close call')} in fp32")

        found = runner.predict(batch, advance, attention=self._attention, meanwhile=meanwhile, on_recheck=announce)
        columns = {"logits": _lists(found.logits), "truncated": found.truncated}
        if found.embeddings is not None:
            columns["embeddings"] = _lists(found.embeddings)
        if found.attention:
            columns |= _word_columns(batch, found.attention, "attention")
        return with_facts(pa.table(columns), rechecked=found.rechecked, safe_margin=found.safe_margin, **_where(runner))


class Sampling:
    def __init__(self) -> None:
        self._last: tuple[str, Batch] | None = None

    def prepare(self, runner: Runner, chunk: Chunk) -> Batch:
        if self._last is None or self._last[0] != chunk.shard.name:
            self._last = chunk.shard.name, runner.model.encode(chunk.texts, chunk.pairs)
        return self._last[1]

    def answer(
        self, runner: Runner, chunk: Chunk, batch: Batch, advance: Advance, meanwhile: Callable[[], None]
    ) -> pa.Table:
        seed, rate, passes, start = (chunk.options[name] for name in ("seed", "rate", "passes", "start"))
        logits = batch.samples(passes=passes, seed=seed + start, rate=rate, advance=advance, meanwhile=meanwhile)
        facts = _where(runner) | ({"precision": "int8"} if batch.sampled_in_int8 else {})
        return with_facts(pa.table({"logits": _lists(logits.reshape(len(logits), -1))}), **facts)


class Mapping:
    def __init__(self, head: WordHead) -> None:
        self._head = head

    def prepare(self, runner: Runner, chunk: Chunk) -> Batch:
        return runner.model.encode(chunk.texts, chunk.pairs, words=True)

    def answer(
        self, runner: Runner, chunk: Chunk, batch: Batch, advance: Advance, meanwhile: Callable[[], None]
    ) -> pa.Table:
        # The predictions are not kept, so no close call needs checking.
        maps = batch.predict(advance, word_head=self._head, safe_margin=0.0, meanwhile=meanwhile).attention or []
        driving = [WORD_SEPARATOR.join(words) for words in words_driving(batch, maps)]
        return pa.table(_word_columns(batch, maps, "scores") | {"driving": pa.array(driving, pa.large_string())})


def words_driving(batch: Batch, maps: list[np.ndarray]) -> list[list[str]]:
    """For each row, from the map of each distinct text."""
    rows = zip(batch.rows, batch.distinct_of_row.tolist(), strict=True)
    return [driving_words(SaliencyMap(texts, batch.spans[text], maps[text])) for texts, text in rows]


def _word_columns(batch: Batch, maps: list[np.ndarray], name: str) -> dict[str, Any]:
    words = np.array([len(spans) for spans in batch.spans], dtype=np.int64)
    bounds = np.append(0, np.cumsum(words))
    return {
        "words": words,
        "word_spans": pa.LargeListArray.from_arrays(3 * bounds, np.concatenate(batch.spans).ravel()),
        name: pa.LargeListArray.from_arrays(bounds, np.concatenate(maps, dtype=np.float32)),
    }


def _where(runner: Runner) -> dict[str, str]:
    return {"precision": str(runner.model.precision), "device": str(runner.model.device)}


def _lists(matrix: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
