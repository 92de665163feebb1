"""The default encoder's embeddings, each computed once however many trials use the text."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

from secondguess.models import sentences
from secondguess.options import DEFAULT_ENCODER

_known: dict[str, np.ndarray] = {}
_encoder = cache(sentences.load_encoder)


def embeddings_of(texts: list[str], advance: object = None) -> np.ndarray:
    texts = [text[: sentences.MOST_CHARACTERS] for text in texts]
    if new := list(set(texts) - set(_known)):
        _known.update(zip(new, _encoder(DEFAULT_ENCODER)(new, None).astype(np.float16), strict=True))
    return np.array([_known[text] for text in texts], dtype=np.float32)


@contextmanager
def remembering(file: Path) -> Iterator[None]:
    """The analyses use them too, and the file keeps them for a repeat."""
    _known.update(pickle.loads(file.read_bytes()) if file.exists() else {})
    try:
        with patch.object(sentences, "load_encoder", lambda name, device="auto": embeddings_of):
            yield
    finally:
        file.write_bytes(pickle.dumps(_known))
