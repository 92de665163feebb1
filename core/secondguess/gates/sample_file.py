"""The random sample of a scored file that a person is to label. It shows no prediction, so as not to sway them."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.data.formats.writers import table_output, write_table
from secondguess.errors import OptionError, UserError
from secondguess.files.outputs import Origin
from secondguess.gates.options import Sampling
from secondguess.messages import Message

ALLOWED_ERRORS = 25
"""A sample is sized so that the promise allows it this many. With half as many, it is mostly confirmed."""
COMMAND = "score"


class SampleFile:
    """One that is asked for is checked now. The one that doubt brings never takes the place of a user's labels."""

    def __init__(self, sampling: Sampling, out: Path, origin: Origin, *, force: bool) -> None:
        self._rows, self._origin = sampling.sample_rows, origin
        self._usual = out.with_name(f"{out.stem}-to-label.csv")
        self._asked = sampling.sample and table_output(sampling.sample, COMMAND, origin, force=force)
        if self._asked and self._asked.path.resolve() == out.resolve():
            raise OptionError("sample", "is the file of the decisions.", "Give it another name than {out}.")

    def write(self, drawn: pd.DataFrame, found: dict[str, Any]) -> tuple[str | None, list[str]]:
        """It gives the file's path, if there is one, and warnings. The `drawn` rows are in random order."""
        if drawn.empty or not (self._asked or found["in_doubt"]):
            return None, []
        enough = math.ceil(ALLOWED_ERRORS / found["risk_bound"] / max(found["coverage"], 0.5))
        rows = drawn.filter(["text", "text_pair"]).head(self._rows or enough).rename_axis("row").reset_index()
        try:
            output = self._asked or table_output(self._usual, COMMAND, self._origin, force=False)
        except UserError:
            return None, [
                Message(f"No sample is drawn, since {self._usual} may hold labels.", "Name a file with {sample}.")
            ]
        write_table(rows.assign(label=None), output)
        return str(output.path), []
