"""The folder that holds the runs."""

import itertools
import os
import re
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from secondguess.errors import UserError
from secondguess.files.writing import holding
from secondguess.phrasing import listing
from secondguess.store.commands import RUNS_FOLDER
from secondguess.store.contents import LOCK
from secondguess.store.manifest import MANIFEST, read_manifest

Folder = str | Path | None

ENVIRONMENT_VARIABLE = "SECONDGUESS_WORKSPACE"
MAX_NAME_BYTES = 120
RESERVED_ON_WINDOWS = re.compile(
    r'(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?|.*[<>:"|?*].*|.*\.', re.IGNORECASE
)


class Workspace:
    def __init__(self, root: Folder = None) -> None:
        self.root = Path(root or os.environ.get(ENVIRONMENT_VARIABLE) or ".").expanduser().resolve()
        self.runs_folder = self.root / RUNS_FOLDER
        if self.root.is_file():
            raise UserError(f"The workspace {self.root} is a file.", "Give {workspace} a folder.")

    @classmethod
    def around(cls, run_folder: Path, root: Folder = None) -> "Workspace":
        """The one that a run lies in, unless another `root` is named."""
        return cls(run_folder.parent.parent if root is None and run_folder.parent.name == RUNS_FOLDER else root)

    def folder(self, name: str) -> Path:
        plain = name.isprintable() and name == name.strip() and not set(name) & set("/\\")
        if not plain or name[:1] in ("", ".") or len(name.encode()) > MAX_NAME_BYTES or Path(name).name != name:
            raise UserError(
                f"'{name}' cannot be a run's name. Use up to {MAX_NAME_BYTES} characters, "
                "with no slash and no dot at the start."
            )
        if sys.platform == "win32" and RESERVED_ON_WINDOWS.fullmatch(name):
            raise UserError(
                f"'{name}' cannot be a run's name on Windows. Use no dot at the end, none of < > : \" | ? *, "
                "and no device's name such as CON or NUL."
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

    def existing_folder(self, name: str) -> Path:
        folder = self.folder(name)
        if name not in (names := self.names()):
            fix = f"Its runs are {listing(names)}." if names else "Make one with: secondguess analyze MODEL DATA"
            raise UserError(f"The workspace {self.root} has no run '{name}'. {fix}")
        return folder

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
        if sys.platform == "win32" and RESERVED_ON_WINDOWS.fullmatch(stem):
            stem = "run"
        names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
        return next(name for name in names if not self.folder(name).exists())

    def _holds(self, name: str, revision: str, data: str) -> bool:
        if not (self.folder(name) / MANIFEST).exists():
            return True
        try:
            manifest = read_manifest(self.folder(name))
        except UserError:
            return False
        return (manifest.model.revision, manifest.data.source) == (revision, data)


def locked(run_folder: Path) -> AbstractContextManager[None]:
    return holding(
        run_folder / LOCK,
        if_busy=f"Another command is working on the run '{run_folder.name}'. Wait for it, or stop it.",
        if_unwritable="Choose another {workspace} or {name}.",
    )
