"""Which sentence encoder a run gets when its user names none."""

import pandas as pd

from secondguess.analysis.terms import is_english
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.models.predictor import Predictor
from secondguess.models.sentences import Sentences
from secondguess.options import DEFAULT_ENCODER, NO_ENCODER
from secondguess.progress import Progress

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LEAST_WIDTH = 384
"""That of the default encoder, which would add much to the time of a smaller model's analysis."""
MOST_ROWS_ON_A_CLUSTER = 20_000
"""The encoder runs on this machine alone."""


def default_encoder(texts: pd.Series, width: int, *, on_cluster: bool = False) -> str | None:
    """`width` is that of the embeddings of the run's model, or 0 if it has no model or that gives none."""
    is_cheap = width >= LEAST_WIDTH and not (on_cluster and len(texts) > MOST_ROWS_ON_A_CLUSTER)
    return DEFAULT_ENCODER if is_cheap and _are_english(texts) else None


def lender_for(
    model: Predictor, named: str | None, texts: pd.Series, device: str, progress: Progress
) -> Sentences | None:
    """The encoder that lends its embeddings to a model that has none."""
    if named == NO_ENCODER or "embeddings" not in model.info.lacks:
        return None
    lender = Sentences(named or (DEFAULT_ENCODER if _are_english(texts) else MULTILINGUAL_ENCODER), device)
    try:
        lender.record()
    except UserError as error:
        if named:
            raise
        progress.say(f"The analysis goes on without embeddings. {error}")
        return None
    return lender


def borrowing_note(lender: Sentences | None) -> list[Message]:
    if lender is None:
        return []
    text = (
        f"The model has no embeddings, so it borrows those of {lender.name}. SUE, atoms, distances and neighbours "
        "therefore show what the texts are about, and not how the model sees them."
    )
    return [Message(text, code="borrowed_embeddings")]


def _are_english(texts: pd.Series) -> bool:
    return is_english(texts.iloc[:: len(texts) // 500 + 1])
