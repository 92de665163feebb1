"""Putting a file through a gate a piece at a time. Finished pieces wait next to the output, so a repeat resumes."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.data.cells import Table, as_text
from secondguess.data.formats.writers import free_names, shard_output, table_output, write_pieces, write_shards
from secondguess.data.unlabelled import NewTexts
from secondguess.errors import UserError
from secondguess.files.outputs import Origin
from secondguess.files.permissions import make_folder, readers_of_source, restrict
from secondguess.files.writing import holding
from secondguess.gates.deciding import Decision
from secondguess.gates.gate import PIECE_ROWS, Gate
from secondguess.gates.history import note_batch
from secondguess.gates.monitor import Monitor
from secondguess.gates.options import Sampling
from secondguess.gates.sample_file import SampleFile
from secondguess.inference.chunks import Chunk, is_saved, read_shard, save_shard
from secondguess.inference.cluster import Cluster, carry_out
from secondguess.options import ReadOptions
from secondguess.phrasing import count
from secondguess.progress import Advance, Progress
from secondguess.store.database import Database
from secondguess.version import __version__


def score_file(
    gate: Gate,
    data: str | Path | pd.DataFrame,
    out: Path,
    options: ReadOptions,
    progress: Progress,
    cluster: Cluster | None,
    *,
    force: bool,
    sampling: Sampling,
    history: Database | None,
) -> dict[str, Any]:
    is_sharded = not out.suffix
    out = out.resolve() if is_sharded else out
    inputs = [gate.folder, Path(data).expanduser()] if isinstance(data, str | Path) else [gate.folder]
    origin = Origin(tuple(inputs), readers_of_source(data), "the gate, or the file that is to be scored")
    output = (shard_output if is_sharded else table_output)(out, "score", origin, force=force)
    sample = SampleFile(sampling, out, origin, force=force)
    texts = NewTexts(data, options, gate.record.columns, piece_rows=PIECE_ROWS)
    job = [__version__, gate.record.to_json(), gate.precision, texts.digest, texts.describe()]
    work = out.with_name(f".{out.name}.partial")
    folder = work / hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]
    busy = f"Another command is writing {out}. Wait for it, or stop it."
    try:
        make_folder(work, origin.readers)
        restrict(work, origin.readers)
        with holding(work / ".lock", if_busy=busy, if_unwritable="Choose another {out}."):
            for stale in set(work.glob("[!.]*")) - {folder}:
                shutil.rmtree(stale)
            make_folder(folder)
            gate.runner.model.keep_answers_in(folder)
            resumed, notes = _score_pieces(gate, texts, folder, progress, cluster)
            monitor = Monitor(gate.record, gate.terms, pieces=texts.pieces_count, seed=int(folder.name, 16))
            write = write_shards if is_sharded else write_pieces
            escaped = write(_finished(folder, texts, monitor, gate.work.columns), output)
            gate.runner.model.keep_answers_in(None)
            shutil.rmtree(folder)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Once that is mended, a repeat resumes.") from error
    shutil.rmtree(work, ignore_errors=True)
    found = monitor.summary()
    warnings = [*texts.warnings, *notes, *found.pop("warnings"), *_remarks(gate, found), *escaped]
    if history and found["rows"]:
        warnings += note_batch(
            history.for_readers(origin.readers), gate.title, "scored", texts.name, texts.digest, found
        )
    found["sample"], about_sample = sample.write(monitor.sample, found)
    return {"out": str(out), **found, "resumed_rows": resumed, "warnings": [*warnings, *about_sample]}


def _score_pieces(
    gate: Gate, texts: NewTexts, folder: Path, progress: Progress, cluster: Cluster | None
) -> tuple[int, list[str]]:
    """It gives how many rows were already done, and warnings."""
    done = {number for number in range(texts.pieces_count) if _is_done(folder, number, progress)}
    if len(done) == texts.pieces_count:
        return texts.rows, []
    notes = [] if cluster else gate.precision_warnings
    for warning in (*texts.warnings, *notes):  # Said now as well as at the end.
        progress.say(f"Note: {warning}")
    start = resumed = 0

    def chunks(advance: Advance) -> Iterator[Chunk]:
        nonlocal start, resumed
        for number, piece in enumerate(texts.pieces()):
            share, (rows_path, shard) = len(piece.cells) / max(texts.rows, 1), _paths(folder, number)
            if number in done:
                resumed += len(piece.cells)
                advance(share)
            else:
                shard.unlink(missing_ok=True)
                rows = _rows(texts, piece, start)
                save_shard(rows_path, rows.to_parquet(index=False))
                pairs = rows["text_pair"].tolist() if "text_pair" in texts.columns else None
                yield Chunk(shard, rows["text"].tolist(), pairs, share, {})
            start += len(piece.cells)

    gate.runner.model.require_fit(has_pairs=gate.has_pairs, on_cluster=cluster is not None)
    gate.runner.announce(work := f"Scoring {count(texts.rows, 'row')}", texts.rows)
    with progress.task(work) as advance:
        for _ in carry_out(gate.work, gate.runner, chunks(advance), advance, cluster):
            pass
    if start != texts.rows:
        shutil.rmtree(folder)
        raise UserError(
            f"{texts.name} changed while it was being scored. Repeat the command on a file that stands still."
        )
    return resumed, notes


def _rows(texts: NewTexts, piece: Table, start: int) -> pd.DataFrame:
    """The output's columns, but for the decisions."""
    cells = piece.cells.reset_index(drop=True)
    read = {name: [as_text(cell) for cell in cells[column].tolist()] for name, column in texts.columns.items()}
    table = pd.DataFrame(read, dtype="str")
    table.insert(0, "row", range(start, start + len(cells)))
    other = cells.drop(columns=list(texts.columns.values()))
    return table.join(other.set_axis(free_names(other.columns, [*table.columns, *Decision._fields]), axis=1))


def _paths(folder: Path, number: int) -> tuple[Path, Path]:
    """Of a piece's rows, and of its decisions."""
    return folder / f"{number}.rows.shard", folder / f"{number}.shard"


def _is_done(folder: Path, number: int, progress: Progress) -> bool:
    return all(is_saved(shard, progress) for shard in _paths(folder, number))


def _finished(folder: Path, texts: NewTexts, monitor: Monitor, columns: list[str]) -> Iterator[pd.DataFrame]:
    own = 1 + len(texts.columns)
    for number in range(texts.pieces_count):
        rows, answers = (read_shard(path).to_pandas() for path in _paths(folder, number))
        monitor.add(answers, rows.iloc[:, 1:own])
        yield pd.concat([rows.iloc[:, :own], answers[columns], rows.iloc[:, own:]], axis=1)


def _remarks(gate: Gate, found: dict[str, Any]) -> Iterator[str]:
    if found["empty"]:
        yield f"{count(found['empty'], 'row')} deferred for an empty text."
    if found["truncated"]:
        yield f"{count(found['truncated'], 'text')} too long to be read whole."
    if gate.record.errors is None:
        yield "This gate's format has no guard against unfamiliar texts, and estimates no accuracy. Certify it again."
