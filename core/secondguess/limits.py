"""The most that is taken. The manual's page on data states each of these."""

from secondguess.errors import UserError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CLASSES = 5_000
MAX_LOGITS, MAX_SAMPLED_LOGITS = 1_000_000_000, 3_000_000_000
"""Rows times classes, and that times the passes of MC dropout."""
MAX_WIDTH = 16_384
"""Of imported embeddings."""
MAX_TEXT_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 20_000_000
MAX_LINES = 50_000_000
MAX_BYTES = 2_000_000_000
"""Of a file that is read whole, also once it is decompressed."""
MAX_JSON_BYTES = 250_000_000
"""Of JSON that is one document, which takes many times its size to parse."""
MAX_ARRAY_BYTES = 16_000_000_000
"""Of the arrays that are imported, once decompressed."""
MAX_UPLOAD_MEGABYTES = 500
LARGEST_SEED = 2**32 - 1
SAMPLE_IT = "Analyse a random sample. `secondguess score` takes any number of rows."


class LimitError(UserError):
    """No other way of reading the input would help."""


def require_at_most(found: int, limit: int, name: str, things: str, advice: str = SAMPLE_IT) -> None:
    if found > limit:
        raise LimitError(f"{name} has more than {limit:,} {things}, which is the limit.", advice)
