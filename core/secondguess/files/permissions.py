"""Who may read a file, and making files that no one else may. On Windows every mode reads as open to all."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Readers:
    """Apart from the owner: `everyone`, the members of one `group`, or no one."""

    everyone: bool = False
    group: int | None = None

    def __and__(self, other: "Readers") -> "Readers":
        if self.everyone or other.everyone:
            return other if self.everyone else self
        return self if self == other else OWNER

    def mask(self, group: int | None) -> int:
        """The most that the mode of a file of this group may allow."""
        if self.everyone:
            return 0o777
        return 0o770 if group is not None and group == self.group else 0o700


EVERYONE, OWNER = Readers(everyone=True), Readers()


def narrowest(readers: Iterable[Readers]) -> Readers:
    found = EVERYONE
    for one in readers:
        found &= one
    return found


def admitted_by(path: Path) -> Readers:
    """Those whom its own mode lets read a file or enter a folder."""
    status = path.stat()
    is_folder = stat.S_ISDIR(status.st_mode)
    group, others = (stat.S_IXGRP, stat.S_IXOTH) if is_folder else (stat.S_IRGRP, stat.S_IROTH)
    if not (is_folder or stat.S_ISREG(status.st_mode)) or not status.st_mode & group or _has_acl(path, "access"):
        return OWNER
    return EVERYONE if status.st_mode & others else Readers(group=status.st_gid)


def readers_of(path: Path) -> Readers:
    """Those who can get to it through every folder above it."""
    try:
        real = path.resolve(strict=True)
        return narrowest(map(admitted_by, [real, *real.parents]))
    except OSError:
        return OWNER


def readers_of_source(source: object) -> Readers:
    """Rows from a DataFrame, a pipe or a hub are their owner's alone. A folder counts with all that is in it."""
    if not isinstance(source, str | Path):
        return OWNER
    path = Path(source).expanduser()
    return narrowest(map(readers_of, [path, *path.rglob("*")] if path.is_dir() else [path]))


def create_file(path: Path, readers: Readers = EVERYONE, most: int = 0o666) -> Path:
    """An empty file for those `readers` whom its folder admits. Writing to it later keeps its mode."""
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, most & _mask_in(path.parent, readers)))
    return path


def make_folder(path: Path, readers: Readers = EVERYONE) -> None:
    """As `create_file`, with any missing folders above it. One that is there stays as it is."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(_mask_in(path.parent, readers), exist_ok=True)


def restrict(path: Path, readers: Readers) -> None:
    """Take away what others than `readers` may do."""
    with suppress(FileNotFoundError):
        status = path.stat()
        mode = stat.S_IMODE(status.st_mode)
        if surplus := mode & 0o777 & ~readers.mask(None if _has_acl(path, "access") else status.st_gid):
            path.chmod(mode & ~surplus)


def _mask_in(folder: Path, readers: Readers) -> int:
    """A new file's group is worked out beforehand, since a file that is opened before a chmod stays open."""
    status = folder.stat()
    group = os.getegid() if sys.platform == "linux" and not status.st_mode & stat.S_ISGID else status.st_gid
    # A folder that has an ACL may admit more than its mode shows, and a new file then keeps what that gives it.
    admitted = EVERYONE if _has_acl(folder, "access") else admitted_by(folder)
    return (readers & admitted).mask(None if _has_acl(folder, "default") else group)


def _has_acl(path: Path, kind: str) -> bool:
    """With an ACL, the group's bits are only a ceiling for users and groups that the mode does not show."""
    if sys.platform == "linux":
        with suppress(OSError):
            return f"system.posix_acl_{kind}" in os.listxattr(path)
    return False
