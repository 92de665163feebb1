"""How near a changed text is in meaning to its original."""

from functools import cached_property

import numpy as np

from secondguess.models.huggingface.encoder import SentenceEncoder
from secondguess.shift.synonyms.passages import changed_passages

SIMILARITY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MARGIN = 50
"""About seven words on either side of a change, as in TextFooler's window of 15."""
ROWS_PER_STEP = 8192
REMEMBERED = 200_000


class Similarity:
    """Cosines of mean-pooled embeddings. A long text gets the lowest among its changed passages."""

    def __init__(self, model: str = SIMILARITY_MODEL, device: str = "auto") -> None:
        self.model, self.device = str(model), device
        # A search asks again and again about the passages that it changed earlier.
        self._known: dict[tuple[str, str], float] = {}

    def __call__(self, originals: list[str], changed: list[str]) -> np.ndarray:
        rows = list(zip(originals, changed, strict=True))
        cosines = np.ones(len(rows))
        for start in range(0, len(rows), ROWS_PER_STEP):
            passages = [changed_passages(*row, MARGIN) for row in rows[start : start + ROWS_PER_STEP]]
            if len(self._known) > REMEMBERED:
                self._known.clear()
            self._measure(list(dict.fromkeys(pair for pairs in passages for pair in pairs if pair not in self._known)))
            cosines[start : start + len(passages)] = [
                min((self._known[pair] for pair in pairs), default=1.0) for pairs in passages
            ]
        return cosines

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.model, "measures the similarity of texts", self.device)

    def _measure(self, pairs: list[tuple[str, str]]) -> None:
        if not pairs:
            return
        places: dict[str, int] = {}
        left, right = zip(*([places.setdefault(text, len(places)) for text in pair] for pair in pairs), strict=True)
        points = self._encoder(list(places))
        cosines = (points[list(left)] * points[list(right)]).sum(axis=1).clip(-1, 1)
        self._known.update(zip(pairs, cosines.tolist(), strict=True))
