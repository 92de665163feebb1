"""Which tokens of a text the model reads when it cannot read them all at once."""

import math
from dataclasses import replace

import numpy as np

from secondguess.messages import Message
from secondguess.options import Truncation
from secondguess.phrasing import count

MAX_WINDOWS = 16
OVERLAP = 0.25


def with_defaults(chosen: Truncation, defaults: Truncation) -> Truncation:
    return replace(defaults, **chosen.changed())


def cut_warning(reading: Truncation, rows: int, name: str) -> list[Message]:
    """What to say about so many rows of a file that lost tokens, once every choice is settled."""
    if not rows:
        return []
    if reading.long is None:  # The kind of model leaves no choice.
        return [Message(f"{count(rows, 'row')} of {name} ran past what the model reads of a text.", code="texts_cut")]
    limit = f"{reading.max_length:,} tokens"
    read, advice = {
        "start": ("that much", "pass {long:ends} or {long:windows}"),
        "ends": ("their start and end", "pass {long:windows}"),
        "windows": ("that much", "raise {max_windows}"),
    }[reading.long or "start"]
    if reading.long == "windows":
        limit = f"{count(reading.max_windows or 0, 'window')} of {limit}"
    text = f"{count(rows, 'row')} of {name} ran past {limit}, and the model read only {read}."
    return [Message(text, f"To read more, {advice}.", code="texts_cut")]


def choose_windows(parts: np.ndarray, reading: Truncation) -> list[np.ndarray]:
    """The positions in each window, from each token's part: 0 in the text, 1 in its pair, -1 if special.

    Every window has the special tokens and the shorter part, which may take up to half of the room.
    """
    assert reading.max_length is not None and reading.max_windows is not None
    special = np.flatnonzero(parts < 0)
    shorter, longer = sorted((np.flatnonzero(parts == part) for part in (1, 0)), key=len)
    room = reading.max_length - len(special)
    shorter = _ends(shorter, room // 2)
    room -= len(shorter)
    if reading.long == "ends" or len(longer) <= room:
        stretches = [_ends(longer, room)]
    else:
        stride = max(int(room * (1 - OVERLAP)), 1)
        needed = math.ceil((len(longer) - room) / stride) + 1
        last_start = min(len(longer) - room, (reading.max_windows - 1) * stride)
        starts = np.linspace(0, last_start, min(needed, reading.max_windows)).round().astype(int)
        stretches = [longer[start : start + room] for start in starts]
    return [np.sort(np.concatenate([special, shorter, stretch])) for stretch in stretches]


def _ends(positions: np.ndarray, room: int) -> np.ndarray:
    if len(positions) <= room:
        return positions
    return np.concatenate([positions[: room - room // 2], positions[len(positions) - room // 2 :]])
