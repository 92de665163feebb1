"""Train, analyse and tabulate the SUE paper's protocol. A repeat resumes."""

import argparse
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import pandas as pd

from benchmarks.sue import tables
from benchmarks.sue.cells import Cell, measure
from benchmarks.sue.tasks import HARD_MODEL, HARD_TASK, TASKS
from secondguess.data.demo import DEMO_BASE
from secondguess.model.hardware import ESTIMATORS_VARIABLE


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sue", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each task")
    parser.add_argument("work", type=Path, help="where the models, the runs and results.csv go")
    parser.add_argument("--base", help=f"default: {DEMO_BASE}; for {HARD_TASK}, which is not trained, {HARD_MODEL}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tasks", nargs="+", choices=[*TASKS, HARD_TASK], default=list(TASKS))
    parser.add_argument("--atoms", type=int, nargs="+", help="default: the paper's grid")
    parser.add_argument("--shares", type=float, nargs="+", help="default: the paper's grid")
    parser.add_argument("--mc-passes", type=int, nargs="+", help="default: the paper's for each task")
    parser.add_argument("--jobs", type=int, default=1, help="models at once; a GPU has room for several")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    if options.jobs > 1:
        threads = str(max((os.cpu_count() or 1) // options.jobs, 1))
        for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"):
            os.environ.setdefault(name, threads)
        os.environ.setdefault(ESTIMATORS_VARIABLE, "cpu")

    grid = {name: getattr(options, name) for name in ("atoms", "shares", "mc_passes") if getattr(options, name)}
    cells = [
        Cell(options.base or (HARD_MODEL if task == HARD_TASK else DEMO_BASE), task, seed)
        for task in options.tasks
        for seed in options.seeds
    ]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {pool.submit(measure, cell, options.data, options.work, grid): cell for cell in cells}
        for job in as_completed(jobs):
            print(f"{jobs[job].name}: {job.exception() or 'done'}", file=sys.stderr, flush=True)
    if files := sorted((options.work / "results").glob("*.json")):
        results = pd.DataFrame(line for file in files for line in json.loads(file.read_bytes())["lines"])
        results.to_csv(options.work / "results.csv", index=False)
        print(tables.markdown(results))
    sys.exit(any(job.exception() for job in jobs))


if __name__ == "__main__":
    main()
