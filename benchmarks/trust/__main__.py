"""Train and measure every model, then print the tables behind docs/figures.md. A repeat resumes."""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.trust import cells, synonyms
from benchmarks.trust.sizes import SIZES, measure_size
from benchmarks.trust.tasks import SEEDS, TASKS, load_task
from secondguess.data.demo_data import DEMO_BASE
from secondguess.shift.synonyms.similarity import SIMILARITY_MODEL

STEPS = ("synonyms", "models", "report")


def train_models(setup: cells.Setup, jobs: int) -> None:
    every = [cells.Cell(task, model, seed) for model in cells.MODELS for task in TASKS for seed in SEEDS]
    # The slowest tasks start first.
    attacked = sorted((c for c in every if c.model in cells.ATTACKED), key=lambda c: -list(TASKS).index(c.task))
    ablations = [cell for cell in every if cell.task in cells.ABLATIONS.get(cell.model, ())]
    started = time.perf_counter()
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        running = {pool.submit(cells.complete, setup, cell): cell for cell in attacked + ablations}
        running |= {pool.submit(measure_size, setup, size): size for size in SIZES}
        for job in as_completed(running):
            print(f"{time.perf_counter() - started:.0f} s", *running[job], job.exception() or "", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trust", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each task")
    parser.add_argument("work", type=Path, help="where the models and the results go")
    parser.add_argument("--base", default=DEMO_BASE)
    parser.add_argument("--similarity", default=SIMILARITY_MODEL)
    parser.add_argument("--jobs", type=int, default=1, help="models at once; a GPU has room for a dozen")
    parser.add_argument("--only", choices=STEPS)
    options = parser.parse_args()
    steps = [options.only] if options.only else STEPS
    setup = cells.Setup(options.data, options.work, options.base, options.similarity)
    (setup.work / "results").mkdir(parents=True, exist_ok=True)

    for name in TASKS if "synonyms" in steps else ():
        if not (path := setup.work / f"{name}.synonyms.json").exists():
            synonyms.write_synonyms(name, load_task(setup.data, name), setup.base, path)
    if "models" in steps:
        train_models(setup, options.jobs)
    if "report" in steps:
        from benchmarks.trust.report import print_report

        sys.exit(not print_report(setup))


if __name__ == "__main__":
    main()
