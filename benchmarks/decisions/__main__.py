"""Train and measure every model, then print the tables behind docs/figures.md. A repeat resumes."""

import argparse
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import secondguess
from benchmarks.decisions import estimators, labels, stored
from benchmarks.decisions.models import prepare
from benchmarks.decisions.tasks import RECIPES, TASKS
from benchmarks.results import Result, print_table
from secondguess.data.demo_data import DEMO_BASE, DEMO_MODEL

STEPS = ("models", "estimators", "labels")


def analyse(data: Path, work: Path, base: str, jobs: int) -> None:
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(prepare, data, work, base), RECIPES))
    secondguess.demo(serve=False, train=False, attack_rows=0, explain=0, workspace=work)
    secondguess.analyze(DEMO_MODEL, data / "imdb_label_errors" / "test.csv", name="imdb", mc_passes=0, workspace=work)


def report(work: Path, steps: list[str]) -> Iterator[pd.DataFrame | Result]:
    tasks = {"demo": stored.from_run(secondguess.show("demo", workspace=work))}
    tasks |= {name: stored.from_file(work / f"{name}.npz") for name in TASKS}
    if "estimators" in steps:
        yield from estimators.compare(tasks)
        yield estimators.out_of_scope(*(stored.from_file(work / "clinc150.npz", part) for part in ("", "unknown_")))
    if "labels" in steps:
        imdb = secondguess.show("imdb", workspace=work)
        yield from labels.compare(stored.from_run(imdb), imdb.other_columns["review"].to_numpy(), tasks)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decisions", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each task")
    parser.add_argument("work", type=Path, help="where the models and their outputs go")
    parser.add_argument("--base", default=DEMO_BASE)
    parser.add_argument("--jobs", type=int, default=1, help="models at once; a GPU has room for all")
    parser.add_argument("--only", choices=STEPS)
    options = parser.parse_args()
    steps, all_met = [options.only] if options.only else list(STEPS), True
    if "models" in steps:
        options.work.mkdir(parents=True, exist_ok=True)
        analyse(options.data, options.work, options.base, options.jobs)
    for found in report(options.work, steps):
        if isinstance(found, Result):
            print(
                f"{found.name}: {found.measured}; target {found.target}{'' if found.met else ' (missed)'}", flush=True
            )
            all_met &= found.met
        else:
            print_table(found.reset_index().columns, found.reset_index().to_numpy())
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
