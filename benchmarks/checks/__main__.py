"""Print the figures on `check` in docs/figures.md. A repeat finds the trained models in the working folder."""

import argparse
import sys
from itertools import chain
from pathlib import Path

from benchmarks.checks import retrained, simulated
from benchmarks.results import print_results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds banking77")
    parser.add_argument("work", type=Path, help="where the models and their runs go")
    parser.add_argument("--files", type=int, default=40, help="how many data sets are simulated")
    parser.add_argument("--only", choices=["simulated", "retrained"])
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    steps = {"simulated": simulated.measure(options.files), "retrained": retrained.measure(options.data, options.work)}
    sys.exit(not print_results(steps[options.only] if options.only else chain(*steps.values())))


if __name__ == "__main__":
    main()
