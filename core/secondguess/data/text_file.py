"""A text file whose encoding is settled, and which can be read many times in constant memory."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

from secondguess import limits
from secondguess.data.opening import Content
from secondguess.errors import UserError

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
SAMPLE_CHARACTERS = 500_000
MOST_BYTES_A_CHARACTER = 4


class TextFile:
    """`warnings` says where the encoding had to be guessed, and `sample` is the start of the text."""

    def __init__(self, content: Content, encoding: str | None, *, whole: bool = True) -> None:
        self._content, self.name, self.suffix, self.size = content, content.name, content.suffix, content.size
        self.warnings: list[str] = []
        start = content.start()[:16]
        stated = encoding or next((codec for mark, codec in BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
        # With no mark, UTF-16 shows itself by a zero beside each letter of a header.
        for codec, zeros, letters in (("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2])):
            if stated is None and len(start) == 16 and not any(zeros) and all(letters):
                stated = codec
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
        self._survey(whole)

    def lines(self) -> Iterator[str]:
        """With their ends as they are. Not splitlines(), which also breaks at separators inside a text."""
        self._require_short_line(self._longest_line)
        with self._opened() as file:
            for line in chain([file.readline().lstrip("\ufeff")], file):
                if line := line.removesuffix("\x1a"):  # Only the last line can end in DOS's end mark.
                    yield line

    def read(self) -> str:
        with self._opened() as file:
            return file.read().lstrip("\ufeff").removesuffix("\x1a")

    @contextmanager
    def _opened(self) -> Iterator[io.TextIOWrapper]:
        with self._content.open() as file, io.TextIOWrapper(file, self._encoding, newline="") as text:
            yield text

    def _survey(self, whole: bool) -> None:
        """By blocks, since one line may be the whole file."""
        self.sample, self.is_blank, self.has_quotes = "", True, False
        self.line_count = self.brackets = self._longest_line = line_so_far = 0
        with self._opened() as file:
            for block in iter(partial(file.read, SAMPLE_CHARACTERS), ""):
                if "\0" in block:
                    line = self.line_count + block.count("\n", 0, block.index("\0")) + 1
                    raise UserError(
                        f"Line {line} of {self.name} holds a zero byte, which plain text does not. Remove it, "
                        "or if the file is UTF-16, pass --encoding utf-16-le."
                    )
                if self.is_blank:
                    self.sample = block = block.lstrip("\ufeff")
                self.is_blank = self.is_blank and not block.removesuffix("\x1a").strip()
                self.has_quotes = self.has_quotes or '"' in block
                self.brackets += block.count("{") + block.count("[")
                self.line_count += (ends := max(block.count("\n"), block.count("\r")))
                line_so_far = 0 if ends else line_so_far + len(block)
                self._longest_line = max(self._longest_line, line_so_far)
                if whole:
                    limits.require_at_most(self.line_count, limits.MAX_LINES, self.name, "lines")

    def _require_short_line(self, characters: int) -> None:
        fix = "If it is one table in JSON, write one object on each line."
        limits.require_at_most(characters, limits.MAX_LINE_CHARACTERS, self.name, "characters in a line", fix)

    def _first_invalid(self) -> str | None:
        decoder, line, unbroken = codecs.getincrementaldecoder(self._encoding)(), 1, 0
        for block in chain(self._content.blocks(), [b""]):
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            if unbroken > limits.MAX_JSON_BYTES:  # Not even JSON may have such a line, so the rest need not be read.
                self._require_short_line(unbroken // MOST_BYTES_A_CHARACTER)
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
        for block in self._content.blocks():
            block = overlap + block
            text, partly_utf8 = block.decode("cp1252", "replace"), not block.decode("utf-8", "ignore").isascii()
            if partly_utf8 or "\ufffd" in text or re.search(r"[\xc0-\xff]{4}", text):
                return False
            overlap = block[-3:]
        return True
