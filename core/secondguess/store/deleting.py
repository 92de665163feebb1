"""Removing what secondguess wrote for a run. Models and users' own files stay where they are."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.files.outputs import is_written_by, record_of
from secondguess.files.permissions import create_file
from secondguess.files.writing import holding
from secondguess.models.card import TRAINING_LOCK
from secondguess.phrasing import listing
from secondguess.store.contents import DELETED, JOB, JOB_RECORD, LOCK, UPLOAD, model_files, models_in, own_paths
from secondguess.store.manifest import BACKUP, MANIFEST, loosely_read
from secondguess.store.workspace import Workspace, locked


@dataclass(frozen=True)
class Deletion:
    had_run: bool
    removed_models: list[Path] = field(default_factory=list)
    kept_models: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    """All that is left in the run's folder, the models included."""


def delete_run(workspace: Workspace, name: str, *, model: bool = False) -> Deletion:
    """With `model`, the models in its folder go too, even if the run itself has gone before."""
    folder = workspace.folder(name)
    models = models_in(folder) if model and not folder.is_symlink() else []
    has_run = (folder / DELETED).exists() or name in workspace.names()
    if not (has_run or models):
        if models_in(folder):
            raise UserError(f"There is no run '{name}', but a model is kept in {folder}.", "To remove it, add {model}.")
        workspace.existing_folder(name)
    for one in models:
        _require_unused(workspace, name, one)
    _finish_others(workspace, name)
    if folder.is_symlink():
        folder.unlink()
        return Deletion(has_run)
    if has_run:
        remove_run(workspace, folder)
    for one in reversed(models):
        for path in model_files(one):
            path.unlink()
        for emptied in (one, *one.parents):
            if emptied.is_relative_to(folder):
                _remove_if_empty(emptied)
    return Deletion(has_run, models, models_in(folder), sorted(folder.glob("*")))


def remove_run(workspace: Workspace, folder: Path) -> None:
    """One step takes the run out of sight, and leaves a mark by which a later deletion finishes a killed one."""
    if (folder / LOCK).exists():
        with locked(folder):
            pass  # Windows cannot remove a lock that is open.
    for name in (f"{JOB}/{JOB_RECORD}", BACKUP):
        (folder / name).unlink(missing_ok=True)
    if (folder / MANIFEST).exists():
        (folder / LOCK).unlink(missing_ok=True)
        (folder / MANIFEST).replace(folder / DELETED)
    else:
        with suppress(FileExistsError):
            create_file(folder / DELETED)
        (folder / LOCK).unlink(missing_ok=True)
    for path in _uploads(folder):
        if not _users(workspace, folder.name, path):
            path.unlink()
        record_of(path).unlink(missing_ok=True)
    for path in list(own_paths(folder)):
        if path.is_dir():
            _remove_if_empty(path)
        elif path.name != DELETED:
            path.unlink(missing_ok=True)
    (folder / DELETED).unlink(missing_ok=True)
    _remove_if_empty(folder)


def _finish_others(workspace: Workspace, name: str) -> None:
    present = {name, *workspace.names()}
    for mark in list(workspace.runs_folder.glob(f"*/{DELETED}")):
        if mark.parent.name not in present and not (mark.parent / JOB / JOB_RECORD).exists():
            with suppress(OSError, UserError):  # It may be another user's, or another deletion may be at it.
                remove_run(workspace, mark.parent)


def _uploads(folder: Path) -> list[Path]:
    """Not one that has been edited since. Before format 5, only the manifest said which file was uploaded."""
    source = Path(str(_part(loosely_read(folder / DELETED), "data").get("source")))

    def is_upload(path: Path) -> bool:
        if record_of(path).exists():
            return is_written_by(path, UPLOAD)
        return (source.parent.name, source.name) == (UPLOAD, path.name)

    return [] if (folder / UPLOAD).is_symlink() else list(filter(is_upload, (folder / UPLOAD).glob("*")))


def _require_unused(workspace: Workspace, name: str, model: Path) -> None:
    if users := _users(workspace, name, model):
        raise UserError(
            f"The model {model} is used by {listing(users, len(users))}, so nothing was deleted.",
            "Delete {} first, or leave out {model}.",
            "that run" if len(users) == 1 else "those runs",
        )
    if (model / TRAINING_LOCK).exists():
        busy = f"A training is writing to {model}. Wait for it, or stop it."
        with holding(model / TRAINING_LOCK, if_busy=busy, if_unwritable="Check the permissions."):
            pass


def _users(workspace: Workspace, name: str, path: Path) -> list[str]:
    """The other runs that were made from this file or model, also those that do not open."""

    def uses(other: str) -> bool:
        places = []
        for file in (MANIFEST, BACKUP):
            manifest = loosely_read(workspace.runs_folder / other / file)
            model, data = _part(manifest, "model"), _part(manifest, "data")
            places += [model.get("name"), model.get("moved_to"), data.get("source"), *data.get("other_sources", [])]
        found = (Path(place) for place in places if isinstance(place, str))
        return any(place.is_absolute() and os.path.exists(place) and place.samefile(path) for place in found)  # noqa: PTH110

    return sorted(other for other in workspace.names() if other != name and uses(other))


def _part(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := manifest.get(key), dict) else {}


def _remove_if_empty(folder: Path) -> None:
    with suppress(FileNotFoundError):
        if not any(folder.iterdir()):
            folder.rmdir()
