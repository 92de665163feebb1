"""Choosing a sentence encoder, and storing its embeddings of a run's texts."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.terms import is_english, whole_texts
from secondguess.data.dataset import hash_frame
from secondguess.data.sources import address_of
from secondguess.diagnosis import options
from secondguess.diagnosis.stored import SENTENCES, TRAINING_ROWS, TRAINING_SENTENCES, training_rows
from secondguess.progress import Advance, Progress, part_of
from secondguess.store.stages import StageResult, StageSpec, StageStore, Streamed

MOST_TOKENS, MOST_CHARACTERS = 128, 1500
"""A text's opening shows its topic."""
CHUNK_ROWS = 4096
LEAST_WIDTH = 384
"""That of the default encoder, which would add much to the time of a smaller model's analysis."""

Embed = Callable[[list[str], Advance | None], np.ndarray]


def default_encoder(run: BaseRun) -> str | None:
    is_large = run.has("model") and run.has("embeddings") and run.embeddings.shape[1] >= LEAST_WIDTH
    texts = run.rows["text"].iloc[:: len(run.rows) // 500 + 1]
    return options.DEFAULT_ENCODER if is_large and is_english(texts) else None


def encoder_name(given: str | Path) -> str:
    """One that means the same in any folder."""
    return address_of(given) if Path(given).expanduser().is_dir() else str(given)


def load_encoder(name: str, device: str = "auto") -> Embed:
    from secondguess.models.huggingface.encoder import SentenceEncoder

    return SentenceEncoder(name, "finds the texts' topics", device, most_tokens=MOST_TOKENS)


def embed_rows(run: BaseRun, store: StageStore, encoder: str, device: str, progress: Progress) -> None:
    """The analysed rows and any training rows. The encoder is loaded only if they are not stored."""
    files = {SENTENCES: run.rows} | ({TRAINING_SENTENCES: training_rows(run)} if TRAINING_ROWS in store else {})
    embedder = cache(partial(load_encoder, encoder, device))

    def work(rows: pd.DataFrame, title: str) -> StageResult:
        pieces = _embedded(rows, embedder(), progress, title)
        shape = len(rows), (first := next(pieces)).shape[1]
        return StageResult(arrays={"embeddings": Streamed.in_order(shape, np.float16, chain([first], pieces))})

    for name, rows in files.items():
        inputs = {"encoder": encoder, "texts": hash_frame(rows[["text", "text_pair"]])}
        spec = StageSpec(name, 1, inputs, (store["rows" if name == SENTENCES else TRAINING_ROWS],), is_addition=True)
        store.compute(spec, partial(work, rows, "Topics" if name == SENTENCES else "Topics of the training rows"))


def _embedded(rows: pd.DataFrame, embed: Embed, progress: Progress, title: str) -> Iterator[np.ndarray]:
    with progress.task(title) as advance:
        for start in range(0, len(rows), CHUNK_ROWS):
            texts = [text[:MOST_CHARACTERS] for text in whole_texts(rows.iloc[start : start + CHUNK_ROWS])]
            yield embed(texts, part_of(advance, len(texts) / len(rows)))


def embed_description(encoder: str, description: str) -> np.ndarray:
    return load_encoder(encoder)([description], None)[0]
