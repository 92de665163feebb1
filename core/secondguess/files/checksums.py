"""Noticing that a stored file or record is no longer as it was written."""

import hashlib
import json
import time
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from secondguess.files.writing import strict_json

BLOCK_BYTES = 1 << 20
CLOCK_TICK_NS = 50_000_000
SEAL = "checksum"


def checksum(content: bytes | memoryview) -> str:
    """A CRC-32. It is against accidents: whoever can change a file on purpose can change its checksum too."""
    return f"{zlib.crc32(content):08x}"


def file_checksum(path: Path) -> str:
    """A file that has not changed is read once in a process."""
    status = path.stat()
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    # A second change within one tick of the clock would leave the same times.
    read = _file_checksum.__wrapped__ if abs(time.time_ns() - changed) < CLOCK_TICK_NS else _file_checksum
    return read(path, (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=20_000)
def _file_checksum(path: Path, stamp: tuple[int, ...]) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def sealed(record: dict[str, Any]) -> dict[str, Any]:
    """The record as strict JSON, with a checksum of its content. Spacing and line ends are no part of that."""
    content = strict_json({key: value for key, value in record.items() if key != SEAL})
    return content | {SEAL: checksum(json.dumps(content).encode())}


def unsealed(record: dict[str, Any]) -> dict[str, Any]:
    """What was `sealed`. It raises ValueError if that has changed, or has no checksum."""
    content = dict(record)
    if content.pop(SEAL, None) != checksum(json.dumps(content).encode()):
        raise ValueError("its checksum does not match")
    return content


def folder_hash(folder: Path, suffixes: tuple[str, ...], *, deep: bool = False) -> str:
    """A SHA-256 of its files of these kinds, with their names."""
    digest = hashlib.sha256()
    files = {path.relative_to(folder).as_posix(): path for path in folder.glob("**/*" if deep else "*")}
    for name, path in sorted(files.items()):
        if path.suffix in suffixes and path.is_file():
            with path.open("rb") as file:
                digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
