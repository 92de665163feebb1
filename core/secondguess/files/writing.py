"""Writing files so that a crash leaves the old content or the new, never half."""

import json
import math
import os
import stat
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from secondguess.errors import UserError
from secondguess.files.permissions import EVERYONE, Readers, admitted_by, create_file, make_folder

TEMPORARY = r"\.tmp-[0-9a-f]{32}"


def require_file_name(path: Path, suffixes: Container[str], kind: str) -> None:
    if path.suffix.lower() not in suffixes or not path.parent.is_dir() or path.is_dir():
        raise UserError(f"Cannot write {path}.", "Give {out} {} file in a folder that exists.", kind)


def temporary_sibling(path: Path) -> Path:
    return path.with_name(f".tmp-{uuid.uuid4().hex}")


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, readers: Readers = EVERYONE) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if all goes well.

    Only those of the `readers` may read it whom its folder admits, and who could read the file that it replaces.
    """
    temporary, most = temporary_sibling(path), 0o666
    with suppress(FileNotFoundError):
        most, readers = most & path.stat().st_mode, readers & admitted_by(path)
    try:
        yield create_file(temporary, readers, most | 0o600)
        flush_to_disk(temporary)
        if not most & stat.S_IWUSR:
            temporary.chmod(temporary.stat().st_mode & most)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def writing_to(folder: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}.", advice) from error


@contextmanager
def holding(lock_file: Path, *, if_busy: str, if_unwritable: str) -> Iterator[None]:
    """The sole right to change the lock's folder. The system gives it back if the process dies."""
    with writing_to(lock_file.parent, if_unwritable):
        make_folder(lock_file.parent)
        with suppress(FileExistsError):
            create_file(lock_file)
        lock = FileLock(lock_file, mode=stat.S_IMODE(lock_file.stat().st_mode))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(if_busy) from None
    try:
        yield
    finally:
        lock.release()


def write_json(path: Path, value: Any, readers: Readers = EVERYONE) -> None:
    with replacing(path, readers) as temporary:
        temporary.write_text(json.dumps(strict_json(value), indent=1) + "\n", encoding="utf-8")


def strict_json(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure becomes null."""
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
