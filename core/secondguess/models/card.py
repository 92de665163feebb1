"""The record that `train` leaves with a model's weights."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import Field

from secondguess.errors import UserError
from secondguess.files.checksums import file_checksum
from secondguess.files.records import UNREADABLE, VersionedRecord
from secondguess.models.word_head import WordHead
from secondguess.options import Truncation
from secondguess.words import plain_form

CARD = "secondguess.json"
ROW_HASHES = "training_rows.npy"
WORD_HEAD = "word_head.npz"
CURVES = "curves.csv"
CHECKPOINT = "checkpoint.state"
TRAINING_LOCK = ".secondguess.lock"
CONFIG_MARK = "secondguess_format"
"""The key in config.json that says to look for the record, which on a hub takes a request."""
REBUILD = "Copy the whole folder again, or move it away and repeat the `secondguess train` or `demo` that wrote it."


class CardRecord(VersionedRecord):
    """The fields that secondguess reads back. The others say how the training went, and are only shown."""

    FORMAT = 1

    method: str
    temperature: float = Field(gt=0, allow_inf_nan=False)
    reading: Truncation
    label_map: dict[str, str] = Field(default_factory=dict)
    base: dict[str, Any] = Field(default_factory=dict)
    data: dict[str, Any] = Field(default_factory=dict)
    rows: dict[str, int] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    files: dict[str, tuple[int, str]]
    """The size and the checksum of the weights, the curves and the rows' hashes."""

    @classmethod
    def needs_checksum(cls, stored: dict[str, Any]) -> bool:
        return "files" in stored

    @classmethod
    def upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {"files": {}} | stored


@dataclass(frozen=True)
class Card:
    record: CardRecord
    row_hashes: np.ndarray
    word_head: WordHead | None = None

    @property
    def recipe(self) -> dict[str, Any]:
        """What the seeds of one model have in common. Only the `schedule` differs from task to task."""
        record, options = self.record, self.record.options
        schedule = [
            record.data.get("name"),
            sum(record.rows.values()),
            options.get("epochs"),
            options.get("batch_size"),
        ]
        names = ("learning_rate", "beta", "lambda1", "lambda2", "gamma", "as_printed")
        base = {"base": record.base.get("name", "model"), "method": record.method, "schedule": schedule}
        chosen = {name: True for name in ("distilled", "balance") if options.get(name)}
        return base | {name: options.get(name) for name in names} | chosen

    def has_seen(self, texts: Iterable[str], pairs: Iterable[str]) -> np.ndarray:
        """Which rows were trained on, or held out to choose the epoch and the temperature."""
        return np.isin(hash_rows(texts, pairs), self.row_hashes)


def read_card(folder: Path) -> Card | None:
    """None for a model that `train` did not write."""
    if not (folder / CARD).is_file():
        return None
    try:
        record = CardRecord.read(folder / CARD, f"The model in {folder}")
        _verify(folder, record.files)
        head = dict(np.load(folder / WORD_HEAD, allow_pickle=False)) if WORD_HEAD in record.files else {}
        return Card(record, np.load(folder / ROW_HASHES, allow_pickle=False), WordHead.among(head))
    except UserError:
        raise
    except (*UNREADABLE, EOFError, BadZipFile) as error:
        raise UserError(f"{CARD}, or a file that it lists, in {folder} is missing or damaged. {REBUILD}") from error


def _verify(folder: Path, files: dict[str, tuple[int, str]]) -> None:
    """A file of another size was saved anew by their owner. From a hub, some files may not have been fetched."""
    for name, (size, expected) in files.items():
        path = folder / Path(name).name
        if path.is_file() and path.stat().st_size == size and file_checksum(path) != expected:
            raise UserError(f"{path} is damaged. {REBUILD}")


def hash_rows(texts: Iterable[str], pairs: Iterable[str]) -> np.ndarray:
    """64 bits for each row, whatever its case and spacing. Trained models store these, so they must never change."""
    digests = (
        hashlib.sha256(plain_form(text, pair).encode(errors="surrogatepass")).digest()[:8]
        for text, pair in zip(texts, pairs, strict=True)
    )
    return np.frombuffer(b"".join(digests), dtype="<u8")
