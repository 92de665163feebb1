"""The file that says what a run is, and which stages make it up."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from secondguess.errors import UserError
from secondguess.runs.rebuilding import DamageError, repeat_analysis
from secondguess.storage import SEAL, sealed, unsealed, write_json

MANIFEST = "manifest.json"
BACKUP = "manifest.backup.json"
"""It has the command that rebuilds a damaged manifest, and what was added to the run since that command."""
FORMAT_VERSION = 5
FIRST_SEALED = 5
REQUIRED_KEYS = ("updated", "model", "data", "settings", "stages", "pending", "left_out", "warnings")
REQUIRED_INSIDE = {"model": ("name", "revision"), "data": ("name", "source", "hash", "columns", "label_mapping")}
UNREADABLE = (OSError, ValueError, KeyError, TypeError)

Part = Literal["labels", "model", "texts", "embeddings"]
NEEDS: dict[Part, tuple[str, str]] = {
    "labels": ("labels", "Label some of the rows, and analyse those."),
    "model": ("a model", "Its outputs were imported. Analyse the model itself with: secondguess analyze MODEL DATA"),
    "texts": ("the texts", "Import it again with an array called text."),
    "embeddings": ("embeddings", "Import it again with an array called embeddings."),
}
"""What a run may lack, and how to get it."""


class NewerFormatError(UserError):
    """A later release wrote this run, so this one must neither read nor overwrite it."""


def write_manifest(run_folder: Path, manifest: dict[str, Any]) -> None:
    stamp = {"format_version": FORMAT_VERSION, "updated": datetime.now(UTC).isoformat(timespec="seconds")}
    record = sealed(stamp | {key: value for key, value in manifest.items() if key not in stamp})
    for name in (BACKUP, MANIFEST):
        write_json(run_folder / name, record)


def read_manifest(run_folder: Path) -> dict[str, Any]:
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
    """For a file that the run's analysis writes."""
    manifest = _if_whole(run_folder / MANIFEST) or _if_whole(run_folder / BACKUP)
    return DamageError(path, repeat_analysis(run_folder, manifest))


def verify_backup(run_folder: Path) -> None:
    if (path := run_folder / BACKUP).exists() and not _if_whole(path):
        raise analysis_damaged(run_folder, path)


def restore_manifest(run_folder: Path) -> None:
    """From its backup, if it is missing or damaged."""
    try:
        _read(run_folder / MANIFEST)
    except NewerFormatError:
        raise
    except UNREADABLE:
        if backup := _if_whole(run_folder / BACKUP):
            write_manifest(run_folder, backup)


def loosely_read(path: Path) -> dict[str, Any]:
    """Whatever can be made out, of any format and with no check."""
    with suppress(*UNREADABLE):
        return dict(json.loads(path.read_bytes()))
    return {}


def _if_whole(path: Path) -> dict[str, Any] | None:
    with suppress(*UNREADABLE):
        return _read(path)
    return None


def _read(path: Path) -> dict[str, Any]:
    manifest = json.loads(path.read_bytes())
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise NewerFormatError(
            f"The run '{path.parent.name}' has format {version}, and this secondguess reads formats up to "
            f"{FORMAT_VERSION}. Upgrade secondguess."
        )
    if version >= FIRST_SEALED or SEAL in manifest:
        manifest = unsealed(manifest)
    missing = [key for key in REQUIRED_KEYS if key not in manifest]
    missing += [key for part, keys in REQUIRED_INSIDE.items() for key in keys if key not in manifest[part]]
    if missing:
        raise KeyError(missing[0])
    return manifest
