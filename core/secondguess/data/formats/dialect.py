"""The separator and the quote that a file's start suggests."""

import csv
import io
import re
from itertools import islice
from typing import NamedTuple

from secondguess.data.formats.prose import IsName, Opening
from secondguess.data.formats.separators import NO_SEPARATOR, ONE_COLUMN, SEPARATORS, separator_advice
from secondguess.errors import UserError
from secondguess.messages import Message

SAMPLE_LINES, SAMPLE_CHARACTERS = 300, 100_000


class Dialect(NamedTuple):
    separator: str
    has_single_quotes: bool
    warnings: list[Message]


def detect_dialect(name: str, start: str, separator: str | None, is_name: IsName, *, has_columns: bool) -> Dialect:
    """Among the separators that may make a table of it, unless one is given. It `has_columns` if some were named."""
    sample = _sample(start)
    if separator is not None:
        return Dialect(*_best(name, sample, [separator]), [])
    opening = Opening({one: _rows(sample, one) for one in SEPARATORS}, sample, is_name)
    if (candidates := opening.under_a_header()) is not None:
        return Dialect(*_best(name, sample, candidates), [])
    unspaced = opening.unspaced()
    separator, has_single_quotes = _best(name, sample, unspaced or opening.spaced(has_columns=has_columns))
    rivals = [one for one in opening.regular() if one != separator and (one in unspaced or not unspaced)]
    if separator != NO_SEPARATOR and not unspaced and not has_columns:
        rivals.append(NO_SEPARATOR)
    warnings = []
    if rivals:
        warnings.append(
            Message(
                f"{name} is read as {SEPARATORS.get(separator, ONE_COLUMN)}.",
                *separator_advice("If it is not, pass", rivals),
                code="guessed_separator",
            )
        )
    return Dialect(separator, has_single_quotes, warnings)


def _best(name: str, sample: str, separators: list[str]) -> tuple[str, bool]:
    """The separator, and whether cells are in single quotes."""
    single = {separator: _shows_single_quotes(sample, separator) for separator in separators}
    best = _most_consistent(sample, single) if len(separators) > 1 else separators
    if len(best) > 1:
        raise UserError(f"The columns of {name} can be parted in more than one way.", *separator_advice("Pass", best))
    return (best[0], single[best[0]]) if best else (NO_SEPARATOR, False)


def _most_consistent(sample: str, single: dict[str, bool]) -> list[str]:
    """Left to its own candidates, CleverCSV would find escape characters in prose, and take apostrophes for quotes."""
    from clevercsv.consistency import ConsistencyDetector  # It takes a while to import.
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(one, quote, "") for one in single for quote in (["'"] if single[one] else ['"', ""])]
    detector = ConsistencyDetector()
    best = detector.get_best_dialects(detector.compute_consistency_scores(sample, dialects))
    return list(dict.fromkeys(str(dialect.delimiter) for dialect in best))


def _shows_single_quotes(sample: str, separator: str) -> bool:
    """A program that quotes with ' leaves none bare, and doubles it in a text or else quotes every text."""
    edge = f"[^{separator}\r\n]"
    enclosed = re.compile(rf"(?<!{edge})'((?:[^']|'')*+)(?:'(?!{edge})|\Z)")  # The sample may end in one.
    cells, rest = enclosed.findall(sample), enclosed.sub("", sample)
    if "'" in rest or not cells:
        return False
    return any(re.search(r"\w''|''\w", cell) for cell in cells) or (len(cells) > 1 and not re.search(r"[^\W\d]", rest))


def _rows(sample: str, separator: str) -> list[list[str]]:
    """Line by line where the quotes do not pair up, since one could swallow all the rows."""
    lines = list(io.StringIO(sample, newline=""))
    quote = "'" if _shows_single_quotes(sample, separator) else '"'
    try:
        rows = list(csv.reader(lines, delimiter=separator, quotechar=quote, strict=quote == '"'))
    except csv.Error:
        rows = [line.rstrip("\r\n").split(separator) for line in lines]
    return [row for row in rows if len(row) > 1 or "".join(row).strip()]


def _sample(start: str) -> str:
    """Whole lines, and few, since CleverCSV is slow."""
    lines = list(islice(io.StringIO(start[:SAMPLE_CHARACTERS].lstrip("\r\n"), newline=""), SAMPLE_LINES))
    if len(start) > SAMPLE_CHARACTERS and len(lines) > 1:
        lines.pop()
    # It must not end inside a quoted text of several lines.
    quotes, end = 0, len(lines)
    for number, line in enumerate(lines, start=1):
        quotes += line.count('"')
        if quotes % 2 == 0 and number > 1:
            end = number
    return "".join(lines[:end] if sum(map(len, lines)) < len(start.lstrip("\r\n")) else lines)
