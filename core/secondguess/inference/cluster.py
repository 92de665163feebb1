"""Running chunks of work on Ray Data, with one model in each worker.

Workers get the model and the texts from this process and send their shards back, so they share no disk with it.
"""

from __future__ import annotations

import importlib.util
import json
import logging
import os
import socket
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from secondguess.errors import OptionError, UserError
from secondguess.inference.chunks import Chunk, ChunkWork, answer_here, save_shard
from secondguess.inference.runner import Runner
from secondguess.phrasing import count, shorten
from secondguess.progress import Advance, say_once
from secondguess.version import __version__

LOCAL = "local"
CORES_PER_WORKER = 4
RETRIES = 4
"""Of a chunk whose worker dies. One that runs every worker out of memory must not go round for ever."""
CONNECT_SECONDS = 5


@contextmanager
def cluster_at(address: str | None, workers: int | None) -> Iterator[Cluster | None]:
    if address is None:
        if workers is not None:
            raise OptionError("ray_workers", "needs a cluster.", "Pass {ray:ADDRESS} or {ray:local}.")
        yield None
        return
    cluster = Cluster(address, workers)
    try:
        yield cluster
    finally:
        cluster.close()


class Cluster:
    """It connects when there is first work for it. A connection that the caller has made is used, and left open."""

    def __init__(self, address: str, workers: int | None) -> None:
        if importlib.util.find_spec("ray") is None:
            raise OptionError("ray", "needs Ray. Install it with: pip install 'secondguess[ray]'")
        if workers is not None and workers < 1:
            raise OptionError("ray_workers", f"must be 1 or more, not {workers}.")
        if address not in (LOCAL, "auto"):
            _require_reachable(address)
        self._address, self._workers, self._is_ours = address, workers, False

    def close(self) -> None:
        if self._is_ours:
            sys.modules["ray"].shutdown()

    def uses_gpus(self, device: str) -> bool:
        if device not in ("auto", "cpu", "cuda"):
            raise OptionError("device", f"must be auto, cpu or cuda on a cluster, not '{device}'.")
        has_gpus = self._connected().cluster_resources().get("GPU", 0) >= 1
        if device == "cuda" and not has_gpus:
            raise UserError("The Ray cluster has no GPU.", "Leave out {device:cuda}, or start it with {num_gpus}.")
        return has_gpus and device != "cpu"

    def answer(
        self, work: ChunkWork, runner: Runner, chunks: Iterable[Chunk], advance: Advance
    ) -> Iterator[tuple[Path, bytes]]:
        """Each shard with its content, as they come. Ray repeats the chunks of a worker that dies."""
        ray, shares, blocks = self._connected(), dict[str, float](), []
        workers, resources = self._size(runner.settings.device)
        for chunk in chunks:  # The object store spills to disk what it cannot hold.
            shares[str(chunk.shard)] = chunk.share
            blocks.append(ray.put(_as_block(chunk)))
        if not blocks:
            return
        workers = min(workers, len(blocks))
        runner.progress.say(f"Starting {count(workers, 'Ray worker')} for {count(len(blocks), 'chunk')}")
        # Held to the end, for a worker that restarts.
        parcel = ray.put((work, runner.model.portable(), runner.settings, runner.lender))
        # Ray 2.64 is to drop the bound on retries, and has nothing in its place yet.
        with warnings.catch_warnings(action="ignore"):
            answers = ray.data.from_arrow_refs(blocks).map_batches(
                _Worker,
                fn_constructor_args=(parcel, __version__, resources),
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=2),
                max_task_retries=RETRIES,
                **resources,
            )
        try:
            for batch in answers.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for answer in batch.to_pylist():
                    if answer["error"]:
                        raise UserError(answer["error"])
                    if answer["notice"]:
                        say_once(f"On a Ray worker: {answer['notice']}")
                    if (share := shares.pop(answer["shard"], None)) is not None:
                        yield Path(answer["shard"]), answer["content"]
                        advance(share)
        except ray.exceptions.RayError as error:
            raise UserError(
                f"Ray's workers failed: {shorten(str(error).strip().splitlines()[-1], 400)}\nEach node needs this "
                "version of secondguess, and the memory for its models. A repeat of the command resumes."
            ) from error
        if shares:
            raise UserError(f"Ray gave no answer for {count(len(shares), 'chunk')}. A repeat of the command resumes.")

    def _size(self, device: str) -> tuple[int, dict[str, int]]:
        """How many workers there are, and what each takes."""
        ray, on_gpus = self._connected(), self.uses_gpus(device)
        kind = "GPU" if on_gpus else "CPU"
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get(kind, 0) >= 1]
        units = [int(node[kind]) for node in nodes]
        if (self._workers or 1) > sum(units):
            raise UserError(
                f"The Ray cluster has {count(sum(units), kind)}, and each of {count(self._workers or 1, 'worker')} "
                f"needs one.",
                "Add nodes, or lower {ray_workers}.",
            )
        if on_gpus:
            cores = min(CORES_PER_WORKER, *(int(node.get("CPU", 0) // node[kind]) for node in nodes))
            return self._workers or sum(units), {"num_gpus": 1, "num_cpus": cores}
        wanted = self._workers or min(2, sum(units))
        most = max(units) if self._workers else CORES_PER_WORKER
        cores = max(size for size in range(1, most + 1) if sum(unit // size for unit in units) >= wanted)
        return self._workers or sum(unit // cores for unit in units), {"num_cpus": cores}

    def _connected(self) -> Any:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray
        import ray.data

        if not ray.is_initialized():
            local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if self._address == LOCAL else {}
            try:
                ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False, **local)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise UserError(
                    f"Cannot join Ray at {self._address}: {shorten(str(error), 300)}",
                    "Run this on a node of the cluster, or pass {ray:local}.",
                ) from error
            self._is_ours = True
            context = ray.data.DataContext.get_current()
            context.enable_progress_bars = context.print_on_execution_start = False
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        return ray


def carry_out(
    work: ChunkWork, runner: Runner, chunks: Iterable[Chunk], advance: Advance, cluster: Cluster | None
) -> Iterator[Path]:
    """Here or on the cluster. It gives each shard once that is saved, in any order."""
    for shard, content in (cluster.answer if cluster else answer_here)(work, runner, chunks, advance):
        save_shard(shard, content)
        yield shard


class _Worker:
    def __init__(self, parcel: Any, version: str, resources: dict[str, int]) -> None:
        import ray

        if version != __version__:
            raise RuntimeError(f"a worker has secondguess {__version__}, and this is {version}.")
        self._work, model, settings, lender = ray.get(parcel)
        device = settings.device if resources.get("num_gpus") else "cpu"
        self._notice = model.on_worker(device, max(resources["num_cpus"], 1))  # Its own stderr reaches nobody.
        self._runner = Runner(model, settings, lender=lender)

    def __call__(self, block: pa.Table) -> pa.Table:
        chunks = [
            Chunk(Path(one["shard"]), one["texts"], one["pairs"], 1.0, json.loads(one["options"]))
            for one in block.to_pylist()
        ]
        try:
            shards = answer_here(self._work, self._runner, chunks, lambda share: None)
            answers = [{"shard": str(shard), "content": content, "error": ""} for shard, content in shards]
        except UserError as error:  # Ray would bury the message in a traceback.
            answers = [{"shard": "", "content": b"", "error": str(error)}]
        return pa.Table.from_pylist([answer | {"notice": self._notice} for answer in answers])


def _as_block(chunk: Chunk) -> pa.Table:
    texts = pa.list_(pa.large_string())
    columns = {"texts": pa.array([chunk.texts], texts), "pairs": pa.array([chunk.pairs], texts)}
    return pa.table(columns | {"shard": [str(chunk.shard)], "options": [json.dumps(chunk.options)]})


def _require_reachable(address: str) -> None:
    """Ray itself tries for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not (parts.hostname and parts.port):
            raise ValueError
    except ValueError:
        raise OptionError(
            "ray",
            f"must be local, auto or the head node's HOST:PORT, not '{address}'. Ray Data does not work over ray://, "
            f"so run this on a node of the cluster.",
        ) from None
    try:
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except OSError as error:
        raise UserError(
            f"No Ray cluster answers at {address} ({error}).", "Start one with: {shell:ray start --head}"
        ) from error
