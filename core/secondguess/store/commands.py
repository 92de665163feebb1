"""The commands that repeat a run or add to it, as a user would type them."""

import shlex
from pathlib import Path

from secondguess.errors import UserError
from secondguess.messages import flag

RUNS_FOLDER = "cached_runs"


class DamageError(UserError):
    """A stored file is not as it was written. The message names it, and the command that rebuilds it."""

    def __init__(self, run_folder: Path, path: Path, words: list[str] | None) -> None:
        """There are no `words` where the run or its addition was given objects in memory."""
        text = f"{path} is missing or damaged."
        if not words:
            super().__init__(
                f"{text} To rebuild it, repeat the command or the Python call that made it for the run "
                f"'{run_folder.name}'."
            )
        elif run_folder.absolute().parent.name == RUNS_FOLDER:
            super().__init__(text, "To rebuild it, run: {shell:{}}", in_workspace(run_folder, words))
        else:
            super().__init__(
                text, "To rebuild it, move the run into {}/, and run: {shell:{}}", RUNS_FOLDER, shlex.join(words)
            )


def words_on(name: str, command: list[str]) -> list[str]:
    """The words of a command, given with its options, on the run or the study of this name."""
    # A name that starts with a dash would be read as an option.
    return ["secondguess", *command, *(["--", name] if name.startswith("-") else [name])]


def workspace_flag(run_folder: Path) -> str:
    return flag("workspace", f"={run_folder.absolute().parent.parent}")


def in_workspace(run_folder: Path, words: list[str]) -> str:
    """The command, with the option that makes it mean the same from any folder."""
    end = words.index("--") if "--" in words else len(words)
    return shlex.join([*words[:end], workspace_flag(run_folder), *words[end:]])
