"""Which sentence encoder a run gets when its user names none."""

import pandas as pd

from secondguess.analysis.terms import is_english
from secondguess.options import DEFAULT_ENCODER

LEAST_WIDTH = 384
"""That of the default encoder, which would add much to the time of a smaller model's analysis."""
MOST_ROWS_ON_A_CLUSTER = 20_000
"""The encoder runs on this machine alone."""


def default_encoder(texts: pd.Series, width: int, *, on_cluster: bool = False) -> str | None:
    """`width` is that of the embeddings of the run's model, or 0 if it has no model or that gives none."""
    is_cheap = width >= LEAST_WIDTH and not (on_cluster and len(texts) > MOST_ROWS_ON_A_CLUSTER)
    return DEFAULT_ENCODER if is_cheap and is_english(texts.iloc[:: len(texts) // 500 + 1]) else None
