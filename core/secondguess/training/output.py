"""The folder that a training writes. Nothing that was in it before is ever replaced."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.errors import UserError
from secondguess.files.checksums import file_checksum
from secondguess.files.writing import TEMPORARY, flush_to_disk, holding, temporary_sibling, write_json
from secondguess.messages import Message
from secondguess.models.card import (
    CARD,
    CHECKPOINT,
    CONFIG_MARK,
    CURVES,
    ROW_HASHES,
    TRAINING_LOCK,
    WORD_HEAD,
    CardRecord,
    read_card,
)
from secondguess.models.word_head import WordHead
from secondguess.phrasing import listing
from secondguess.training.checkpoint import State, read_state


@dataclass(frozen=True)
class Training:
    """A finished training. `secondguess.train` makes one.

    Attributes
    ----------
    folder : Path
        The model's folder, which `analyze` and `load` take.
    curves : DataFrame
        A line for each epoch.

    Examples
    --------
    >>> Training(Path("tatu-model")).folder.name
    'tatu-model'
    """

    folder: Path

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        card = read_card(self.folder)
        if card is None:
            raise UserError(f"{self.folder} holds no model that `secondguess train` wrote.")
        return {"out": str(self.folder), **card.record.model_dump(mode="json", exclude={"files"})}

    @property
    def curves(self) -> pd.DataFrame:
        """A line for each epoch, with its losses and its figures on the held-out rows."""
        return pd.read_csv(self.folder / CURVES)


def unfinished_state(folder: Path) -> State | None:
    """The stopped training that the folder holds, or None if it is free. Anything else is refused."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise UserError(f"{folder} is a file.", "Give {out} a new or empty folder.")
    names = sorted(path.name for path in folder.iterdir() if not _is_scratch(path))
    if CARD in names:
        raise UserError(f"{folder} is not empty: it holds a trained model.", "Give {out} a new or empty folder.")
    if CHECKPOINT in names:
        names.remove(CHECKPOINT)
        if not names:
            return read_state(folder / CHECKPOINT)
    if names:
        raise UserError(f"{folder} is not empty: it holds {listing(names, 3)}.", "Give {out} a new or empty folder.")
    return None


def state_for(folder: Path, recipe: dict[str, Any]) -> State:
    state = unfinished_state(folder) or State(recipe)
    if changed := [name for name, value in recipe.items() if (state.recipe.get(name) or None) != (value or None)]:
        raise UserError(
            f"{folder} is not empty: it holds a stopped training that differs in {listing(changed)}.",
            "Repeat its command to resume it, give {out} another folder, or delete its {} to start again.",
            CHECKPOINT,
        )
    return state


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The sole right to write to the folder. If the work fails with nothing to show, a new folder goes again."""
    is_new, busy = (
        not folder.exists(),
        Message(f"Another training is writing to {folder}.", "Wait for it, or choose another {out}."),
    )
    was_held = False
    try:
        with holding(folder / TRAINING_LOCK, if_busy=busy, if_unwritable="Choose another {out}."):
            was_held = True
            yield
    finally:
        for path in filter(_is_scratch, list(folder.iterdir()) if was_held else []):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if is_new and was_held:
            with suppress(OSError):
                folder.rmdir()


def write_model(
    folder: Path,
    model: Any,
    tokenizer: Any,
    record: dict[str, Any],
    state: State,
    hashes: np.ndarray,
    word_head: WordHead | None,
) -> None:
    """Every file is complete before any appears. The record comes last, and marks the model as finished."""
    scratch = temporary_sibling(folder / CARD)
    setattr(model.config, CONFIG_MARK, CardRecord.FORMAT)
    model.save_pretrained(scratch)
    tokenizer.save_pretrained(scratch)
    pd.DataFrame(state.curves).to_csv(scratch / CURVES, index=False)
    np.save(scratch / ROW_HASHES, np.unique(hashes), allow_pickle=False)
    weights = sorted(scratch.glob("*.safetensors"))
    for path in weights:
        _mark(path)
    checked = [*weights, scratch / CURVES, scratch / ROW_HASHES]
    if word_head:
        np.savez(scratch / WORD_HEAD, **word_head._asdict())
        checked.append(scratch / WORD_HEAD)
    files = {path.name: (path.stat().st_size, file_checksum(path)) for path in checked}
    write_json(scratch / CARD, CardRecord(format_version=CardRecord.FORMAT, **record, files=files).to_json())
    paths = sorted(scratch.iterdir(), key=lambda path: path.name == CARD)
    for path in filter(Path.is_file, paths):
        shutil.copymode(scratch / CARD, path)  # safetensors would leave the weights readable by their owner alone.
        flush_to_disk(path)
    if taken := [path.name for path in paths if (folder / path.name).exists()]:
        raise UserError(
            f"{listing(taken)} appeared in {folder} during training. Move that away, and repeat the command."
        )
    for path in paths:
        path.replace(folder / path.name)
    (folder / CHECKPOINT).unlink(missing_ok=True)


def _mark(weights: Path) -> None:
    """Add a key to the header's metadata. save_pretrained() drops it, so weights saved anew differ in size."""
    marked = temporary_sibling(weights)
    with weights.open("rb") as plain, marked.open("wb") as file:
        header = json.loads(plain.read(int.from_bytes(plain.read(8), "little")))
        header["__metadata__"] = header.get("__metadata__", {}) | {CONFIG_MARK: str(CardRecord.FORMAT)}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        file.write(len(text).to_bytes(8, "little") + text)
        shutil.copyfileobj(plain, file)
    marked.replace(weights)


def _is_scratch(path: Path) -> bool:
    return path.name == TRAINING_LOCK or re.fullmatch(TEMPORARY, path.name) is not None
