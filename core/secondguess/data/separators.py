"""What can part a file's cells and enclose them, and the options' names for those."""

from typing import Literal

from secondguess.errors import UserError

Quoting = Literal["csv", "single", "none"]

NO_SEPARATOR = "\0"
"""It cannot occur in a text file."""
SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
ONE_COLUMN = "one column of texts"
QUOTES = {"csv": '"', "single": "'", "none": ""}


def named_separator(name: str) -> str:
    found = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}.get(name.lower(), name)
    if found not in (*SEPARATORS, NO_SEPARATOR):
        raise UserError(f"--separator must be ',', ';', '|', tab or none, not '{name}'.")
    return found


def named_quote(name: str) -> str:
    if name not in QUOTES:
        raise UserError(f"--quoting must be csv, single or none, not '{name}'.")
    return QUOTES[name]


def separator_option(separator: str) -> str:
    """As it is typed in a shell."""
    return "--separator " + {"\t": "tab", NO_SEPARATOR: "none"}.get(separator, f'"{separator}"')
