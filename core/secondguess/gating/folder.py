"""A gate on disk: `gate.json`, and the fitted estimator's arrays."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from secondguess.errors import UserError
from secondguess.storage import replacing, strict_json
from secondguess.version import __version__

RECORD = "gate.json"
FORMAT_VERSION = 1
ARRAYS = "estimator-{}.safetensors"
REQUIRED_KEYS = ("model", "classes", "settings", "estimator", "threshold", "certificate", "reference", "arrays")


def is_gate(folder: Any) -> bool:
    return isinstance(folder, str | Path) and (Path(folder).expanduser() / RECORD).is_file()


def gate_files(record: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    """By name, with the record last. The arrays are named for their content, so no record can meet another's."""
    content = safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})
    digest, created = hashlib.sha256(content).hexdigest(), datetime.now(UTC).isoformat(timespec="seconds")
    record = {"format_version": FORMAT_VERSION, "release": __version__, "created": created, **record, "arrays": digest}
    return {ARRAYS.format(digest[:16]): content, RECORD: (json.dumps(strict_json(record), indent=1) + "\n").encode()}


def require_free(folder: Path) -> None:
    """It may be new, empty, or an earlier gate."""
    if is_gate(folder):
        _refuse_newer(folder)
    elif folder.is_file() or (folder.is_dir() and set(folder.glob("[!.]*")) - set(folder.glob(ARRAYS.format("*")))):
        raise UserError(f"{folder} already holds something that is not a gate. Give --out a new or empty folder.")


def write_gate(folder: Path, files: dict[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with replacing(folder / name) as temporary:
                temporary.write_bytes(content)
        for path in folder.glob(ARRAYS.format("*")):
            if path.name not in files:
                path.unlink()
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error


def read_gate(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not is_gate(folder):
        raise UserError(f"There is no gate at {folder}. Make one with: secondguess gate RUN --risk 0.05 --out DIR")
    _refuse_newer(folder)
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if missing := [key for key in REQUIRED_KEYS if record.get(key) is None]:
            raise KeyError(missing[0])
        content = (folder / ARRAYS.format(f"{int(record['arrays'][:16], 16):016x}")).read_bytes()
        if hashlib.sha256(content).hexdigest() != record["arrays"]:
            raise ValueError("the estimator's file has changed")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"The gate {folder} is damaged ({error!r}). Copy it again, or make it anew.") from error
    return record, safetensors.numpy.load(content)


def _refuse_newer(folder: Path) -> None:
    try:
        version = int(json.loads((folder / RECORD).read_bytes())["format_version"])
    except (OSError, ValueError, KeyError, TypeError):
        return
    if version > FORMAT_VERSION:
        raise UserError(
            f"The gate {folder} has format {version}, and this secondguess reads formats up to {FORMAT_VERSION}. "
            "Upgrade secondguess."
        )
