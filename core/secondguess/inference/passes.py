"""The passes of a model over a data set: the first, and those with dropout on."""

import heapq
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from secondguess.data.dataset import pairs_of
from secondguess.inference.chunk_passes import Mapping, Predicting, Sampling
from secondguess.inference.chunks import Chunk, facts_of, is_saved, read_shard
from secondguess.inference.cluster import Cluster, carry_out
from secondguess.inference.runner import GPU_PASSES, Runner, dropout_seeds
from secondguess.models.chat.reading import stray_warning
from secondguess.models.long_texts import MAX_WINDOWS, cut_warning
from secondguess.models.word_head import WordHead
from secondguess.options import Settings
from secondguess.phrasing import count
from secondguess.progress import Advance
from secondguess.store.stages import Stage, StageResult, StageSpec, StageStore, Streamed, dropout_names

CHUNK_TEXTS, CHUNK_CHARACTERS = 8192, 1_000_000
CHARACTERS_PER_WINDOW = 2_000
"""About what a model reads at once."""


def dropout_specs(settings: Settings, outputs: StageSpec | Stage) -> list[StageSpec]:
    """A stage for each pass, so that a larger T adds only the missing ones."""
    return [
        StageSpec(name, 2, {"seed": seed, "rate": settings.mc_dropout}, (outputs,))
        for name, seed in zip(dropout_names(settings.mc_passes), dropout_seeds(settings), strict=True)
    ]


class Passes:
    """Equal texts take one pass. The chunks depend on the texts alone, so any machines give the same batches."""

    def __init__(self, runner: Runner, rows: pd.DataFrame, store: StageStore, cluster: Cluster | None = None) -> None:
        self._cluster, reading = cluster, runner.model.info.reading(runner.settings.reading())
        self._runner, self._store, columns = runner, store, rows[["text", "text_pair"]]
        self._distinct_of_row = columns.groupby(list(columns), sort=False).ngroup().to_numpy()
        self._distinct = columns.iloc[np.unique(self._distinct_of_row, return_index=True)[1]]
        windows = (reading.max_windows or MAX_WINDOWS) if reading.long == "windows" else 1
        self._bounds = _chunk_bounds(self._distinct, windows * CHARACTERS_PER_WINDOW, runner.model.chunk_texts)

    def first(self, spec: StageSpec, name: str, *, attention: bool) -> Stage:
        """`name` is that of the file."""
        runner, folder, started = self._runner, self._store.unfinished(spec), time.perf_counter()
        attention = attention and runner.model.why_not("attention") is None
        work, texts = f"Predicting {count(len(self._distinct_of_row), 'row')}", self._texts
        runner.announce(work, runner.model.uncached(*texts))
        with runner.progress.task(work) as advance:
            chunks = self._missing(folder, {}, 1.0, advance)
            for _ in carry_out(Predicting(attention), runner, chunks, advance, self._cluster):
                pass
        stage = self._store.save(
            spec, self._outputs(self._shards(folder), name, attention), time.perf_counter() - started
        )
        shutil.rmtree(folder, ignore_errors=True)
        return stage

    def word_maps(self, spec: StageSpec, head: WordHead) -> Stage:
        """The head's map of every row, and the words that drive it."""
        runner, folder, started = self._runner, self._store.unfinished(spec), time.perf_counter()
        with runner.progress.task(f"Mapping {count(len(self._distinct_of_row), 'row')}") as advance:
            for _ in carry_out(Mapping(head), runner, self._missing(folder, {}, 1.0, advance), advance, self._cluster):
                pass
        shards = self._shards(folder)
        driving = pd.concat(read_shard(shard, ["driving"]).to_pandas() for shard in shards)
        tables = {"words": driving.iloc[self._distinct_of_row].reset_index(drop=True)}
        result = StageResult({}, tables, self._word_arrays(shards, "scores"), device=str(runner.model.device))
        stage = self._store.save(spec, result, time.perf_counter() - started)
        shutil.rmtree(folder, ignore_errors=True)
        return stage

    def dropout(self, specs: list[StageSpec]) -> None:
        """A chunk has all its passes in a row, so it is tokenised once. A stage is saved when its chunks are in."""
        runner, store, together = self._runner, self._store, self._passes_together
        groups = [specs[start : start + together] for start in range(0, len(specs), together)]
        waiting = {
            store.unfinished(group[0]) / str(together): group
            for group in groups
            if any(spec.name not in store for spec in group)
        }
        started = time.perf_counter()

        def save_if_whole(folder: Path) -> None:
            nonlocal started
            if folder in waiting and all(map(Path.exists, shards := self._shards(folder))):
                tables = [read_shard(shard) for shard in shards]
                logits = np.concatenate([_matrix(table["logits"]) for table in tables])
                logits, facts = logits.reshape(len(logits), together, -1), facts_of(tables[0])
                for place, spec in enumerate(waiting.pop(folder)):
                    arrays = {"logits": logits[self._distinct_of_row, place]}
                    result = StageResult({"precision": facts["precision"]}, arrays=arrays, device=facts["device"])
                    if spec.name not in store:
                        store.save(spec, result, (time.perf_counter() - started) / together)
                started = time.perf_counter()
                shutil.rmtree(folder.parent, ignore_errors=True)

        def chunks(advance: Advance) -> Iterator[Chunk]:
            of_groups = [
                self._missing(folder, group[0].inputs | {"passes": together}, 1 / len(groups), advance)
                for folder, group in waiting.items()
            ]
            return heapq.merge(*of_groups, key=lambda chunk: chunk.options["start"])

        with runner.progress.task(f"MC dropout, {len(specs)} passes") as advance:
            advance(1 - len(waiting) / len(groups))
            for shard in carry_out(Sampling(), runner, chunks(advance), advance, self._cluster):
                save_if_whole(shard.parent)
        for folder in list(waiting):
            save_if_whole(folder)

    @property
    def _texts(self) -> tuple[list[str], list[str] | None]:
        return self._distinct["text"].tolist(), pairs_of(self._distinct)

    @property
    def _passes_together(self) -> int:
        if self._cluster is None:
            return self._runner.passes_together
        return GPU_PASSES if self._cluster.uses_gpus(self._runner.settings.device) else 1

    def _shards(self, folder: Path) -> list[Path]:
        return [folder / f"{start}-{end}.shard" for start, end in self._bounds]

    def _missing(self, folder: Path, options: dict[str, Any], weight: float, advance: Advance) -> Iterator[Chunk]:
        saved = [is_saved(shard, self._runner.progress) for shard in self._shards(folder)]
        for shard, (start, end), is_done in zip(self._shards(folder), self._bounds, saved, strict=True):
            share, rows = weight * (end - start) / len(self._distinct), self._distinct.iloc[start:end]
            if is_done:
                advance(share)
                continue
            yield Chunk(shard, rows["text"].tolist(), pairs_of(rows), share, options | {"start": start})

    def _outputs(self, shards: list[Path], name: str, attention: bool) -> StageResult:
        rows, model, task = self._distinct_of_row, self._runner.model, self._runner.task
        tables = [read_shard(shard, ["logits", "truncated"]) for shard in shards]
        small, facts = pa.concat_tables(tables), [facts_of(table) for table in tables]
        arrays: dict[str, Any] = {
            "logits": _matrix(small["logits"])[rows],
            "truncated": small["truncated"].to_numpy()[rows],
        }
        if self._runner.lender or model.why_not("embeddings") is None:
            width = read_shard(shards[0], ["embeddings"])["embeddings"].type.list_size
            arrays["embeddings"] = Streamed((len(rows), width), np.float32, self._embeddings(shards))
        if attention:
            arrays |= self._word_arrays(shards, "attention")
        cut, answers = int(arrays["truncated"].sum()), model.answers(*self._texts)
        stray = int(task.unanswered(task.predict(arrays["logits"])).sum()) if answers else 0
        return StageResult(
            info={
                "classes": task.classes,
                "precision": "bf16" if any(one["precision"] == "bf16" for one in facts) else facts[0]["precision"],
                "rechecked_in_fp32": sum(one["rechecked"] for one in facts),
                "safe_margin": max(filter(None, (one["safe_margin"] for one in facts)), default=None),
                "rule": task.rule,
                **asdict(model.reading),
                "rows_cut": cut,
                **model.facts(),
                "lacks": model.info.lacks,
                **({"borrowed": lender.record().model_dump()} if (lender := self._runner.lender) else {}),
            },
            tables={"answers": pd.DataFrame({"answer": answers}, dtype="str").iloc[rows]} if answers else {},
            arrays=arrays,
            warnings=cut_warning(model.reading, cut, name) + stray_warning(stray, len(rows), name),
            device=facts[0]["device"],
        )

    def _word_arrays(self, shards: list[Path], scores: str) -> dict[str, Any]:
        """Each row's range among the spans and the `scores`, which hold the words of the distinct texts."""
        ends = np.cumsum(np.concatenate([read_shard(shard, ["words"])["words"].to_numpy() for shard in shards]))
        spans = (values.reshape(-1, 3) for values in _flattened(shards, "word_spans"))
        return {
            "word_ranges": np.column_stack([np.append(0, ends[:-1]), ends])[self._distinct_of_row],
            "word_spans": Streamed.in_order((int(ends[-1]), 3), np.int32, spans),
            scores: Streamed.in_order((int(ends[-1]),), np.float32, _flattened(shards, scores)),
        }

    def _embeddings(self, shards: list[Path]) -> Iterator[tuple[int, np.ndarray]]:
        """Each shard's go to every row that has those texts, in runs of neighbouring rows."""
        by_text = np.argsort(self._distinct_of_row, kind="stable")
        ordered = self._distinct_of_row[by_text]
        for shard, (start, end) in zip(shards, self._bounds, strict=True):
            embeddings = _matrix(read_shard(shard, ["embeddings"])["embeddings"])
            rows = np.sort(by_text[slice(*ordered.searchsorted([start, end]))])
            breaks = np.flatnonzero((np.diff(rows) > 1) | (rows[1:] % CHUNK_TEXTS == 0)) + 1
            for first, last in pairwise([0, *breaks.tolist(), len(rows)]):
                yield int(rows[first]), embeddings[self._distinct_of_row[rows[first:last]] - start]


def _chunk_bounds(texts: pd.DataFrame, most_read: int, most_texts: int) -> list[tuple[int, int]]:
    """Chunks of about equal work."""
    characters = np.minimum((texts["text"].str.len() + texts["text_pair"].str.len()).to_numpy(), most_read)
    work = np.cumsum(np.maximum(characters / CHUNK_CHARACTERS, 1 / min(most_texts, CHUNK_TEXTS)))
    ends = work.searchsorted(np.linspace(0, work[-1], int(np.ceil(work[-1])) + 1)[1:-1])
    return list(pairwise(np.unique([0, *ends, len(texts)]).tolist()))


def _matrix(column: pa.ChunkedArray) -> np.ndarray:
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1)


def _flattened(shards: list[Path], column: str) -> Iterator[np.ndarray]:
    return (read_shard(shard, [column])[column].combine_chunks().flatten().to_numpy() for shard in shards)
