"""How soon, and in how much memory, input past a limit is refused, beside inspecting a small file."""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from benchmarks.results import PRINT_PEAK, Result, timed
from secondguess import limits

INSPECT = f"""
import sys, secondguess
try:
    secondguess.inspect(sys.argv[1])
except secondguess.UserError as error:
    assert "which is the limit" in str(error), error
{PRINT_PEAK}
"""
MOST_SECONDS, MOST_MEMORY = 10, 2
ROWS = limits.MAX_ROWS + 1
FILES: dict[str, Callable[[Path], object]] = {
    "A CSV file of one row too many": lambda path: path.write_bytes(b"text,label\n" + b"a short text,yes\n" * ROWS),
    "The same as JSON Lines": lambda path: path.write_bytes(b'{"text": "a short text", "label": 1}\n' * ROWS),
    "gzip that unpacks to 10 GB": lambda path: path.write_bytes(gzip.compress(b"a,b\n" * 2_500_000) * 1000),
    "Parquet that unpacks to 9 GB": lambda path: pd.DataFrame(
        {"text": pd.Categorical.from_codes([0] * 10_000, ["x" * 900_000])}
    ).to_parquet(path),
    "One line of 1 GB": lambda path: path.write_bytes(gzip.compress(b"x" * 10_000_000) * 100),
}


def measure() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "data").write_text("text,label\na,b\n")

        def inspect() -> tuple[float, int]:
            return timed(lambda: int(subprocess.check_output([sys.executable, "-c", INSPECT, path])))

        seconds, memory = inspect()
        for name, write in FILES.items():
            write(path)
            ours, peak = inspect()
            measured = f"{ours:.1f} s ({ours / seconds:.1f}x), {peak / 1024:.0f} MB ({peak / memory:.1f}x)"
            met = ours <= MOST_SECONDS and peak <= MOST_MEMORY * memory
            yield Result(name, measured, f"{MOST_SECONDS} s, {MOST_MEMORY}x", met)
