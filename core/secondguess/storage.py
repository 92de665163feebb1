"""Writing files so that a crash leaves the old content or the new, never half."""

import json
import math
import os
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from secondguess.errors import UserError


def require_file_name(path: Path, suffixes: Container[str], kind: str) -> None:
    if path.suffix.lower() not in suffixes or not path.parent.is_dir() or path.is_dir():
        raise UserError(f"Cannot write {path}. Give --out {kind} file in a folder that exists.")


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".tmp-{uuid.uuid4().hex}")


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` if all goes well."""
    temporary = temporary_beside(path)
    try:
        yield temporary
        flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def holding(lock_file: Path, *, if_busy: str, if_unwritable: str) -> Iterator[None]:
    """The sole right to change the lock's folder. The system gives it back if the process dies."""
    lock = FileLock(lock_file)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(if_busy) from None
    except OSError as error:
        raise UserError(f"Cannot write to {lock_file.parent}: {error.strerror}. {if_unwritable}") from error
    try:
        yield
    finally:
        lock.release()


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(strict_json(value), indent=1) + "\n", encoding="utf-8")


def strict_json(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure becomes null."""
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
