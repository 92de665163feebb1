"""Which tokens of a text the model reads when it cannot read them all at once."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from secondguess.errors import UserError
from secondguess.phrasing import count

Long = Literal["start", "ends", "windows"]

MAX_WINDOWS = 16
OVERLAP = 0.25


@dataclass(frozen=True)
class Reading:
    """How texts are cut. What is None is settled by the model: its training, or else its limit and `start`."""

    max_length: int | None = None
    long: Long | None = None
    max_windows: int | None = None

    def __post_init__(self) -> None:
        if self.long not in (None, *get_args(Long)):
            raise UserError(f"--long must be start, ends or windows, not '{self.long}'.")
        if self.max_windows is not None and self.max_windows < 1:
            raise UserError(f"--max-windows must be 1 or more, not {self.max_windows}.")

    def over(self, defaults: "Reading") -> "Reading":
        """These choices, with `defaults` for those that are open."""
        return Reading(**vars(defaults) | {name: value for name, value in vars(self).items() if value is not None})

    def cut_warning(self, rows: int, name: str) -> list[str]:
        """What to say about so many rows of a file that lost tokens, once every choice is settled."""
        limit = f"{self.max_length:,} tokens"
        sentence = {
            "start": f"{limit}, and the model read only that much. To read more, pass --long ends or --long windows.",
            "ends": f"{limit}, and the model read only their start and end. To read more, pass --long windows.",
            "windows": f"{count(self.max_windows or 0, 'window')} of {limit}, and the model read only that much. "
            "To read more, raise --max-windows.",
        }[self.long or "start"]
        return [f"{count(rows, 'row')} of {name} ran past {sentence}"] if rows else []


def choose_windows(parts: np.ndarray, reading: Reading) -> list[np.ndarray]:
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
