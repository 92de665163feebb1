"""Naming a row by what it holds, so that a judgement finds it again in any run."""

import hashlib
import json
from collections.abc import Sequence

ROW_KEY_VERSION = 1


def row_key(text: str, pair: str, file_label: str, classes: Sequence[str]) -> str:
    """Judgements store it, so a change needs a new version."""
    return row_keys([text], [pair], [file_label], classes)[0]


def row_keys(
    texts: Sequence[str], pairs: Sequence[str], file_labels: Sequence[str], classes: Sequence[str]
) -> list[str]:
    names = sorted(name.casefold() for name in classes)
    described = (json.dumps([*row, names]) for row in zip(texts, pairs, file_labels, strict=True))
    return [f"{ROW_KEY_VERSION}:{hashlib.sha256(row.encode()).hexdigest()}" for row in described]
