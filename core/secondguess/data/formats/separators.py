"""What can part a file's cells and enclose them, and the options' names for those."""

from secondguess.errors import OptionError

NO_SEPARATOR = "\0"
"""It cannot occur in a text file."""
SEPARATORS = {"\t": "TSV", ",": "CSV", ";": "CSV with semicolons", "|": "CSV with bars"}
ONE_COLUMN = "one column of texts"
QUOTES = {"csv": '"', "single": "'", "none": ""}


def named_separator(name: str) -> str:
    found = {"tab": "\t", "\\t": "\t", "none": NO_SEPARATOR}.get(name.lower(), name)
    if found not in (*SEPARATORS, NO_SEPARATOR):
        raise OptionError("separator", f"must be ',', ';', '|', tab or none, not '{name}'.")
    return found


def separator_advice(opening: str, separators: list[str]) -> tuple[str, ...]:
    """The advice and the values of a message that offers these separators, as they are typed in a shell."""
    typed = [{"\t": "tab", NO_SEPARATOR: "none"}.get(separator, f'"{separator}"') for separator in separators]
    return f"{opening} {' or '.join('{separator:{}}' for _ in typed)}.", *typed
