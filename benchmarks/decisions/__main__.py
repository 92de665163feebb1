"""Train and measure every model, then print the tables behind docs/figures.md. A repeat resumes."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import secondguess
from benchmarks.decisions import estimators, labels, stored, traffic
from benchmarks.decisions.models import prepare
from benchmarks.decisions.tasks import RECIPES, TASKS
from benchmarks.problems.encoding import remembering
from benchmarks.results import Result, print_table
from secondguess.data.demo_data import DEMO_MODEL

STEPS = ["estimators", "traffic", "labels"]


def report(data: Path, work: Path, steps: list[str], mc_passes: int) -> Iterator[pd.DataFrame | Result]:
    names = ["demo", *(RECIPES if "traffic" in steps else TASKS)]
    runs = {name: prepare(data, work, name, mc_passes=mc_passes) for name in names}
    tasks = {name: run for name, run in runs.items() if name == "demo" or name in TASKS}
    if "estimators" in steps:
        yield from estimators.compare(tasks, data)
    if "traffic" in steps:
        yield from traffic.measure(runs, data, work)
    if "labels" in steps:
        file = data / "imdb_label_errors" / "test.csv"
        imdb = secondguess.analyze(DEMO_MODEL, file, name="imdb", mc_passes=0, encoder="none", workspace=work)
        arrays = {name: stored.from_run(run) for name, run in tasks.items()}
        yield from labels.compare(stored.from_run(imdb), imdb.other_columns["review"].to_numpy(), arrays)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decisions", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds a folder for each task")
    parser.add_argument("work", type=Path, help="where the models and their outputs go")
    parser.add_argument("--mc-passes", type=int, default=0, help="above 0, MC dropout is compared too")
    parser.add_argument("--only", choices=STEPS)
    options, all_met = parser.parse_args(), True
    options.work.mkdir(parents=True, exist_ok=True)
    with remembering(options.work / "embeddings.pickle"):
        for found in report(options.data, options.work, [options.only] if options.only else STEPS, options.mc_passes):
            if isinstance(found, Result):
                print(
                    f"{found.name}: {found.measured}; target {found.target}{'' if found.met else ' (missed)'}",
                    flush=True,
                )
                all_met &= found.met
            else:
                print_table(found.reset_index().columns, found.reset_index().to_numpy())
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
