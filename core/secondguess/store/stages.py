"""The stage cache. A stage is one folder, named for all that its content depends on."""

import hashlib
import json
import math
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from secondguess.errors import UserError
from secondguess.files.checksums import file_checksum
from secondguess.files.permissions import create_file, make_folder
from secondguess.files.records import UNREADABLE
from secondguess.files.writing import TEMPORARY, flush_to_disk, strict_json, temporary_sibling, write_json
from secondguess.messages import Message
from secondguess.options import Settings
from secondguess.store.commands import DamageError, words_on
from secondguess.store.manifest import MANIFEST, StageRecord, analysis_damaged, manifest_if_whole

RECORD = "stage.json"
DROPOUT = "dropout."
STAGE_FOLDER = r"[\w.]+-[0-9a-f]{16}"


@dataclass(frozen=True)
class StageSpec:
    """What a stage is computed from. Raise `version` when its algorithm changes."""

    name: str
    version: int
    inputs: dict[str, Any]
    depends_on: tuple["StageSpec | Stage", ...] = ()
    is_addition: bool = False
    """Whether a repeated analysis keeps it, for as long as it is not stale."""
    settings: dict[str, Any] = field(default_factory=dict)
    """For an addition, the values of the run's settings that it depends on."""

    @cached_property
    def key(self) -> str:
        described = [self.name, self.version, self.inputs, [stage.key for stage in self.depends_on]]
        return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


class Streamed(NamedTuple):
    """An array that is written without ever being in memory. `runs` gives some rows, and the position of the first."""

    shape: tuple[int, ...]
    dtype: type
    runs: Iterable[tuple[int, np.ndarray]]

    @classmethod
    def in_order(cls, shape: tuple[int, ...], dtype: type, pieces: Iterable[np.ndarray]) -> "Streamed":
        def runs() -> Iterator[tuple[int, np.ndarray]]:
            start = 0
            for piece in pieces:
                yield start, piece
                start += len(piece)

        return cls(shape, dtype, runs())

    def save(self, path: Path) -> None:
        dtype = np.dtype(self.dtype)
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": dtype.str, "fortran_order": False, "shape": self.shape}
            )
            first, row_bytes, written = file.tell(), math.prod(self.shape[1:]) * dtype.itemsize, 0
            for start, values in self.runs:
                file.seek(first + start * row_bytes)
                file.write(np.ascontiguousarray(values, dtype).tobytes())
                written += len(values)
        assert written == self.shape[0]


@dataclass
class StageResult:
    info: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)
    """NumPy arrays, or `Streamed` ones."""
    warnings: list[Message] = field(default_factory=list)
    device: str = "cpu"


class Stage:
    """A finished stage on disk."""

    def __init__(self, run_folder: Path, name: str, record: StageRecord) -> None:
        self._run_folder = run_folder
        self.name = name
        self.record = record
        self.info = record.info
        self.key = record.key
        self.folder = _stage_folder(run_folder, name, self.key)

    def is_stale(self, live_keys: set[str], settings: Settings) -> bool:
        """Whether a stage that it builds on is gone, or a setting that it depends on has changed."""
        is_set_alike = all(getattr(settings, name, None) == value for name, value in self.record.settings.items())
        return not (is_set_alike and set(self.record.depends_on) <= live_keys)

    def is_whole(self) -> bool:
        return self._damaged_file(math.inf) is None

    def verify(self, most_bytes: float) -> None:
        """Of a larger file it checks only the size. Its content is checked when it is first read."""
        if file := self._damaged_file(most_bytes):
            raise self._damaged(file)

    def has_table(self, name: str) -> bool:
        return f"{name}.parquet" in self.record.files

    def has_array(self, name: str) -> bool:
        return f"{name}.npy" in self.record.files

    def table(self, name: str) -> pd.DataFrame:
        with self._reading(f"{name}.parquet") as path:
            return pd.read_parquet(path)

    def array(self, name: str) -> np.ndarray:
        with self._reading(f"{name}.npy") as path:
            return np.load(path, mmap_mode="r", allow_pickle=False)

    @contextmanager
    def _reading(self, file: str) -> Iterator[Path]:
        if not self._is_intact(file, math.inf):
            raise self._damaged(file)
        try:
            yield self.folder / file
        except (OSError, ValueError, EOFError, pa.ArrowException) as error:
            raise self._damaged(file) from error

    def _damaged_file(self, most_bytes: float) -> str | None:
        if self.record.crc32 is not None and _read_stage(self._run_folder, self.folder) is None:
            return RECORD
        return next((file for file in self.record.files if not self._is_intact(file, most_bytes)), None)

    def _is_intact(self, file: str, most_bytes: float) -> bool:
        path, expected = self.folder / file, (self.record.crc32 or {}).get(file)
        if not path.is_file() or (size := path.stat().st_size) != self.record.files.get(file):
            return False
        return expected is None or size > most_bytes or file_checksum(path) == expected

    def _damaged(self, file: str) -> UserError:
        current = manifest_if_whole(self._run_folder / MANIFEST)
        if current and current.stages.get(self.name) != self.record:
            return UserError(f"The run '{self._run_folder.name}' was analysed anew after you opened it. Open it again.")
        if (command := self.record.command) is None:
            return analysis_damaged(self._run_folder, self.folder / file)
        return DamageError(self._run_folder, self.folder / file, command and words_on(self._run_folder.name, command))


class StageStore(dict[str, Stage]):
    """The live stages of a run that is being worked on, by name."""

    def __init__(self, run_folder: Path, stages: dict[str, Stage] | None = None) -> None:
        super().__init__(stages or {})
        self.folder = run_folder
        self._command: list[str] | None = None

    @contextmanager
    def added_by(self, command: list[str]) -> Iterator[None]:
        """The stages that are saved meanwhile are rebuilt by this command and its options, not by the analysis."""
        self._command = command
        try:
            yield
        finally:
            self._command = None

    def adopt(self, spec: StageSpec) -> Stage | None:
        """Take the stage from the cache, if it is there."""
        if stage := find_stage(self.folder, spec):
            self[spec.name] = stage
        return stage

    def compute(self, spec: StageSpec, work: Callable[[], StageResult]) -> Stage:
        if not self.adopt(spec):
            started = time.perf_counter()
            result = work()
            self.save(spec, result, time.perf_counter() - started)
        return self[spec.name]

    def save(self, spec: StageSpec, result: StageResult, seconds: float) -> Stage:
        self[spec.name] = save_stage(self.folder, spec, result, seconds, self._command)
        return self[spec.name]

    def erase(self, name: str) -> None:
        """Remove a stage that is not live, which pruning might keep for later."""
        for folder in (self.folder / "stages").glob(f"{name}-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def unfinished(self, spec: StageSpec) -> Path:
        """Where a long stage keeps its finished parts. Pruning removes it."""
        return self.folder / "stages" / f".unfinished-{spec.name}-{spec.key}"

    @property
    def dropout_passes(self) -> int:
        return sum(name.startswith(DROPOUT) for name in self)

    def records(self) -> dict[str, StageRecord]:
        return {name: stage.record for name, stage in self.items()}


def dropout_names(passes: int) -> list[str]:
    return [f"{DROPOUT}{number + 1}" for number in range(passes)]


def find_stage(run_folder: Path, spec: StageSpec) -> Stage | None:
    stage = _read_stage(run_folder, _stage_folder(run_folder, spec.name, spec.key))
    return stage if stage and stage.is_whole() else None


def save_stage(
    run_folder: Path, spec: StageSpec, result: StageResult, seconds: float, command: list[str] | None
) -> Stage:
    folder = _stage_folder(run_folder, spec.name, spec.key)
    temporary = temporary_sibling(folder)
    make_folder(temporary)
    try:
        for name, table in result.tables.items():
            table.to_parquet(create_file(temporary / f"{name}.parquet"))
        for name, array in result.arrays.items():
            path = create_file(temporary / f"{name}.npy")
            if isinstance(array, Streamed):
                array.save(path)
            else:
                np.save(path, array, allow_pickle=False)
        files = sorted(temporary.iterdir())
        for path in files:
            flush_to_disk(path)
        record = StageRecord(
            key=spec.key,
            version=spec.version,
            depends_on=[stage.key for stage in spec.depends_on],
            settings=spec.settings,
            is_addition=spec.is_addition,
            command=command,
            device=result.device,
            seconds=round(seconds, 3),
            files={path.name: path.stat().st_size for path in files},
            crc32={path.name: file_checksum(path) for path in files},
            info=strict_json(result.info),
            warnings=result.warnings,
        )
        write_json(temporary / RECORD, record.to_json())
        shutil.rmtree(folder, ignore_errors=True)
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    return Stage(run_folder, spec.name, record)


def prune_stages(run_folder: Path, live: Iterable[Stage]) -> None:
    """Remove what the live stages have outdated.

    An unused stage that still builds on live ones stays: asking for fewer dropout passes must not throw
    away the others.
    """
    keys = {stage.name: stage.key for stage in live}
    for folder in (run_folder / "stages").iterdir():
        name, _, key = folder.name.rpartition("-")
        if not re.fullmatch(rf"(\.unfinished-)?{STAGE_FOLDER}|{TEMPORARY}", folder.name):
            continue
        if name in keys:
            wanted = keys[name] == key
        else:
            stage = _read_stage(run_folder, folder)
            wanted = stage is not None and set(stage.record.depends_on) <= set(keys.values())
        if not wanted:
            shutil.rmtree(folder, ignore_errors=True)


def _stage_folder(run_folder: Path, name: str, key: str) -> Path:
    if not re.fullmatch(r"[\w.]+-[0-9a-f]+", f"{name}-{key}"):
        raise ValueError(f"'{name}' is not the name of a stage")
    return run_folder / "stages" / f"{name}-{key}"


def _read_stage(run_folder: Path, folder: Path) -> Stage | None:
    name = folder.name.rpartition("-")[0]
    try:
        stage = Stage(run_folder, name, StageRecord.read(folder / RECORD, name))
    except UNREADABLE:
        return None
    return stage if stage.folder == folder else None
