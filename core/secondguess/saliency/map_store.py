"""A run's cache of saliency maps: a small file for each text, method and class.

A file is written whole and never changed in meaning, so the dashboard and a command can add to it at once, with no
lock. It holds no text.
"""

import hashlib
import json
import re
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.files.checksums import sealed, unsealed
from secondguess.files.permissions import make_folder
from secondguess.files.writing import replacing
from secondguess.messages import flag
from secondguess.models.batch import Texts
from secondguess.models.predictor import Predictor
from secondguess.models.saliency_map import SaliencyMap
from secondguess.models.word_head import WordHead
from secondguess.saliency.explanation import Explanation, explain_text, measure_text
from secondguess.saliency.faithfulness import Curves
from secondguess.saliency.flips import Flip
from secondguess.saliency.methods import METHODS, find_method
from secondguess.saliency.methods.base import SaliencyMethod
from secondguess.saliency.methods.distilled import Distilled
from secondguess.store.commands import DamageError, words_on
from secondguess.store.manifest import MANIFEST
from secondguess.store.stages import Stage
from secondguess.task import Task

FOLDER = "maps"
HEAD_DIGITS = 5
FIELDS = {"spans", "scores", "base_value", "output", "grouped", "heads", "seconds", "curves"}
"""Before format 5, a map had these and no checksum."""


class MapStore:
    """`model` is all that the model's answer to a text depends on. `seed` is the random control's."""

    def __init__(self, run_folder: Path, model: dict[str, Any], seed: int, head: Stage | None = None) -> None:
        self.model_key = _digest(model)
        self.seed, self._head = seed, head
        self.head_digest: str | None = head.info["digest"] if head else None
        self._run_folder = run_folder
        self._folder = run_folder / FOLDER / self.model_key

    def method(self, key: str) -> SaliencyMethod:
        head = head_in(self._head) if self._head and key == Distilled.key else None
        return find_method(key, seed=self.seed, head=head)

    def key(self, texts: Texts, method: str, target: int) -> str:
        kind = METHODS[method]
        choices = [target if kind.depends_on_class else None, self.seed if kind.seeded else None]
        head = [self.head_digest] if kind is Distilled else []
        return f"{method}-{_digest([texts, kind.version, *choices, *head])}"

    def get(self, texts: Texts, method: str, target: int) -> Explanation | None:
        """A damaged file counts as missing, so that it is computed again."""
        try:
            found = _read(self._path(texts, method, target))
            scores = np.array(found["scores"], dtype=np.float64)
            spans = np.array(found["spans"], dtype=np.int32).reshape(len(scores), 3)
            heads = None if found["heads"] is None else np.array(found["heads"], dtype=np.float64)
            saliency = SaliencyMap(texts, spans, scores, found["base_value"], found["output"], found["grouped"], heads)
            return Explanation(saliency, float(found["seconds"]), found["curves"] and Curves(**found["curves"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, method: str, target: int, explanation: Explanation) -> None:
        saliency, seconds, curves = explanation
        record = {
            "spans": saliency.spans.tolist(),
            "scores": saliency.scores.tolist(),
            "base_value": saliency.base_value,
            "output": saliency.output,
            "grouped": saliency.grouped,
            "heads": None if saliency.heads is None else saliency.heads.round(HEAD_DIGITS).tolist(),
            "seconds": seconds,
            "curves": curves and curves._asdict(),
        }
        self._write(self._path(saliency.texts, method, target), record)

    def flip(self, texts: Texts, task: Task, target: int) -> Flip | None:
        try:
            found = _read(self._flip_path(texts, task, target))
            return Flip(texts, found["spans"], found["prediction"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put_flip(self, task: Task, target: int, flip: Flip) -> None:
        self._write(self._flip_path(flip.texts, task, target), {"spans": flip.spans, "prediction": flip.prediction})

    def measured(self, model: Predictor, texts: Texts, method: str, predicted: int) -> Explanation:
        """A map with its curves. What is missing is computed, and kept unless the run is read-only."""
        found = self.get(texts, method, predicted)
        if found is None or found.curves is None:
            found = found or explain_text(model, texts, self.method(method), predicted)
            (found,) = measure_text(model, [found], predicted)
            with suppress(OSError):
                self.put(method, predicted, found)
        return found

    def damaged(self) -> list[Path]:
        maps = (path for path in self._folder.glob("*") if re.fullmatch(r"\w+-[0-9a-f]{24}\.json", path.name))
        return sorted(filter(_is_damaged, maps))

    def verify(self) -> None:
        for path in self.damaged():
            raise self._error(path)

    def verify_one(self, texts: Texts, method: str, target: int) -> None:
        if _is_damaged(path := self._path(texts, method, target)):
            raise self._error(path)

    def prune(self) -> None:
        """Remove the maps of models that the run no longer has."""
        for folder in self._folder.parent.glob("*"):
            if folder != self._folder and re.fullmatch(r"[0-9a-f]{24}", folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def _error(self, path: Path) -> DamageError:
        return DamageError(self._run_folder, path, words_on(self._run_folder.name, ["explain", flag("rows", "=0")]))

    def _path(self, texts: Texts, method: str, target: int) -> Path:
        return self._folder / f"{self.key(texts, method, target)}.json"

    def _flip_path(self, texts: Texts, task: Task, target: int) -> Path:
        return self._folder / f"flip-{_digest([texts, target, asdict(task)])}.json"

    def _write(self, path: Path, record: dict[str, Any]) -> None:
        # A run that has just been deleted must not come back.
        if (self._run_folder / MANIFEST).exists():
            make_folder(self._folder)
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(sealed(record), separators=(",", ":")), encoding="utf-8")


def head_in(stage: Stage) -> WordHead:
    return WordHead(*(np.array(stage.array(name)) for name in WordHead._fields))


def _read(path: Path) -> dict[str, Any]:
    record = json.loads(path.read_bytes())
    return record if set(record) == FIELDS else unsealed(record)


def _is_damaged(path: Path) -> bool:
    try:
        _read(path)
    except FileNotFoundError:
        return False
    except (ValueError, TypeError):
        return True
    return False


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
