"""JSON Lines, and JSON that holds a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

from secondguess import limits
from secondguess.data.cells import distinct_names, kind_of, require_few_columns
from secondguess.data.columns import is_familiar_name
from secondguess.data.formats.text_file import SAMPLE_CHARACTERS, TextFile
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.phrasing import count, listing

SHAPES = 'Write a list of objects, as in [{"text": "...", "label": "..."}], or one object on each line.'
START = re.compile(r'\s*(\[\s*(\{\s*["}]|\]\s*$)|\{\s*")')
ASIDE = re.compile(r"(?<![^\r\n])[ \t]*(```|#|//)[^\r\n]*")
"""A Markdown fence or a comment. No line of JSON starts so."""


def is_json(file: TextFile) -> bool:
    start = ASIDE.sub("", file.sample).lstrip()
    return bool(START.match(start)) or (file.suffix.startswith((".json", ".ndjson")) and start.startswith(("[", "{")))


class JsonRows:
    """`kinds` has the types of each key's values, over the whole file."""

    def __init__(self, file: TextFile, *, whole: bool) -> None:
        self._file = file
        self.warnings: list[Message] = []
        self._comments = 0
        self._held = self._document()
        self.format, self.unit = ("JSON Lines", "line") if self._held is None else ("JSON", "record")
        if whole and self._held is None:
            file.require_few_filled_lines()
        self.kinds: dict[str, set[type]] = {}
        for _, record in self._records():
            for name, value in record.items():
                is_gap = value is None or value != value
                self.kinds.setdefault(name, set()).update([] if is_gap else [kind_of(value)])
            require_few_columns(len(self.kinds), file.name)
        self.header = list(self.kinds)
        if self._comments:
            self.warnings.append(
                Message(f"{count(self._comments, 'line')} of {file.name} left out as a comment.", code="skipped_lines")
            )

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Each with its line, or its number from 1."""
        return ((line, list(map(record.get, self.header))) for line, record in self._records())

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        if self._held is not None:
            yield from enumerate(self._held, start=1)
            return
        for number, line in enumerate(self._file.lines(), start=1):
            if ASIDE.match(line):
                line = ASIDE.sub(self._blank, line)
            if line.strip():
                if not isinstance(record := _parse(line, self._file.name, number), dict):
                    raise UserError(f"Line {number} of {self._file.name} is not a JSON object. {SHAPES}")
                yield number, record

    def _document(self) -> list[dict[str, Any]] | None:
        """The records, unless there is one on each line."""
        file = self._file
        first, *rest = re.split(r"[\r\n]+", ASIDE.sub("", file.sample).strip(), maxsplit=1)
        # A first record may be longer than the sample.
        is_long_line = file.line_count > 1 and file.size > SAMPLE_CHARACTERS
        if first[0] == "{" and (_is_a_line(first, rest[0]) if rest else is_long_line):
            return None
        fix = "Write one object on each line instead."
        limits.require_at_most(file.size, limits.MAX_JSON_BYTES, file.name, "bytes of JSON", fix)
        limits.require_at_most(file.brackets, limits.MAX_ROWS, file.name, "objects and lists", fix)
        text = ASIDE.sub(self._blank, file.read()) if ASIDE.search(file.sample) else file.read()
        return _unwrapped(self._table_in(_parse(text, file.name, None)))

    def _blank(self, aside: re.Match[str]) -> str:
        if aside[1] != "```":
            self._comments += 1
        return ""

    def _table_in(self, document: Any) -> list[dict[str, Any]]:
        name = self._file.name
        if _is_records(document):
            return document
        if not isinstance(document, dict):
            raise UserError(f"{name} is JSON, but no table. {SHAPES}")
        columns, rows = document.get("columns"), document.get("data")
        if isinstance(columns, list) and isinstance(rows, list) and _are_equally_long([columns, *rows]):
            return [dict(zip(distinct_names([*map(str, columns)], name), row, strict=True)) for row in rows]
        values, tables = list(document.values()), dict(_tables_in(document))
        has_own_text = any(
            is_familiar_name(key) and key not in tables and not isinstance(document[key], dict) for key in document
        )
        if _are_equally_long(values) and (has_own_text or not tables):
            limits.require_at_most(len(values[0]), limits.MAX_ROWS, name, "rows")
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        are_mappings = bool(values) and all(isinstance(value, dict) for value in values)
        # pandas' own schema is a list of objects too, and so may be a row's entities.
        tables = {key: rows for key, rows in tables.items() if key != "schema.fields"}
        if has_own_text or not tables or (are_mappings and any(map(is_familiar_name, [*document, *values[0]]))):
            return _from_mappings(document) if are_mappings else [document]
        if len(tables) > 1:
            raise UserError(f"{name} holds several tables: {listing(tables)}. Save the one that you want by itself.")
        self.warnings.append(
            Message(f"The rows of {name} are taken from its key {listing(tables)}.", code="guessed_table")
        )
        return tables.popitem()[1]


def _is_a_line(first: str, rest: str) -> bool:
    """Whether the first line is a record of its own, sound or not."""
    return first.rstrip().endswith("}") and not rest.lstrip().startswith((",", "}", "]"))


def _tables_in(document: dict[str, Any], depth: int = 3) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for key, value in document.items():
        if value and _is_records(value):
            yield key, value
        elif isinstance(value, dict) and depth:
            yield from ((f"{key}.{inner}", rows) for inner, rows in _tables_in(value, depth - 1))


def _unwrapped(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Some exports put each row's cells under one key, next to its number."""
    first = records[0] if records else {}
    inner = [key for key, value in first.items() if isinstance(value, dict) and any(map(is_familiar_name, value))]
    if any(map(is_familiar_name, first)) or len(inner) != 1 or not _is_records([one.get(inner[0]) for one in records]):
        return records
    return [{key: value for key, value in one.items() if key != inner[0]} | one[inner[0]] for one in records]


def _from_mappings(document: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """By row and then column, or as pandas writes by default, by column and then row."""
    inner = list(dict.fromkeys(key for value in document.values() for key in value))
    if any(map(is_familiar_name, inner)) or not (
        any(map(is_familiar_name, document)) or all(map(str.isdecimal, inner))
    ):
        return [{"key": key} | record for key, record in document.items()]
    require_few_columns(len(document), "The JSON")
    return [{column: values.get(key) for column, values in document.items()} for key in inner]


def _are_equally_long(values: list[Any]) -> bool:
    return all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _parse(text: str, name: str, line: int | None) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        place = name if line is None else f"Line {line} of {name}"
        raise UserError(f"{place} has half of a Unicode escape pair. Remove it.") from None
    except (ValueError, RecursionError) as error:
        place = f"Line {line or getattr(error, 'lineno', 1)} of {name}"
        problem = "a JSON object" if line else "valid JSON"
        raise UserError(f"{place} is not {problem} ({getattr(error, 'msg', error)}). {SHAPES}") from None
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record
