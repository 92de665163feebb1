"""A gate on disk: `gate.json`, and the arrays of its estimator, its guard, its word head and its counts of terms."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from secondguess.errors import UserError
from secondguess.estimators.base import with_prefix
from secondguess.estimators.hashed_text import Frequencies, term_hashes
from secondguess.files.outputs import USE_FORCE
from secondguess.files.permissions import Readers, make_folder
from secondguess.files.records import UNREADABLE, NewerFormatError, Record, VersionedRecord
from secondguess.files.writing import replacing, writing_to
from secondguess.gates.accuracy import ErrorModel
from secondguess.gates.drift import Reference
from secondguess.models.info import EncoderRecord, ModelRecord
from secondguess.models.tasks import task_of
from secondguess.options import Settings
from secondguess.phrasing import shorten
from secondguess.task import Task
from secondguess.version import __version__

MOST_TERMS = 30_000
RECORD = "gate.json"
ARRAYS = "estimator-{}.safetensors"
GUARD, TERMS, WORD_HEAD = "guard/", "terms/", "word_head/"
"""The prefixes of the arrays that are not the estimator's."""


class EstimatorRecord(Record):
    key: str
    version: int
    options: dict[str, Any]


class GateModel(ModelRecord):
    in_memory: bool
    """Whether the run was given objects in memory, so that the model may be known only by its weights."""


class GateRecord(VersionedRecord):
    FORMAT = 4

    format_version: int = FORMAT
    release: str = __version__
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    model: GateModel
    classes: list[str]
    multi_label: bool = False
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
    reference: Reference
    lineage: str
    """What it shares with the gates that `confirm` makes from it."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The class of each label of the file that it was certified on."""
    encoder: EncoderRecord | None = None
    novelty_limit: float | None = None
    errors: ErrorModel | None = None
    shortlist_floors: list[float] | None = None
    arrays: str = Field(pattern="^[0-9a-f]{64}$")
    """The SHA-256 of the file of arrays."""

    @property
    def task(self) -> Task:
        return task_of(self.classes, Settings.stored(self.settings), multi_label=self.multi_label)

    @classmethod
    def needs_checksum(cls, stored: dict[str, Any]) -> bool:
        return stored["format_version"] > 1

    @classmethod
    def upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        if stored["format_version"] >= 3:  # Format 4 only added kinds of model.
            return stored
        # Format 1 did not note whether any of its evidence was cut short.
        upgraded = {"accepts_truncated": False} | stored | {"model": {"kind": "huggingface"} | stored["model"]}
        scores = dict(stored["reference"])
        lineage = hashlib.sha256(json.dumps([stored["created"], stored["threshold"], stored["arrays"]]).encode())
        return upgraded | {"reference": {"rows": scores.pop("rows"), "scores": scores}, "lineage": lineage.hexdigest()}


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
            raise ValueError("the file of arrays has changed")
    except NewerFormatError:
        raise
    except UNREADABLE as error:
        cause = shorten(str(error), 120)
        raise UserError(f"The gate {folder} is damaged ({cause}). Copy it again, or make it anew.") from error
    return record, safetensors.numpy.load(content)


def term_arrays(texts: Iterable[str]) -> dict[str, np.ndarray]:
    """How common each term is in them, so that drift can be put into words. Only hashes are kept."""
    counted = Frequencies.among(list(map(term_hashes, texts)), MOST_TERMS)
    return {f"{TERMS}{name}": np.asarray(value) for name, value in counted._asdict().items()}


def stored_terms(arrays: dict[str, np.ndarray]) -> Frequencies | None:
    found = with_prefix(arrays, TERMS)
    return Frequencies(found["hashes"], found["counts"], int(found["rows"])) if found else None
