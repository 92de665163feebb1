"""Print a Markdown table of how well planted faults are found, and exit 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.problems import causes, cost, topics
from benchmarks.problems.encoding import remembering
from benchmarks.results import Result, print_results
from secondguess.estimators import ESTIMATORS

PARTS = {"topics": topics.measure, "causes": causes.measure}

parser = argparse.ArgumentParser(prog="python -m benchmarks.problems", description=__doc__)
parser.add_argument("data", type=Path, help="a folder with NAME/SPLIT.csv for each data set")
parser.add_argument("--only", choices=[*PARTS, "cost"], nargs="+", default=[*PARTS, "cost"])
parser.add_argument("--first-seed", type=int, default=1000, help="the methods were developed on seeds below 100")
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--without-cleanlab", action="store_true")
parser.add_argument("--work", type=Path, help="keeps the embeddings, so that a repeat is quick")
options = parser.parse_args()


def results(work: Path) -> Iterator[Result]:
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    # The other estimators have no part in it, and would take most of the time.
    with remembering(work / "embeddings.pickle"), patch.dict(ESTIMATORS, {"sr": ESTIMATORS["sr"]}, clear=True):
        for name in filter(PARTS.__contains__, options.only):
            yield from PARTS[name](options.data, seeds, work, peers=not options.without_cleanlab)
    if "cost" in options.only:
        yield from cost.measure(Path(tempfile.mkdtemp(dir=work)))


with tempfile.TemporaryDirectory() as folder:
    sys.exit(not print_results(results(options.work or Path(folder))))
