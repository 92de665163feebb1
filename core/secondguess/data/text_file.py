"""A text file whose encoding is settled, and which can be read many times in constant memory."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

from secondguess.errors import UserError

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
BLOCK_BYTES = 1 << 20
SAMPLE_CHARACTERS = 500_000


class TextFile:
    """`warnings` says where the encoding had to be guessed, and `sample` is the start of the text."""

    def __init__(self, open_bytes: Callable[[], BinaryIO], name: str, encoding: str | None) -> None:
        self.name, self._open_bytes = name, open_bytes
        self.warnings: list[str] = []
        with open_bytes() as file:
            start = file.read(4)
        stated = encoding or next((codec for mark, codec in BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
        self._encoding = stated or "utf-8"
        try:
            b"a".decode(self._encoding, errors="ignore")
        except (LookupError, ValueError):
            raise UserError(f"There is no encoding called '{encoding}'. Try utf-8, utf-16 or cp1252.") from None
        if problem := self._first_invalid():
            if stated or not self._looks_western():
                raise UserError(f"{problem}. Save it as UTF-8, or name its encoding with --encoding.")
            self._encoding = "cp1252"
            self.warnings.append(f"{problem}, so it was read as Windows-1252. If accents look wrong, pass --encoding.")
        self.is_blank, self.has_quotes = True, False
        self.sample = self._survey()

    def lines(self) -> Iterator[str]:
        """With their ends as they are. Not splitlines(), which also breaks at separators inside a text."""
        with io.TextIOWrapper(self._open_bytes(), self._encoding, newline="") as file:
            for line in chain([file.readline().lstrip("\ufeff")], file):
                if line := line.removesuffix("\x1a"):  # Only the last line can end in DOS's end mark.
                    yield line

    def _survey(self) -> str:
        sample, size = [], 0
        for number, line in enumerate(self.lines(), start=1):
            if "\0" in line:
                raise UserError(
                    f"Line {number} of {self.name} holds a zero byte, which plain text does not. Remove it, "
                    "or if the file is UTF-16, pass --encoding utf-16-le."
                )
            self.is_blank = self.is_blank and line.isspace()
            self.has_quotes = self.has_quotes or '"' in line
            if size < SAMPLE_CHARACTERS:
                sample.append(line[: SAMPLE_CHARACTERS - size])
                size += len(line)
        return "".join(sample)

    def _blocks(self) -> Iterator[bytes]:
        with self._open_bytes() as file:
            yield from iter(partial(file.read, BLOCK_BYTES), b"")

    def _first_invalid(self) -> str | None:
        decoder, line = codecs.getincrementaldecoder(self._encoding)(), 1
        for block in chain(self._blocks(), [b""]):
            try:
                decoder.decode(block, final=not block)
            except UnicodeError as error:
                line += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
                return f"Line {line} of {self.name} is not valid {getattr(error, 'encoding', self._encoding).upper()}"
            line += block.count(b"\n")
        return None

    def _looks_western(self) -> bool:
        """Western text has lone accents. Other scripts come in runs, and a mixed file has valid UTF-8 too."""
        overlap = b""
        for block in self._blocks():
            block = overlap + block
            text, partly_utf8 = block.decode("cp1252", "replace"), not block.decode("utf-8", "ignore").isascii()
            if partly_utf8 or "\ufffd" in text or re.search(r"[\xc0-\xff]{4}", text):
                return False
            overlap = block[-3:]
        return True
