"""Writing a table for other programs."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.errors import UserError
from secondguess.runs.storage import replacing, strict_json

SUFFIXES = (".parquet", ".csv", ".jsonl")
FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_table(table: pd.DataFrame, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"Cannot tell the format of {path}. End --out in one of {', '.join(SUFFIXES)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise UserError(f"Cannot write {path}. Give --out a file name in a folder that exists.")
    with replacing(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".csv":
            temporary.write_bytes(spreadsheet_csv(table))
        else:
            # pandas' own to_json would round the tiny scores of confident rows to zero.
            records = table.astype(object).where(table.notna(), None).to_dict("records")
            with temporary.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(strict_json(record), default=str) + "\n" for record in records)


def spreadsheet_csv(table: pd.DataFrame) -> bytes:
    """CSV in which a text that a spreadsheet would run as a formula starts with an apostrophe."""
    safe = table.apply(lambda column: column if column.dtype.kind in "biufM" else column.map(_inert))
    return safe.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n").encode()


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and FORMULA_START.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
