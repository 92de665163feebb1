"""A file's bytes, unpacked if need be, to be read as often as it takes."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from secondguess import limits
from secondguess.errors import UserError
from secondguess.phrasing import listing

FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or Excel"
ZIP = b"PK\x03\x04"
COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
BROKEN_ARCHIVE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)
BLOCK_BYTES = 1 << 20


class Content(NamedTuple):
    name: str
    suffix: str
    """In lower case, and from under any compression."""
    open: Callable[[], AbstractContextManager[BinaryIO]]
    size: int

    def start(self) -> bytes:
        with self.open() as file:
            return file.read(512)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            yield from iter(partial(file.read, BLOCK_BYTES), b"")

    def digest(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()


def held_content(name: str, held: bytes) -> Content:
    return Content(name, Path(name).suffix.lower(), partial(io.BytesIO, held), len(held))


def open_content(path: Path, *, whole: bool) -> Content:
    """A file that is to be held `whole` has a limit on its size."""
    content, most = _plain(path, whole), limits.MAX_BYTES if whole else None
    _require_small(content.size, most, path.name)
    start = content.start()
    try:
        for signature, unpack in COMPRESSIONS.items():
            if re.match(signature, start):
                return _measured(path.name, Path(path.stem).suffix, partial(_unpacked, unpack, content), most)
        if start.startswith(ZIP):
            return _from_zip(content, most)
    except BROKEN_ARCHIVE as error:
        if isinstance(error, UserError):
            raise
        raise UserError(f"{path} is a damaged archive or Excel workbook ({error}). Copy or save it again.") from error
    return content


def _plain(path: Path, whole: bool) -> Content:
    try:
        with path.open("rb") as file:
            if path.is_file():
                return Content(path.name, path.suffix.lower(), lambda: path.open("rb"), path.stat().st_size)
            held = io.BytesIO()  # A pipe can be read only once.
            while (block := file.read(BLOCK_BYTES)) and not (whole and held.tell() > limits.MAX_BYTES):
                held.write(block)
            return held_content(path.name, held.getvalue())
    except FileNotFoundError:
        may_be_on_hub = len(path.parts) == 2 and not path.suffix
        hub = f" For a data set on Hugging Face, write hf:{path}." if may_be_on_hub else ""
        raise UserError(f"There is no file at {path}. Check the path; it should be {FORMATS}.{hub}") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give the path of a {FORMATS} file.") from error


def _from_zip(content: Content, most: int | None) -> Content:
    """A workbook stays as it is, and an archive gives its one file."""
    with content.open() as file, zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    # zipfile gives no more than a member's stated size.
    _require_small(sum(member.file_size for member in members), most or limits.MAX_ARRAY_BYTES, content.name)
    names = [one.filename for one in members if not one.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", one.filename)]
    if "[Content_Types].xml" in names:
        return content
    if names and all(name.endswith(".npy") for name in names):
        raise UserError(f"{content.name} holds NumPy arrays. Analyse those with: secondguess import FILE")
    if len(names) != 1:
        fix = "Save it as .xlsx or CSV" if "mimetype" in names else "Unpack it, and give one of them"
        raise UserError(f"{content.name} is an archive of {listing(names, 6) or 'nothing'}. {fix}.")

    open_member = partial(_unpacked, partial(_member, names[0]), content)
    return _measured(content.name, Path(names[0]).suffix, open_member, most)


@contextmanager
def _member(name: str, file: BinaryIO) -> Iterator[Any]:
    with zipfile.ZipFile(file) as archive, archive.open(name) as member:
        yield member


@contextmanager
def _unpacked(unpack: Callable[..., Any], content: Content) -> Iterator[BinaryIO]:
    with content.open() as packed, unpack(packed) as file:
        yield file


def _measured(name: str, suffix: str, unpack: Callable[[], Any], most: int | None) -> Content:
    """Going through it once also finds any damage."""
    size = 0
    with unpack() as file:
        while block := file.read(BLOCK_BYTES):
            _require_small(size := size + len(block), most, name)
    return Content(name, suffix.lower(), unpack, size)


def _require_small(size: int, most: int | None, name: str) -> None:
    if most is not None:
        limits.require_at_most(size, most, name, "bytes, packed or unpacked")
