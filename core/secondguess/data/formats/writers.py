"""Writing a table for other programs."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from secondguess.errors import UserError
from secondguess.files.outputs import USE_FORCE, Origin, Output
from secondguess.files.permissions import admitted_by, make_folder, narrowest
from secondguess.files.writing import replacing, strict_json, temporary_sibling
from secondguess.phrasing import count

SUFFIXES = (".parquet", ".csv", ".jsonl")
SHARD = re.compile(r"part-\d{6}\.parquet")
PIECES_PER_SHARD = 64
FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def table_output(out: str | Path, command: str, origin: Origin, *, force: bool) -> Output:
    path = Path(out).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"Cannot tell the format of {path}.", "End {out} in one of {}.", ", ".join(SUFFIXES))
    if not path.parent.is_dir() or path.is_dir():
        raise UserError(f"Cannot write {path}.", "Give {out} a file name in a folder that exists.")
    return Output(path, command, origin, force=force)


def write_table(table: pd.DataFrame, output: Output) -> list[str]:
    return write_pieces([table], output)


def write_pieces(pieces: Iterable[pd.DataFrame], output: Output) -> list[str]:
    """Tables of the same columns, one after another. It gives a warning if any text had to be changed."""
    path = output.path
    with output.writing() as temporary, temporary.open("wb") as file:
        escaped = write_as(pieces, file, path.suffix.lower())
    warning = (
        f"{count(escaped, 'cell')} of {path.name} gained an apostrophe in front, so that a spreadsheet takes no text "
        "for a formula. A .parquet or .jsonl file keeps every text exactly."
    )
    return [warning] if escaped else []


def shard_output(path: Path, command: str, origin: Origin, *, force: bool) -> Output:
    if not path.parent.is_dir() or os.path.ismount(path):
        raise UserError(
            f"Cannot write shards to {path}.",
            "Give {out} a new folder inside one that exists, or a file that ends in one of {}.",
            ", ".join(SUFFIXES),
        )
    if not force and _holds_more_than_shards(path):
        raise UserError(
            f"Cannot write shards to {path}, which holds other files.", f"{USE_FORCE} to put them with those."
        )
    return Output(path, command, origin, force=force)


def write_shards(pieces: Iterable[pd.DataFrame], output: Output) -> list[str]:
    """As `write_pieces`, to a folder of Parquet files whose names keep the order. Only shards are ever replaced."""
    path, rest, readers = output.path, iter(pieces), output.origin.readers
    temporary, earlier = temporary_sibling(path), temporary_sibling(path)
    if path.exists():
        readers &= narrowest(map(admitted_by, [path, *_shards_in(path)]))
    make_folder(temporary, readers)
    try:
        for number, first in enumerate(rest):
            with replacing(temporary / f"part-{number:06}.parquet") as shard, shard.open("wb") as file:
                write_as(chain([first], islice(rest, PIECES_PER_SHARD - 1)), file, ".parquet")
        output.claim(temporary)
        if _holds_more_than_shards(path):
            for shard in _shards_in(path):
                shard.unlink()
            for shard in _shards_in(temporary):
                shard.replace(path / shard.name)
            return []
        if path.is_dir():
            path.rename(earlier)  # In one step, since half of the earlier shards would pass for a user's files.
        else:
            path.unlink(missing_ok=True)
        temporary.rename(path)
    finally:
        for folder in (temporary, earlier):
            shutil.rmtree(folder, ignore_errors=True)
    return []


def _shards_in(path: Path) -> list[Path]:
    return [one for one in path.glob("*") if SHARD.fullmatch(one.name) and one.is_file()]


def _holds_more_than_shards(path: Path) -> bool:
    return path.is_dir() and len(list(path.iterdir())) > len(_shards_in(path))


def write_as(pieces: Iterable[pd.DataFrame], file: BinaryIO, suffix: str) -> int:
    """It gives the number of cells that gained an apostrophe."""
    escaped = 0
    with ExitStack() as stack:
        for number, table in enumerate(pieces):
            if suffix == ".parquet":
                columns = pa.Table.from_pandas(table, preserve_index=False)
                if number == 0:
                    writer = stack.enter_context(pq.ParquetWriter(file, columns.schema))
                writer.write_table(columns)
            elif suffix == ".csv":
                file.write(spreadsheet_csv(table, header=number == 0))
                escaped += sum(_inert(cell) is not cell for _, column in table.items() for cell in column.tolist())
            else:
                # pandas' own to_json would round the tiny scores of confident rows to zero.
                records = table.astype(object).where(table.notna(), None).to_dict("records")
                file.writelines(f"{json.dumps(strict_json(record), default=str)}\n".encode() for record in records)
    return escaped


def spreadsheet_csv(table: pd.DataFrame, *, header: bool = True) -> bytes:
    """CSV in which a text that a spreadsheet would run as a formula starts with an apostrophe."""
    safe = table.apply(lambda column: column if column.dtype.kind in "biufM" else column.map(_inert))
    return safe.rename(columns=_inert).to_csv(index=False, header=header, lineterminator="\r\n").encode()


def free_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """For a file's columns that join ours: one whose name is taken gains `file_` in front."""
    names, taken, found = list(names), set(taken), list[str]()
    for name in names:
        free = name
        while free in taken or free in found or (free != name and free in names):
            free = f"file_{free}"
        found.append(free)
    return found


def unescaped(text: str) -> str:
    """A text from a CSV file of ours, without the apostrophe that it may have gained there."""
    return text[1:] if _inert(text[1:]) == text != "" else text


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and FORMULA_START.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
