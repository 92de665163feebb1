"""The label in a cell, which a labelling tool may have wrapped in a list, or spread over ones and noughts."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.cells import as_text
from secondguess.data.labels import label_key

FASTTEXT_PREFIX = "__label__"
MARKERS = {"-", "--", "?", "??", "???", "n/a", "#n/a", "null", "\\n", "unlabeled", "unlabelled", "-100"}
"""What people write in place of a label that they do not have."""
ONE_HOT_SHARE = 0.9
"""Lists of noughts and ones with fewer single ones are several outputs, or several people's votes."""


def labels_in(cells: pd.Series, target: str | None = None) -> pd.Series:
    """Empty for no label, and a JSON list for several. With a `target`, lists of names say whether they have it."""
    texts = pd.Series([as_text(cell).strip() for cell in cells.tolist()], cells.index, dtype="str")
    lists = {text: found for text in texts.unique() if (found := listed(text)) is not None}
    if target is not None and not lists:
        parted = {text: re.split("[#|;,]", text) for text in texts.unique() if text}
        is_listed = any(len(items) > 1 and label_key(target) in map(label_key, items) for items in parted.values())
        lists = parted if is_listed else {}
    if not lists:
        return texts
    if target is not None:
        if any(label_key(item).isdecimal() for items in lists.values() for item in items):
            return texts  # Nothing here says which number is the target's.
        read = {text: str(int(label_key(target) in map(label_key, items))) for text, items in lists.items()}
    else:
        if _are_one_hot(texts[texts.isin(lists)], lists):
            lists = {text: [str(i) for i in np.flatnonzero(bits_of(items))] for text, items in lists.items()}
        read = {text: as_label(items) for text, items in lists.items()}
    return texts.map(lambda text: read.get(text, text)).astype("str")


def as_label(labels: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, labels)))
    return json.dumps(distinct, ensure_ascii=False) if len(distinct) > 1 else "".join(distinct)


def listed(cell: str) -> list[str] | None:
    """The items of a cell that is a list, or None."""
    if cell.startswith(FASTTEXT_PREFIX):
        return [word.strip() for word in cell.split(FASTTEXT_PREFIX)[1:]]
    value = parsed(cell)
    if value is None and cell.startswith("['"):  # As pandas writes a list into a CSV file.
        value = parsed(cell.replace("'", '"'))
    if isinstance(value, dict):
        value = value.get("choices")
    if not isinstance(value, list) or any(isinstance(item, list | dict) for item in value):
        return None
    return [as_text(item).strip().removeprefix(FASTTEXT_PREFIX) for item in value]


def parsed(cell: Any) -> Any:
    """A nested cell's value, or None."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return None


def as_bits(cells: pd.Series) -> np.ndarray | None:
    """None unless every cell is a nought or a one."""
    numbers, distinct = pd.factorize(cells, use_na_sentinel=False)
    bits = bits_of([as_text(cell) for cell in distinct.tolist()]) if len(distinct) <= 4 else []
    return np.array(bits)[numbers] if bits else None


def bits_of(items: list[str]) -> list[bool]:
    """Empty unless every item is a nought or a one."""
    keys = [label_key(item) for item in items]
    return [key in ("1", "true") for key in keys] if set(keys) <= {"0", "1", "false", "true"} else []


def _are_one_hot(cells: pd.Series, lists: dict[str, list[str]]) -> bool:
    widths = {len(bits_of(items)) for items in lists.values()}
    singles = [text for text, items in lists.items() if sum(bits_of(items)) == 1]
    return len(widths) == 1 and min(widths) > 1 and cells.isin(singles).mean() >= ONE_HOT_SHARE
