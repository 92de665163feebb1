"""Print a Markdown table of the figures, and exit 1 if a target is missed. A repeat finds its models in WORK."""

import argparse
import sys
from importlib import import_module
from itertools import chain
from pathlib import Path

from benchmarks.results import print_results

PARTS = ("faithfulness", "cost", "variant", "ablations", "long_documents")

parser = argparse.ArgumentParser(prog="python -m benchmarks.maps", description=__doc__)
parser.add_argument("data", type=Path, help="a folder with a folder of CSV files for each task")
parser.add_argument("work", type=Path, help="where the models are kept")
parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
options = parser.parse_args()

parts = (import_module(f"benchmarks.maps.{name}").measure(options.data, options.work) for name in options.only)
sys.exit(not print_results(chain.from_iterable(parts)))
