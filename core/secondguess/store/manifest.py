"""The file that says what a run is, and which stages make it up."""

import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator

from secondguess.errors import UserError
from secondguess.files.checksums import SEAL, unsealed
from secondguess.files.records import UNREADABLE, NewerFormatError, Record, StoredMessage, VersionedRecord
from secondguess.files.writing import write_json
from secondguess.messages import flag
from secondguess.models.info import ModelRecord
from secondguess.options import Settings
from secondguess.store import upgrades
from secondguess.store.commands import DamageError

MANIFEST = "manifest.json"
BACKUP = "manifest.backup.json"
"""It has the command that rebuilds a damaged manifest, and what was added to the run since that command."""

RunPart = Literal["labels", "model", "texts", "embeddings"]
"""What a run may lack."""
StoredSettings = Annotated[
    Settings,
    PlainValidator(lambda given: given if isinstance(given, Settings) else Settings.stored(given)),
    PlainSerializer(lambda settings: asdict(settings)),
]


class ColumnNames(Record):
    text: str
    pair: str | None = None
    label: str | None = None
    group: str | None = None


class DataRecord(Record):
    name: str
    source: str
    """The file's path or hub name, or for a DataFrame its hash."""
    hash: str
    columns: ColumnNames
    label_mapping: dict[str, str]
    splits: Literal["given", "hashed", "kept"]
    reference: str | None = None
    reference_source: str | None = None
    reading: dict[str, Any]
    """The options that the file was read with, apart from its columns."""
    other_sources: list[str]


class StageRecord(Record):
    """A stage's folder has it as stage.json, and the manifest has a copy."""

    key: str
    version: int
    depends_on: list[str]
    """The keys of the stages that it was computed from. It is stale once one of them is gone."""
    settings: dict[str, Any]
    """Settings of the run that it depends on in no other way. It is stale once one of them changes."""
    is_addition: bool
    """Whether it is slow work that a repeated analysis keeps, unless it is stale."""
    command: list[str] | None = None
    """The command that rebuilds it, if that is not the analysis. It is empty if that was given a DataFrame."""
    device: str
    seconds: float
    files: dict[str, int]
    crc32: dict[str, str] | None
    """None for a stage from before format 5, which has only the sizes."""
    info: dict[str, Any]
    warnings: list[StoredMessage]

    @classmethod
    def read(cls, path: Path, name: str) -> Self:
        stored = json.loads(path.read_bytes())
        if SEAL in stored or "crc32" in stored:
            stored = unsealed(stored)
        return cls.from_json(upgrades.upgrade_stage_file(name, stored))


class Manifest(VersionedRecord):
    FORMAT = 7

    format_version: int = FORMAT
    updated: str = ""
    command: list[str] | None
    """The words that repeat the analysis, or None if it was given objects in memory."""
    model: ModelRecord
    data: DataRecord
    classes: list[str]
    lacks: list[RunPart]
    settings: StoredSettings
    seed: int
    device: str
    precision: str
    versions: dict[str, str]
    pending: list[str]
    """The keys of the estimators that are still to come."""
    left_out: dict[str, StoredMessage]
    """The reason for each estimator that the run cannot have, by key."""
    warnings: list[StoredMessage]
    stages: dict[str, StageRecord]

    @classmethod
    def needs_checksum(cls, stored: dict[str, Any]) -> bool:
        return stored["format_version"] >= upgrades.FIRST_WITH_CHECKSUMS

    @classmethod
    def upgrade(cls, stored: dict[str, Any]) -> dict[str, Any]:
        # Format 7 only added kinds of model, which an earlier release would misread.
        return stored if stored["format_version"] >= 6 else upgrades.upgrade_manifest(stored)


def write_manifest(run_folder: Path, manifest: Manifest) -> None:
    stamp = {"format_version": Manifest.FORMAT, "updated": datetime.now(UTC).isoformat(timespec="seconds")}
    content = manifest.model_copy(update=stamp).to_json()
    for name in (BACKUP, MANIFEST):
        write_json(run_folder / name, content)


def read_manifest(run_folder: Path) -> Manifest:
    path = run_folder / MANIFEST
    try:
        return _read(path)
    except FileNotFoundError:
        raise UserError(
            f"The run '{run_folder.name}' has no results yet. If its analysis was stopped, repeat the "
            "command and it will resume."
        ) from None
    except PermissionError as error:
        raise UserError(f"You may not read {path}. Ask the run's owner for access.") from error
    except NewerFormatError:
        raise
    except UNREADABLE as error:
        raise analysis_damaged(run_folder, path) from error


def analysis_damaged(run_folder: Path, path: Path) -> DamageError:
    """For a file that the run's analysis writes. The run may have been renamed since, and its model moved."""
    manifest = manifest_if_whole(run_folder / MANIFEST) or manifest_if_whole(run_folder / BACKUP)
    if not (manifest and manifest.command):
        return DamageError(run_folder, path, None)
    name = flag("name", "=")
    words = [name + run_folder.name if word.startswith(name) else word for word in manifest.command]
    if words[1] == "analyze":
        words[2] = manifest.model.moved_to or words[2]
    return DamageError(run_folder, path, words)


def verify_backup(run_folder: Path) -> None:
    if (path := run_folder / BACKUP).exists() and not manifest_if_whole(path):
        raise analysis_damaged(run_folder, path)


def restore_manifest(run_folder: Path) -> None:
    """From its backup, if it is missing or damaged."""
    try:
        _read(run_folder / MANIFEST)
    except NewerFormatError:
        raise
    except UNREADABLE:
        if backup := manifest_if_whole(run_folder / BACKUP):
            write_manifest(run_folder, backup)


def loosely_read(path: Path) -> dict[str, Any]:
    """Whatever can be made out, of any format and with no check."""
    with suppress(*UNREADABLE):
        return dict(json.loads(path.read_bytes()))
    return {}


def manifest_if_whole(path: Path) -> Manifest | None:
    with suppress(*UNREADABLE):
        return _read(path)
    return None


def _read(path: Path) -> Manifest:
    return Manifest.read(path, f"The run '{path.parent.name}'")
