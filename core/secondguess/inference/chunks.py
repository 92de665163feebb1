"""Model work in chunks. Each answer is kept as a shard, so that a stopped job resumes from there.

A shard is a Parquet file followed by its checksum, so that the two are written in one step.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from secondguess.errors import UserError
from secondguess.files.checksums import checksum
from secondguess.files.permissions import make_folder
from secondguess.files.writing import replacing
from secondguess.inference.runner import Runner
from secondguess.progress import Advance, Progress, part_of

CHECKSUM_BYTES = 8


class Chunk(NamedTuple):
    shard: Path
    """Where its answer goes."""
    texts: list[str]
    pairs: list[str] | None
    share: float
    """Of the whole job."""
    options: dict[str, Any]


class ChunkWork(Protocol):
    """What is done with each chunk. It holds no model, so that it can be sent to other machines."""

    def prepare(self, runner: Runner, chunk: Chunk) -> Any:
        """The CPU's part: tokenising."""

    def answer(
        self, runner: Runner, chunk: Chunk, prepared: Any, advance: Advance, meanwhile: Callable[[], None], /
    ) -> pa.Table: ...


def answers(
    work: ChunkWork, runner: Runner, chunks: Iterable[Chunk], advance: Advance
) -> Iterator[tuple[Chunk, pa.Table]]:
    """In order. The next chunk is prepared while a GPU works on this one."""
    rest, ahead = iter(chunks), list[tuple[Chunk, Any]]()

    def look_ahead() -> None:
        ahead.extend((chunk, work.prepare(runner, chunk)) for chunk in islice(rest, 0 if ahead else 1))

    look_ahead()
    while ahead:
        chunk, prepared = ahead.pop()
        yield chunk, work.answer(runner, chunk, prepared, part_of(advance, chunk.share), look_ahead)
        look_ahead()


def answer_here(
    work: ChunkWork, runner: Runner, chunks: Iterable[Chunk], advance: Advance
) -> Iterator[tuple[Path, bytes]]:
    """Each shard with its content."""
    for chunk, table in answers(work, runner, chunks, advance):
        content = pa.BufferOutputStream()
        pq.write_table(table, content, compression="none", use_dictionary=False, write_statistics=False)
        yield chunk.shard, content.getvalue().to_pybytes()


def save_shard(shard: Path, content: bytes) -> None:
    make_folder(shard.parent)
    with replacing(shard) as temporary, temporary.open("wb") as file:
        file.writelines([content, checksum(content).encode()])


def is_saved(shard: Path, progress: Progress) -> bool:
    """A damaged one is removed."""
    if shard.exists() and _content(shard) is None:
        progress.say(f"{shard} is damaged, so it is computed again.")
        shard.unlink()
    return shard.exists()


def read_shard(shard: Path, columns: list[str] | None = None) -> pa.Table:
    if (content := _content(shard)) is None:
        shard.unlink(missing_ok=True)
        raise UserError(f"{shard} is missing or damaged. To rebuild it, repeat the command.")
    with pq.ParquetFile(pa.BufferReader(content)) as file:
        return file.read(columns)


def _content(shard: Path) -> memoryview | None:
    try:
        stored = memoryview(shard.read_bytes())
    except FileNotFoundError:
        return None
    content = stored[:-CHECKSUM_BYTES]
    return content if stored[-CHECKSUM_BYTES:] == checksum(content).encode() else None


def with_facts(table: pa.Table, **facts: Any) -> pa.Table:
    return table.replace_schema_metadata({"facts": json.dumps(facts)})


def facts_of(table: pa.Table) -> dict[str, Any]:
    return json.loads(table.schema.metadata[b"facts"])
