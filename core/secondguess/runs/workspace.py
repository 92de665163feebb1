"""The folder that holds the runs."""

import itertools
import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.phrasing import listing
from secondguess.runs.manifest import MANIFEST, read_manifest
from secondguess.runs.run import Run
from secondguess.storage import holding

Folder = str | Path | None
Runs = str | Run | Sequence[str | Run]

ENVIRONMENT_VARIABLE = "SECONDGUESS_WORKSPACE"
LOCK = ".lock"
DELETED = ".tmp-{}"
MAX_NAME_BYTES = 120


class Workspace:
    def __init__(self, root: Folder = None) -> None:
        self.root = Path(root or os.environ.get(ENVIRONMENT_VARIABLE) or ".").expanduser().resolve()
        self.runs_folder = self.root / "cached_runs"
        if self.root.is_file():
            raise UserError(f"The workspace {self.root} is a file. Give --workspace a folder.")

    @classmethod
    def of(cls, run: Run, root: Folder) -> "Workspace":
        """A run that is given as an object lies in a workspace of its own, unless another is named."""
        return cls(run.folder.parent.parent if root is None and run.folder.parent.name == "cached_runs" else root)

    def folder(self, name: str) -> Path:
        plain = name.isprintable() and name == name.strip() and not set(name) & set("/\\")
        if not plain or name[:1] in ("", ".") or len(name.encode()) > MAX_NAME_BYTES or Path(name).name != name:
            raise UserError(
                f"'{name}' cannot be a run's name. Use up to {MAX_NAME_BYTES} characters, "
                "with no slash and no dot at the start."
            )
        return self.runs_folder / name

    def names(self) -> list[str]:
        """Every run, finished or not, newest first."""
        if not self.runs_folder.is_dir():
            return []
        changed = {}
        for folder in self.runs_folder.iterdir():
            marks = [path for path in (folder / MANIFEST, folder / LOCK) if os.path.isfile(path)]  # noqa: PTH113
            if marks and not folder.name.startswith("."):
                changed[folder.name] = marks[0].stat().st_mtime
        return sorted(changed, key=lambda name: (-changed[name], name))

    def open(self, run: str | Run) -> Run:
        return run if isinstance(run, Run) else Run(self.existing_folder(run))

    def existing_folder(self, name: str) -> Path:
        folder = self.folder(name)
        if name not in (names := self.names()):
            fix = f"Its runs are {listing(names)}." if names else "Make one with: secondguess analyze MODEL DATA"
            raise UserError(f"The workspace {self.root} has no run '{name}'. {fix}")
        return folder

    def describe(self, name: str) -> dict[str, Any]:
        """A run's line in `list`. A run that cannot be opened says why."""
        try:
            run = self.open(name)
        except UserError as error:
            return {"run": name, "status": "unavailable", "problem": str(error)}
        return {
            "run": name,
            "status": run.status,
            "model": run.manifest["model"]["name"],
            "data": run.manifest["data"]["name"],
            "rows": sum(run.split_sizes.values()),
            "accuracy": run.evaluation["accuracy"],
            "updated": run.manifest["updated"],
        }

    def free_name(self, stem: str, *, revision: str, data: str) -> str:
        """`stem`, with a number added if a run of another model or file has that name."""
        taken = self.names()
        name, number = stem, 1
        while name in taken and not self._holds(name, revision, data):
            number += 1
            name = f"{stem}-{number}"
        return name

    def unused_name(self, stem: str) -> str:
        stem = stem.encode()[: MAX_NAME_BYTES - 10].decode(errors="ignore").strip() or "run"
        names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
        return next(name for name in names if not self.folder(name).exists())

    def delete(self, name: str) -> None:
        for leftover in self.runs_folder.glob(DELETED.format("*")):  # Of a deletion that was killed.
            _remove(leftover)
        folder = self.existing_folder(name)
        with locked(folder):
            pass  # Windows cannot move a folder while its lock is open.
        # Renamed first, so that a kill leaves no half of a run in sight.
        _remove(folder.rename(folder.with_name(DELETED.format(uuid.uuid4().hex))))

    def _holds(self, name: str, revision: str, data: str) -> bool:
        if not (self.folder(name) / MANIFEST).exists():
            return True
        try:
            manifest = read_manifest(self.folder(name))
        except UserError:
            return False
        return (manifest["model"]["revision"], manifest["data"]["source"]) == (revision, data)


def _remove(path: Path) -> None:
    with suppress(FileNotFoundError):  # Another deletion may be at it too.
        if path.is_symlink():
            path.unlink()
        else:
            shutil.rmtree(path)


def locked(run_folder: Path) -> AbstractContextManager[None]:
    return holding(
        run_folder / LOCK,
        if_busy=f"Another command is working on the run '{run_folder.name}'. Wait for it, or stop it.",
        if_unwritable="Choose another --workspace or --name.",
    )
