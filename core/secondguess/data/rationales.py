"""The parts of a text that people marked as the reason for its label."""

import json
from typing import Any

import numpy as np

from secondguess.data.cells import as_text

COLUMN = "rationale"


def parse_rationale(cell: Any, text: str) -> list[tuple[int, int]] | None:
    """From a JSON list of [start, end] characters, the end left out. None where the cell is anything else."""
    try:
        spans = [(start, end) for start, end in json.loads(as_text(cell).strip() or "[]")]
    except (ValueError, TypeError, RecursionError):
        return None
    fits = all(type(start) is type(end) is int and 0 <= start < end <= len(text) for start, end in spans)
    return spans if fits else None


def marked_words(rationale: list[tuple[int, int]], word_spans: np.ndarray) -> np.ndarray:
    """Which words, given as lines of start and end, have a character in the rationale."""
    marked = np.zeros(len(word_spans), dtype=bool)
    for start, end in rationale:
        marked |= (word_spans[:, 0] < end) & (word_spans[:, 1] > start)
    return marked
