"""The answers that have been paid for. They are keyed by a hash, so the file holds no text of the user's."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from secondguess.files.checksums import sealed, unsealed
from secondguess.files.permissions import create_file

FILE = "answers.jsonl"
MOST_UNSTORED = 100_000


class Answer(NamedTuple):
    text: str
    weights: list[float] | None = None
    """Of the classes, where logprobs gave them."""


class Answers:
    """In memory, and once it has a folder also in a file there, to which each is added as it arrives."""

    def __init__(self) -> None:
        self._known: dict[str, Answer] | LRUCache[str, Answer] = LRUCache(MOST_UNSTORED)
        self._path: Path | None = None
        self._lock = threading.Lock()

    def keep_in(self, folder: Path | None) -> None:
        with self._lock:
            self._path = folder and folder / FILE
            self._known = {} if folder else LRUCache(MOST_UNSTORED)
            if self._path and self._path.exists():
                with self._path.open("rb") as lines:
                    for line in lines:
                        with suppress(ValueError, KeyError, TypeError):  # A stop may have cut it short.
                            stored = unsealed(json.loads(line))
                            self._known[stored["key"]] = Answer(stored["text"], stored["weights"])

    def __len__(self) -> int:
        return len(self._known)

    def get(self, key: str) -> Answer | None:
        with self._lock:
            return self._known.get(key)

    def put(self, key: str, answer: Answer) -> Answer:
        with self._lock:
            self._known[key] = answer
            if self._path:
                with (self._path if self._path.exists() else create_file(self._path)).open("a") as file:
                    file.write("\n" + json.dumps(sealed({"key": key, **answer._asdict()})))
        return answer
