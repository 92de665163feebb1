"""The table of results. It is also the record of what is done, so a run can go on from it on any machine."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from benchmarks.sue.cells import Cell, Protocol
from secondguess.files.writing import replacing


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path).fillna({"protocol": "", "setting": ""})


def has(path: Path, cell: Cell, protocol: Protocol) -> bool:
    return path.exists() and bool(_matching(read(path), cell.key | {"protocol": protocol.flags}).any())


def enter(path: Path, cell: Cell, lines: pd.DataFrame) -> None:
    """They replace the cell's earlier lines. Several commands may share the file."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            earlier = read(path)
            lines = pd.concat([earlier[~_matching(earlier, cell.key)], lines])
        with replacing(path) as temporary:
            lines.sort_values(list(cell.key), kind="stable").to_csv(temporary, index=False, lineterminator="\n")


def _matching(lines: pd.DataFrame, values: dict[str, object]) -> pd.Series:
    return (lines[list(values)] == pd.Series(values)).all(axis="columns")
