"""Train, analyse and tabulate the SUE paper's protocol. A repeat resumes."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.sue import ledger, tables
from benchmarks.sue.cells import Cell, Protocol, measure
from benchmarks.sue.tasks import HARD_MODEL, HARD_TASK, TASKS
from secondguess.data.demo_data import DEMO_BASE
from secondguess.models.huggingface.hardware import ESTIMATORS_VARIABLE

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")


def main(arguments: list[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    results = options.results or options.work / "results.csv"
    options.work.mkdir(parents=True, exist_ok=True)
    if options.jobs > 1:
        for name in THREAD_VARIABLES:
            os.environ.setdefault(name, str(max((os.cpu_count() or 1) // options.jobs, 1)))
        os.environ.setdefault(ESTIMATORS_VARIABLE, "cpu")

    protocol = Protocol(*(getattr(options, name) for name in Protocol._fields))
    # Seed by seed, so that a run that is cut short has every task.
    cells = [
        Cell(options.base or (HARD_MODEL if task == HARD_TASK else DEMO_BASE), task, seed)
        for seed in options.seeds
        for task in options.tasks
    ]
    missing = [cell for cell in cells if not ledger.has(results, cell, protocol)]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {pool.submit(measure, cell, protocol, options.data, options.work): cell for cell in missing}
        for job in as_completed(jobs):
            if not job.exception():
                ledger.enter(results, jobs[job], job.result())
            print(f"{jobs[job].name}: {job.exception() or 'done'}", file=sys.stderr, flush=True)
    if results.exists():
        print(tables.markdown(ledger.read(results)))
    if any(job.exception() for job in jobs):
        sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sue", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each task")
    parser.add_argument("work", type=Path, help="where the models and the runs go")
    parser.add_argument("--results", type=Path, help="the table to add to; default: results.csv in WORK")
    parser.add_argument("--base", help=f"default: {DEMO_BASE}; for {HARD_TASK}, which is not trained, {HARD_MODEL}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tasks", nargs="+", choices=[*TASKS, HARD_TASK], default=list(TASKS))
    parser.add_argument("--epochs", type=int, help="default: as `secondguess train` chooses")
    parser.add_argument("--test-rows", type=int, help="test on a sample of at most so many; default: all")
    parser.add_argument("--atoms", type=int, nargs="+", help="default: the paper's grid")
    parser.add_argument("--shares", type=float, nargs="+", help="default: the paper's grid")
    parser.add_argument("--mc-passes", type=int, nargs="+", help="0 for none; default: the paper's for each task")
    parser.add_argument("--jobs", type=int, default=1, help="models at once: one for each core, or several on a GPU")
    return parser


if __name__ == "__main__":
    main()
