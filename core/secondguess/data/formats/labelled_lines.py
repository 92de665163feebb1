"""Lines of text that carry their own labels: fastText's, and the `text@label` of Financial PhraseBank."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from secondguess.data.formats.grid import Record
from secondguess.data.formats.prose import IsName, are_labels
from secondguess.data.formats.text_file import TextFile

PREFIX = "__label__"
LABEL = rf"{PREFIX}[^\s,;|\"]+"
LEADING = re.compile(rf"\s*(?:{LABEL}(?:\s+|$))*+")
AT_LABEL = re.compile(r"(.*)@([\w -]+)")
SAMPLE_LINES = 300


class LabelledLines:
    unit = "line"

    def __init__(
        self, file: TextFile, format: str, header: list[str], split: Callable[[str], list[str]], *, skipped: int = 0
    ) -> None:
        self._file, self.format, self.header, self._split = file, format, header, split
        self._skipped = skipped

    def rows(self) -> Iterator[Record]:
        filled = ((number, line.strip()) for number, line in enumerate(self._file.lines(), start=1) if line.strip())
        return ((number, self._split(line)) for number, line in islice(filled, self._skipped, None))


def labelled_lines(file: TextFile, is_name: IsName) -> LabelledLines | None:
    """None if it is something else, such as a table that has those marks in a column."""
    lines = [line.strip() for line in re.split(r"[\r\n]+", file.sample.strip(), maxsplit=SAMPLE_LINES)[:SAMPLE_LINES]]
    first = lines[0]
    if PREFIX in file.sample:
        fits = [bool(label) and "\t" not in text for label, text in map(_split_fasttext, lines)]
        has_header = not fits[0] and ("\t" in first or any(map(is_name, re.split(r"[,;|]", first))))
        if 2 * sum(fits) > len(fits) and not has_header:
            return LabelledLines(file, "fastText", ["label", "text"], _split_fasttext)
    # A mention starts a word or a cell, and an address has a dot in its end.
    labels = [found[2] for line in lines if (found := AT_LABEL.fullmatch(line))]
    are_mentions = 2 * sum(bool(re.search(r"[\s,;|]@", line)) for line in lines) > len(lines)
    if len(labels) > 0.9 * len(lines) and AT_LABEL.fullmatch(first) and are_labels(labels) and not are_mentions:
        has_header = all(map(is_name, _split_at_sign(first)))
        return LabelledLines(file, "lines of text@label", ["text", "label"], _split_at_sign, skipped=int(has_header))
    return None


def _split_fasttext(line: str) -> list[str]:
    leading = LEADING.match(line)
    assert leading
    pieces = re.split(r"(?<=\s)(?=\S)", line[leading.end() :]) if line.find(PREFIX, leading.end()) >= 0 else []
    trailing: list[str] = []
    while pieces and re.fullmatch(rf"{LABEL}\s*", pieces[-1]):
        trailing.append(pieces.pop().strip())
    text = "".join(pieces).rstrip() if trailing else line[leading.end() :]
    labels = list(dict.fromkeys(word.removeprefix(PREFIX) for word in [*leading[0].split(), *reversed(trailing)]))
    return [json.dumps(labels, ensure_ascii=False) if len(labels) > 1 else "".join(labels), text]


def _split_at_sign(line: str) -> list[str]:
    found = AT_LABEL.fullmatch(line)
    return [found[1].rstrip(), found[2].strip()] if found else [line, ""]
