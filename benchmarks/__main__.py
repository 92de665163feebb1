"""Print a Markdown table of the benchmarks, and exit 1 if a target is missed. Run it on an idle machine.

To imitate a processor without bf16 or VNNI, set ATEN_CPU_CAPABILITY=avx2, ONEDNN_MAX_CPU_ISA=AVX2 and
NUMBA_CPU_NAME=znver3.
"""

import argparse
import sys
from itertools import chain
from pathlib import Path

import torch

from benchmarks import (
    browsing,
    cluster,
    coding,
    demo,
    engines,
    gate,
    growth,
    intervals,
    large,
    passes,
    raters,
    refusals,
    saliency,
    triplet,
    whole,
)
from benchmarks.results import print_results

BENCHMARKS = {
    "passes": lambda: passes.measure(options.rows, options.device),
    "engines": engines.measure,
    "whole": lambda: whole.measure(options.rows),
    "command": whole.from_the_command_line,
    "triplet": lambda: triplet.measure(options.rows, options.device),
    "coding": lambda: coding.measure(options.device),
    "large": large.measure,
    "growth": growth.measure,
    "tenfold": growth.tenfold,
    "browsing": lambda: browsing.measure(options.workspace),
    "cluster": cluster.measure,
    "saliency": lambda: saliency.measure(options.device),
    "try_it": lambda: saliency.try_it(options.device),
    "raters": lambda: raters.measure(options.device),
    "intervals": intervals.measure,
    "promises": gate.promises,
    "score": lambda: gate.cost(options.rows, options.device),
    "refusals": refusals.measure,
    "demo": lambda: demo.measure(options.device),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", choices=BENCHMARKS, nargs="+", default=list(BENCHMARKS))
parser.add_argument("--rows", type=int, help="time the passes on only so many rows")
parser.add_argument("--device", default="auto")
parser.add_argument("--workspace", type=Path, help="where `browsing` keeps its run, so that a repeat is quick")
options = parser.parse_args()

print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
sys.exit(not print_results(chain.from_iterable(BENCHMARKS[name]() for name in options.only)))
