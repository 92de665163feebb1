"""Texts that a caller hands to `predict`."""

import re
from collections.abc import Iterable

import pandas as pd

from secondguess.errors import UserError

GivenTexts = str | Iterable[str]


def as_lists(
    texts: GivenTexts, pairs: GivenTexts | None, *, allow_empty: bool = False
) -> tuple[list[str], list[str] | None]:
    texts = _as_list(texts, "texts", allow_empty)
    pairs = None if pairs is None else _as_list(pairs, "pairs", allow_empty)
    if pairs is not None and len(pairs) != len(texts):
        raise UserError(f"There are {len(texts):,} texts and {len(pairs):,} pairs. Give one pair for each text.")
    return texts, pairs


def _as_list(texts: GivenTexts, name: str, allow_empty: bool) -> list[str]:
    # Going through a table or a mapping would give its column names.
    if hasattr(texts, "columns") or isinstance(texts, dict) or not isinstance(texts, Iterable):
        raise UserError(f"{name} must be a string or a list of strings, not a {type(texts).__name__}.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for position, text in enumerate(listed):
        if allow_empty and pd.isna(text) is True:
            listed[position] = ""
        elif not isinstance(text, str) or not (allow_empty or text.strip()):
            blank = "" if allow_empty else " that is not blank"
            raise UserError(f"{name}[{position}] is {text!r:.60}. Each must be a string{blank}.")
        elif re.search("[\ud800-\udfff]", text):
            raise UserError(f"{name}[{position}] has half of a Unicode surrogate pair. Remove it.")
    return listed
