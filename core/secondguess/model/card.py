"""The record that `train` leaves beside a model's weights."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.errors import UserError
from secondguess.model.long_texts import Reading
from secondguess.storage import SEAL, file_checksum, unsealed
from secondguess.words import plain_form

CARD = "secondguess.json"
ROW_HASHES = "training_rows.npy"
CURVES = "curves.csv"
CHECKPOINT = "checkpoint.state"
TRAINING_LOCK = ".secondguess.lock"
CONFIG_MARK = "secondguess_format"
"""The key in config.json that says to look for the record, which on a hub takes a request."""
FORMAT_VERSION = 1
REBUILD = "Copy the whole folder again, or move it away and repeat the `secondguess train` or `demo` that wrote it."


@dataclass(frozen=True)
class Card:
    record: dict[str, Any]
    method: str
    temperature: float
    reading: Reading
    row_hashes: np.ndarray

    @property
    def recipe(self) -> dict[str, Any]:
        """What the seeds of one model have in common. Only the `schedule` differs from task to task."""
        record, options = self.record, self.record.get("options", {})
        rows = sum(record.get("rows", {}).values())
        schedule = [record.get("data", {}).get("name"), rows, options.get("epochs"), options.get("batch_size")]
        names = ("learning_rate", "beta", "lambda1", "lambda2", "gamma", "as_printed")
        base = {"base": record.get("base", {}).get("name", "model"), "method": self.method, "schedule": schedule}
        return base | {name: options.get(name) for name in names}

    @property
    def is_tatu(self) -> bool:
        return self.method == "tatu"

    def has_seen(self, texts: Iterable[str], pairs: Iterable[str]) -> np.ndarray:
        """Which rows were trained on, or held out to choose the epoch and the temperature."""
        return np.isin(hash_rows(texts, pairs), self.row_hashes)


def read_card(folder: Path) -> Card | None:
    """None for a model that `train` did not write."""
    if not (folder / CARD).is_file():
        return None
    try:
        record = json.loads((folder / CARD).read_bytes())
        if record["format_version"] <= FORMAT_VERSION:
            if SEAL in record or "files" in record:
                record = unsealed(record)
                _verify(folder, record.pop("files"))
            if not 0 < (temperature := float(record["temperature"])) < np.inf:
                raise ValueError("the temperature must be above 0")
            hashes = np.load(folder / ROW_HASHES, allow_pickle=False)
            return Card(record, record["method"], temperature, Reading(**record["reading"]), hashes)
    except UserError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{CARD} or {ROW_HASHES} in {folder} is missing or damaged ({error!r}). {REBUILD}") from error
    raise UserError(
        f"The model in {folder} has format {record['format_version']}, and this secondguess reads formats up to "
        f"{FORMAT_VERSION}. Upgrade secondguess."
    )


def _verify(folder: Path, files: dict[str, list[Any]]) -> None:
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
