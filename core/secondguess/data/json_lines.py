"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from typing import Any

from secondguess.data.text_file import TextFile
from secondguess.errors import UserError


class JsonLines:
    """`kinds` has the types of each key's values, over the whole file."""

    format = "JSON Lines"

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self.warnings: list[str] = []
        self.kinds: dict[str, set[type]] = {}
        for _, record in self._records():
            for name, value in record.items():
                is_gap = value is None or value != value
                self.kinds.setdefault(name, set()).update([] if is_gap else [kind_of(value)])
        self.header = list(self.kinds)

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Each with its line."""
        return ((line, list(map(record.get, self.header))) for line, record in self._records())

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        name = self._file.name
        for number, line in enumerate(self._file.lines(), start=1):
            if not line.strip():
                continue
            try:
                record = json.loads(line, object_pairs_hook=_without_repeats)
                json.dumps(record, ensure_ascii=False).encode()
            except UnicodeEncodeError:
                raise UserError(f"Line {number} of {name} has half of a Unicode escape pair. Remove it.") from None
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                raise UserError(
                    f"Line {number} of {name} is not a JSON object ({reason}). Write one whole object on each line."
                ) from None
            if not isinstance(record, dict):
                raise UserError(f"Line {number} of {name} is not a JSON object. Write one object on each line.")
            yield number, record


def kind_of(value: Any) -> type:
    """A number that a float cannot hold exactly, such as a long id, counts as text."""
    return str if type(value) in (int, float) and not abs(value) < 2**53 else type(value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record
