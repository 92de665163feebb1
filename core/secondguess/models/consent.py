"""The functions, pickles and chat servers that this user has named, noted outside any workspace.

A run or a gate may have been copied from anywhere, and a page's visitor may type anything. So neither can make
secondguess run code, or send a key and texts to a server, unless this user has done just that before.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from secondguess.errors import UserError
from secondguess.files.permissions import OWNER, make_folder
from secondguess.files.writing import replacing

FROM_A_PAGE = "SECONDGUESS_FROM_A_PAGE"
"""The variable that tells a job that its arguments are a visitor's."""


class Consent(NamedTuple):
    is_given: bool
    """By the present command."""
    may_be_earlier: bool = True

    def require(self, subject: list[str], risk: str) -> Path:
        """It gives the folder that the user worked in when they gave it. `risk` is a sentence."""
        if self.is_given:
            with suppress(OSError):  # Without a home, later commands have to be given it again.
                make_folder(_path(subject).parent, OWNER)
                with replacing(_path(subject), OWNER) as temporary:
                    temporary.write_bytes(os.fsencode(Path.cwd()))
            return Path.cwd()
        if self.may_be_earlier and (folder := earlier(subject)):
            return folder
        raise UserError(risk, "If you trust it, pass {trust_remote_code}.")


def earlier(subject: list[str]) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode(_path(subject).read_bytes()))
    return None


def is_from_a_page() -> bool:
    return FROM_A_PAGE in os.environ


def _path(subject: list[str]) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path("~/.local/state").expanduser())
    return state / "secondguess" / "consent" / hashlib.sha256(json.dumps(subject).encode()).hexdigest()
