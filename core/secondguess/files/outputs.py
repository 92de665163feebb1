"""What `--out` names. A hidden record next to it says which command wrote it, so that nothing else is replaced."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from secondguess.errors import UserError
from secondguess.files.checksums import checksum, file_checksum
from secondguess.files.permissions import EVERYONE, Readers, narrowest
from secondguess.files.writing import replacing, write_json

FORMAT_VERSION = 1
MAX_NAME_BYTES = 200
USE_FORCE = "Give {out} another name, or pass {force} (in Python, force=True)"


@dataclass(frozen=True)
class Origin:
    """The files and folders that an output is made from, and who may read them."""

    inputs: tuple[Path, ...] = ()
    readers: Readers = EVERYONE
    role: str = "a file that this run is made from"

    @classmethod
    def of_all(cls, origins: Iterable["Origin"]) -> "Origin":
        origins = list(origins)
        return cls(tuple(path for one in origins for path in one.inputs), narrowest(one.readers for one in origins))

    def require_spared(self, path: Path, *, is_earlier_output: bool = False) -> None:
        """Files are compared, not names, which links and the case of letters can make differ."""
        if not path.exists():
            return
        around = () if is_earlier_output else path.resolve().parents
        for given in filter(os.path.exists, self.inputs):
            if any(map(path.samefile, [given, *given.resolve().parents])) or any(map(given.samefile, around)):
                raise UserError(f"{path} is or holds {self.role}.", "Give {out} another name.")


class Output:
    """A file or a folder that `command` is to write. Making one checks that it may, so do that before the work."""

    def __init__(self, path: str | Path, command: str, origin: Origin, *, force: bool = False) -> None:
        self.path, self.command, self.origin, self.force = Path(path).expanduser(), command, origin, force
        self.check()

    def check(self) -> None:
        if not os.path.lexists(self.path):
            return
        is_own = is_written_by(self.path, self.command)
        self.origin.require_spared(self.path, is_earlier_output=is_own)
        if not (is_own or self.force or _is_empty(self.path)):
            wrote_it = any(command == self.command for command, _ in _recorded(self.path))
            why = f"has changed since `{self.command}` wrote it" if wrote_it else f"was not written by `{self.command}`"
            raise UserError(f"{self.path} is already there, and {why}.", f"{USE_FORCE} to replace it.")

    def claim(self, finished: Path) -> None:
        """Call it just before `finished` takes the path's place.

        The record has both contents, so that it is true whichever of them a kill leaves there.
        """
        written = [[self.command, _fingerprint(finished)]]
        self.check()
        if is_written_by(self.path, self.command):
            written.append([self.command, _fingerprint(self.path)])
        write_json(record_of(self.path), {"format_version": FORMAT_VERSION, "written": written}, self.origin.readers)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with replacing(self.path, self.origin.readers) as temporary:
            yield temporary
            self.claim(temporary)

    def write(self, content: bytes) -> Path:
        with self.writing() as temporary:
            temporary.write_bytes(content)
        return self.path


@contextmanager
def named_by(option: str) -> Iterator[None]:
    """For an output that another option than `out` names."""
    try:
        yield
    except UserError as error:
        raise UserError(
            error.message.replace_parts(advice=error.message.advice.replace("{out}", f"{{{option}}}"))
        ) from None


def record_of(path: Path) -> Path:
    return path.with_name(f".{os.fsencode(path.name)[:MAX_NAME_BYTES].decode(errors='ignore')}.secondguess")


def is_written_by(path: Path, command: str) -> bool:
    """And unchanged since."""
    known = [fingerprint for writer, fingerprint in _recorded(path) if writer == command]
    with suppress(OSError):
        return bool(known) and _fingerprint(path) in known
    return False


def _recorded(path: Path) -> list[tuple[str, str]]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(record_of(path).read_bytes())
        if record["format_version"] <= FORMAT_VERSION:
            return [(command, fingerprint) for command, fingerprint in record["written"]]
    return []


def _fingerprint(path: Path) -> str | None:
    if path.is_dir():
        entries = [(one.name, one.is_file() and _fingerprint(one)) for one in sorted(path.iterdir())]
        return checksum(json.dumps(entries).encode())
    return f"{path.stat().st_size}:{file_checksum(path)}" if path.is_file() else None


def _is_empty(path: Path) -> bool:
    """As from mktemp: there is nothing to lose."""
    return not any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size == 0
