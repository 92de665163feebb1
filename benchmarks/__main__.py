"""Print a Markdown table of the benchmarks, and exit 1 if a target is missed. Run it on an idle machine."""

import argparse
import sys

import torch

from benchmarks import coding, demo, gate, intervals, passes, raters, refusals, saliency, triplet

NAMES = ("passes", "triplet", "coding", "saliency", "raters", "intervals", "promises", "score", "refusals", "demo")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", choices=NAMES)
parser.add_argument("--rows", type=int, help="time the passes on only the first rows")
parser.add_argument("--device", default="auto")
options = parser.parse_args()

benchmarks = {
    "passes": passes.measure(options.rows, options.device),
    "triplet": triplet.measure(options.rows, options.device),
    "coding": coding.measure(options.device),
    "saliency": saliency.measure(options.device),
    "raters": raters.measure(options.device),
    "intervals": intervals.measure(),
    "promises": gate.promises(),
    "score": gate.cost(options.device),
    "refusals": refusals.measure(),
    "demo": demo.measure(options.device),
}
print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
print("| Figure | Measured | Target |\n| --- | --- | --- |")
all_met = True
for name in [options.only] if options.only else benchmarks:
    for result in benchmarks[name]:
        print(f"| {result.name} | {result.measured} | {result.target}{'' if result.met else ' (missed)'} |", flush=True)
        all_met &= result.met
sys.exit(not all_met)
