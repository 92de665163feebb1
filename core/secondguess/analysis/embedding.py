"""Running the sentence encoder over a run's texts."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from secondguess.analysis.terms import whole_texts
from secondguess.analysis.text_stages import FILES, sentences_spec
from secondguess.arrays import in_pieces
from secondguess.models.sentences import Sentences
from secondguess.progress import Progress, part_of
from secondguess.store.stages import StageResult, StageStore, Streamed

CHUNK_ROWS = 4096


def embed_files(store: StageStore, encoder: Sentences, progress: Progress) -> None:
    """The encoder is loaded only if some of the embeddings are not stored."""

    def pieces(rows: pd.DataFrame, title: str) -> Iterator[np.ndarray]:
        with progress.task(title) as advance:
            for start in range(0, len(rows), CHUNK_ROWS):
                texts = whole_texts(rows.iloc[start : start + CHUNK_ROWS])
                yield encoder(texts, part_of(advance, len(texts) / len(rows)))

    def work(file: str) -> StageResult:
        if file == "rows" and (lent := store["outputs"].info.get("borrowed")) and lent["name"] == encoder.name:
            own = store["outputs"].array("embeddings")
            copied = Streamed.in_order(own.shape, np.float16, in_pieces(own))
            return StageResult({"encoder": lent}, arrays={"embeddings": copied})
        rest = pieces(rows := store[file].table("rows"), FILES[file])
        shape = len(rows), (first := next(rest)).shape[1]
        embeddings = Streamed.in_order(shape, np.float16, chain([first], rest))
        return StageResult({"encoder": encoder.record().model_dump()}, arrays={"embeddings": embeddings})

    for file in FILES:
        if file in store:
            store.compute(sentences_spec(store, file, encoder.name), partial(work, file))
