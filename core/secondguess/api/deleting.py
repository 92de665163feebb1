"""Deleting a run, and telling the user what stays of it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.messages import flag
from secondguess.phrasing import count, listing
from secondguess.progress import console
from secondguess.reporting.pins import all_pins
from secondguess.store import deleting
from secondguess.store.commands import in_workspace, words_on
from secondguess.store.database import Database, StorageError
from secondguess.store.workspace import Folder, Workspace
from secondguess.studies.study import studies_holding


def delete_and_tell(run: str, *, model: bool, workspace: Folder) -> dict[str, Any]:
    """It gives what `--json` prints."""
    space, texts = Workspace(workspace), None
    with suppress(UserError):
        texts = BaseRun.open(run, space.root).rows["text"]
    done = deleting.delete_run(space, run, model=model)
    if done.kept:
        console.print(f"Kept in {space.folder(run)}: {listing(path.name for path in done.kept)}.")
    if done.kept_models:
        command = in_workspace(space.folder(run), words_on(run, ["delete", flag("model")]))
        models = "model" if len(done.kept_models) == 1 else "models"
        console.print(f"To remove the {models} {', '.join(map(str, done.kept_models))}, run: {command}")
    return {
        "deleted": run if done.had_run else None,
        "studies": _studies_holding(space, run, texts),
        "kept": list(map(str, done.kept)),
        "kept_models": list(map(str, done.kept_models)),
        "removed_models": list(map(str, done.removed_models)),
    }


def _studies_holding(space: Workspace, run: str, texts: Iterable[str] | None) -> list[str]:
    try:
        studies = studies_holding(Database(space.root), run, texts)
        pinned = sum(run in pin.runs for pin in all_pins(Database(space.root)))
    except StorageError as error:
        console.print(f"Warning: a study may still hold texts of this run. {error}", style="yellow")
        return []
    if pinned:
        console.print(
            f"Warning: {count(pinned, 'pin')} of this run, texts included, stay on the Report page.", style="yellow"
        )
    if studies:
        console.print(
            f"Warning: texts of this run stay in the {'study' if len(studies) == 1 else 'studies'} "
            f"{listing(studies, len(studies))}. To erase one, run: secondguess study purge STUDY",
            style="yellow",
        )
    return studies
