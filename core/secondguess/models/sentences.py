"""The sentence encoder, which reads texts next to the model: for topics, a second opinion and a gate's guard."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from secondguess.caching import cached
from secondguess.data.sources import address_of
from secondguess.errors import UserError
from secondguess.models.info import EncoderRecord
from secondguess.progress import Advance

MOST_TOKENS, MOST_CHARACTERS = 128, 1500
"""A text's opening shows its topic."""
ENCODER_FOLDER = "encoder"
"""In a gate's folder, a copy for a machine that is offline."""
PROBE = "Which of these 12 words would a reader not expect?"
SAME_ENCODER = 0.995
"""The least cosine between two embeddings of the probe. Rounding in bf16 stays above it."""

Embed = Callable[[list[str], Advance | None], np.ndarray]


def encoder_name(given: str | Path) -> str:
    """One that means the same in any folder."""
    return address_of(given) if Path(given).expanduser().is_dir() else str(given)


def load_encoder(name: str, device: str = "auto") -> Embed:
    from secondguess.models.huggingface.encoder import SentenceEncoder

    return SentenceEncoder(name, "reads the texts' topics", device, most_tokens=MOST_TOKENS)


class Sentences:
    """An encoder that is loaded when it is first needed. With a `probe`, any other under that name is refused."""

    def __init__(self, name: str, device: str = "auto", probe: list[float] | None = None) -> None:
        self.name, self._device, self._probe = name, device, probe
        self._embed: Embed | None = None
        self._lock = threading.Lock()

    @classmethod
    def of(cls, record: EncoderRecord | None, device: str, folder: Path) -> Self | None:
        """That of the run or the gate in this folder, if it has one."""
        if record is None:
            return None
        return cls(str(own) if (own := folder / ENCODER_FOLDER).is_dir() else record.name, device, record.probe)

    def __call__(self, texts: list[str], advance: Advance | None = None) -> np.ndarray:
        """In float16, as a run stores them."""
        with self._lock:
            return self._loaded()([text[:MOST_CHARACTERS] for text in texts], advance).astype(np.float16)

    @cached()
    def record(self) -> EncoderRecord:
        return EncoderRecord(name=self.name, probe=self([PROBE])[0].tolist())

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker shares no disk with this process, so it is sent the weights."""
        with self._lock:
            return vars(self) | {"_embed": self._loaded(), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _loaded(self) -> Embed:
        if self._embed is None:
            embed = load_encoder(self.name, self._device)
            if self._probe is not None:
                found = embed([PROBE], None)[0]
                if len(found) != len(self._probe) or found @ self._probe < SAME_ENCODER:
                    raise UserError(
                        f"The sentence encoder {self.name} is not the one that the analysis used. Put that one back, "
                        "or analyse under a new name and certify any gate again."
                    )
            self._embed = embed
        return self._embed
