"""A gate on disk: `gate.json`, and the fitted estimator's arrays."""

import hashlib
import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from secondguess.errors import UserError
from secondguess.outputs import USE_FORCE
from secondguess.permissions import Readers, make_folder
from secondguess.storage import SEAL, replacing, sealed, unsealed, writing_to
from secondguess.version import __version__

RECORD = "gate.json"
FORMAT_VERSION = 2
ARRAYS = "estimator-{}.safetensors"
REQUIRED_KEYS = ("model", "classes", "settings", "estimator", "threshold", "certificate", "reference", "arrays")


def is_gate(folder: Any) -> bool:
    return isinstance(folder, str | Path) and (Path(folder).expanduser() / RECORD).is_file()


def gate_files(record: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    """By name, with the record last. The arrays are named for their content, so no record can meet another's."""
    content = safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})
    digest, created = hashlib.sha256(content).hexdigest(), datetime.now(UTC).isoformat(timespec="seconds")
    record = {"format_version": FORMAT_VERSION, "release": __version__, "created": created, **record, "arrays": digest}
    return {ARRAYS.format(digest[:16]): content, RECORD: (json.dumps(sealed(record), indent=1) + "\n").encode()}


def require_replaceable(folder: Path, *, force: bool) -> None:
    """It may be new, empty, or an unchanged gate. Not even `force` replaces a newer format."""
    if is_gate(folder):
        _refuse_newer(folder)
        with suppress(UserError):
            read_gate(folder)
            return
    elif not folder.is_file() and set(folder.glob("[!.]*")) <= set(folder.glob(ARRAYS.format("*"))):
        return
    if not force:
        raise UserError(
            f"{folder} already holds something that is not a gate, or a gate that has changed since it was saved. "
            f"{USE_FORCE} to save the gate there."
        )


def write_gate(folder: Path, files: dict[str, bytes], readers: Readers) -> None:
    with writing_to(folder, "Choose another --out."):
        if folder.is_file():
            folder.unlink()
        make_folder(folder, readers)
        for name, content in files.items():
            with replacing(folder / name, readers) as temporary:
                temporary.write_bytes(content)
        for path in folder.glob(ARRAYS.format("*")):
            if path.name not in files:
                path.unlink()


def read_gate(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not is_gate(folder):
        raise UserError(f"There is no gate at {folder}. Make one with: secondguess gate RUN --risk 0.05 --out DIR")
    _refuse_newer(folder)
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format_version"] > 1 or SEAL in record:
            record = unsealed(record)
        else:  # Format 1 did not note whether any of its evidence was cut short.
            record["accepts_truncated"] = False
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
