"""The file that says what a run is, and which stages make it up."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from secondguess.errors import UserError
from secondguess.storage import write_json

MANIFEST = "manifest.json"
FORMAT_VERSION = 4
REQUIRED_KEYS = ("updated", "model", "data", "settings", "stages", "pending", "left_out", "warnings")
REQUIRED_INSIDE = {"model": ("name", "revision"), "data": ("name", "source", "hash", "columns", "label_mapping")}
NOT_NEW = "every figure"
"""Only the warnings that the model has seen some of the rows have these words, and a gate repeats those."""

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
    write_json(run_folder / MANIFEST, stamp | {key: value for key, value in manifest.items() if key not in stamp})


def read_manifest(run_folder: Path) -> dict[str, Any]:
    path = run_folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
        if not newer and (missing := [key for key in REQUIRED_KEYS if key not in manifest]):
            raise KeyError(missing[0])
        for part, keys in () if newer else REQUIRED_INSIDE.items():
            if missing := [key for key in keys if key not in manifest[part]]:
                raise KeyError(missing[0])
    except FileNotFoundError:
        raise UserError(
            f"The run '{run_folder.name}' has no results yet. If its analysis was stopped, repeat the "
            "command and it will resume."
        ) from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Copy the run again, or repeat the analysis.") from error
    if newer:
        raise NewerFormatError(
            f"The run '{run_folder.name}' has format {manifest['format_version']}, and this secondguess reads "
            f"formats up to {FORMAT_VERSION}. Upgrade secondguess."
        )
    return manifest
