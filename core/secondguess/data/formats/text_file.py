"""A text file whose encoding is settled, and which can be read many times in constant memory."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

from secondguess import limits
from secondguess.data.formats.encoding import STRAY_BYTES, guess_encoding
from secondguess.data.formats.opening import Content
from secondguess.errors import UserError
from secondguess.messages import Message

SAMPLE_CHARACTERS = 500_000
MOST_BYTES_A_CHARACTER = 4


class TextFile:
    """`warnings` says where the encoding had to be guessed, and `sample` is the start of the text."""

    def __init__(self, content: Content, encoding: str | None, *, whole: bool = True) -> None:
        self._content, self.name, self.suffix, self.size = content, content.name, content.suffix, content.size
        self.warnings: list[Message] = []
        self._encoding, self._errors = encoding or "utf-8", "strict"
        try:
            b"a".decode(self._encoding, errors="ignore")
        except (LookupError, ValueError):
            raise UserError(f"There is no encoding called '{encoding}'. Try utf-8, utf-16 or cp1252.") from None
        problem = self._first_invalid()
        if encoding is None and (problem or b"\0" in content.start()) and (guess := guess_encoding(content)):
            self._encoding = guess
            if guess.startswith(("utf-16", "utf-32")):
                problem = self._first_invalid()
            elif problem:
                reading = "its stray bytes are" if guess == "utf-8" else "it is"
                name = "Windows-1252" if guess == "utf-8" else guess.replace("cp125", "Windows-125")
                self.warnings.append(
                    Message(
                        f"{problem}, so {reading} read as {name}.",
                        "If letters look wrong, name its encoding with {encoding}.",
                        code="guessed_encoding",
                    )
                )
                self._errors, problem = STRAY_BYTES, None
        if problem:
            raise UserError(f"{problem}.", "Save it as UTF-8, or name its encoding with {encoding}.")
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

    def require_few_filled_lines(self) -> None:
        """For a format with a row on each line."""
        if self.line_count > limits.MAX_ROWS:
            limits.require_at_most(sum(map(bool, map(str.strip, self.lines()))), limits.MAX_ROWS, self.name, "rows")

    @contextmanager
    def _opened(self) -> Iterator[io.TextIOWrapper]:
        with self._content.open() as file, io.TextIOWrapper(file, self._encoding, self._errors, newline="") as text:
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
                        f"Line {line} of {self.name} holds a zero byte, which plain text does not.",
                        "Remove it, or if the file is UTF-16, pass {encoding:utf-16-le}.",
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
