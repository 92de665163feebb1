"""What to tell someone whose run has a damaged file."""

import shlex
from pathlib import Path
from typing import Any

from secondguess.errors import UserError

RUNS_FOLDER = "cached_runs"


class DamageError(UserError):
    """A stored file is not as it was written. The message names it, and the command that rebuilds it."""

    def __init__(self, path: Path, advice: str) -> None:
        super().__init__(f"{path} is missing or damaged. {advice}")


def repeat_analysis(run_folder: Path, manifest: dict[str, Any] | None) -> str:
    """The run may have been renamed or copied since its command was stored, and its model moved."""
    if not (manifest and manifest.get("command")):
        return f"To rebuild it, repeat the command or the Python call that made the run '{run_folder.name}'."
    words = [f"--name={run_folder.name}" if word.startswith("--name=") else word for word in manifest["command"]]
    if words[1] == "analyze":
        words[2] = manifest["model"].get("moved_to") or words[2]
    return _advice(run_folder, words, [])


def repeat_addition(run_folder: Path, words: list[str]) -> str:
    """`words` are a command that adds to a run, and its options. There are none if it was given a DataFrame."""
    if not words:
        return f"To rebuild it, repeat the Python call that added it to the run '{run_folder.name}'."
    name = run_folder.name
    return _advice(run_folder, ["secondguess", *words], ["--", name] if name.startswith("-") else [name])


def _advice(run_folder: Path, words: list[str], last: list[str]) -> str:
    runs = run_folder.absolute().parent
    if runs.name != RUNS_FOLDER:
        return f"To rebuild it, move the run into {RUNS_FOLDER}/, and run: {shlex.join([*words, *last])}"
    return f"To rebuild it, run: {shlex.join([*words, f'--workspace={runs.parent}', *last])}"
