"""A gate on disk: `gate.json`, and the fitted estimator's arrays."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from secondguess.errors import UserError
from secondguess.files.outputs import USE_FORCE
from secondguess.files.permissions import Readers, make_folder
from secondguess.files.records import UNREADABLE, NewerFormatError, Record, VersionedRecord
from secondguess.files.writing import replacing, writing_to
from secondguess.models.info import ModelRecord
from secondguess.phrasing import shorten
from secondguess.version import __version__

RECORD = "gate.json"
ARRAYS = "estimator-{}.safetensors"


class EstimatorRecord(Record):
    key: str
    version: int
    options: dict[str, Any]


class GateModel(ModelRecord):
    in_memory: bool
    """Whether the run was given objects in memory, so that the model may be known only by its weights."""


class GateRecord(VersionedRecord):
    FORMAT = 2

    format_version: int = FORMAT
    release: str = __version__
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    model: GateModel
    classes: list[str]
    columns: dict[str, str | None]
    """The names of the columns `text` and `pair` in the file that it was certified on."""
    settings: dict[str, Any]
    """Those of the run's `Settings` that change the model's answers."""
    safe_margin: float
    probabilities: str
    """The variant that gives a decision's confidence."""
    temperature: float
    estimator: EstimatorRecord
    threshold: float
    accepts_truncated: bool
    certificate: dict[str, Any]
    reference: dict[str, Any]
    """The test rows' scores, to tell drift by."""
    arrays: str = Field(pattern="^[0-9a-f]{64}$")
    """The SHA-256 of the estimator's file."""

    @classmethod
    def needs_checksum(cls, stored: dict[str, Any]) -> bool:
        return stored["format_version"] > 1

    @classmethod
    def upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        # Format 1 did not note whether any of its evidence was cut short.
        return {"accepts_truncated": False} | stored | {"model": {"kind": "huggingface"} | stored["model"]}


def is_gate(folder: Any) -> bool:
    return isinstance(folder, str | Path) and (Path(folder).expanduser() / RECORD).is_file()


def gate_files(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    """By name, with the record last. The arrays are named for their content, so no record can meet another's."""
    content = safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})
    digest = hashlib.sha256(content).hexdigest()
    record = json.dumps(GateRecord(**fields, arrays=digest).to_json(), indent=1)
    return {ARRAYS.format(digest[:16]): content, RECORD: f"{record}\n".encode()}


def require_replaceable(folder: Path, *, force: bool) -> None:
    """It may be new, empty, or an unchanged gate. Not even `force` replaces a newer format."""
    if is_gate(folder):
        try:
            read_gate(folder)
            return
        except NewerFormatError:
            raise
        except UserError:
            pass
    elif not folder.is_file() and set(folder.glob("[!.]*")) <= set(folder.glob(ARRAYS.format("*"))):
        return
    if not force:
        raise UserError(
            f"{folder} already holds something that is not a gate, or a gate that has changed since it was saved.",
            f"{USE_FORCE} to save the gate there.",
        )


def write_gate(folder: Path, files: dict[str, bytes], readers: Readers) -> None:
    with writing_to(folder, "Choose another {out}."):
        if folder.is_file():
            folder.unlink()
        make_folder(folder, readers)
        for name, content in files.items():
            with replacing(folder / name, readers) as temporary:
                temporary.write_bytes(content)
        for path in folder.glob(ARRAYS.format("*")):
            if path.name not in files:
                path.unlink()


def read_gate(folder: Path) -> tuple[GateRecord, dict[str, np.ndarray]]:
    if not is_gate(folder):
        raise UserError(f"There is no gate at {folder}.", "Make one with: secondguess gate RUN {risk:0.05} {out:DIR}")
    try:
        record = GateRecord.read(folder / RECORD, f"The gate {folder}")
        content = (folder / ARRAYS.format(record.arrays[:16])).read_bytes()
        if hashlib.sha256(content).hexdigest() != record.arrays:
            raise ValueError("the estimator's file has changed")
    except NewerFormatError:
        raise
    except UNREADABLE as error:
        cause = shorten(str(error), 120)
        raise UserError(f"The gate {folder} is damaged ({cause}). Copy it again, or make it anew.") from error
    return record, safetensors.numpy.load(content)
