"""How an import grows with the embeddings' width and with the classes, and what a second analysis costs the first."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.large import IMPORT
from benchmarks.results import Result, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data

WIDE_ROWS, WIDTHS = 600, (256, 2048, 16_384)
CLASS_ROWS, CLASSES = 50_000, 1500
SENTENCES = 300
USUAL = {"rows": 5000, "width": 768, "classes": 15, "sentences": 1}


def measure() -> Iterator[Result]:
    _imported(WIDE_ROWS, WIDTHS[0], 3)  # This compiles the kernels.
    narrow, wide, widest = (_imported(WIDE_ROWS, width, 3)[0] for width in WIDTHS)
    yield Result(f"Import at width {WIDTHS[1]:,}", f"{wide / narrow:.1f}x width {WIDTHS[0]}", "3x", wide <= 3 * narrow)
    yield Result(f"Import at width {WIDTHS[2]:,}", f"{widest / narrow:.1f}x ({widest:.0f} s)")
    (_, least), (seconds, peak) = _imported(WIDE_ROWS, 32, 3), _imported(CLASS_ROWS, 32, CLASSES)
    times = (peak - least) / (CLASS_ROWS * CLASSES * 4)
    told = f"{times:.1f}x the fp32 logits ({peak / 1e9:.2f} GB in all, {seconds:.0f} s)"
    yield Result(f"Memory for {CLASS_ROWS:,} rows of {CLASSES:,} classes", told, "3x", times <= 3)
    alone, together = (timed(partial(_analyses, number))[0] for number in (1, 2))
    told = f"{together / alone:.2f}x ({together:.0f} s against {alone:.0f} s)"
    yield Result("Two analyses at once, against one", told, "2.3x", together <= 2.3 * alone)


def tenfold() -> Iterator[Result]:
    """Imports of made-up outputs, with the demo's sentences as their texts."""
    _imported(WIDE_ROWS, WIDTHS[0], 3)
    seconds, peak = _imported(**USUAL)
    yield Result(
        f"The usual import: {', '.join(f'{name} {size:,}' for name, size in USUAL.items())}",
        f"{seconds:.0f} s, {peak / 1e9:.2f} GB",
    )
    for name, size in USUAL.items():
        longer, higher = _imported(**USUAL | {name: 10 * size})
        yield Result(f"Ten times the {name}", f"{longer / seconds:.1f}x the time, {higher / peak:.1f}x the memory")


def _imported(rows: int, width: int, classes: int, sentences: int = 0) -> tuple[float, int]:
    """The seconds and the peak bytes, on made-up outputs."""
    generator = np.random.default_rng(0)
    labels, logits = generator.integers(classes, size=rows), generator.standard_normal((rows, classes), dtype="f")
    logits[np.arange(rows), labels] += 1.5 + 0.4 * np.log(classes)
    embeddings = generator.standard_normal((rows, width), dtype="f")
    embeddings += 0.3 * generator.standard_normal((classes, width), dtype="f")[labels]
    arrays = {"logits": logits, "labels": labels, "embeddings": embeddings}
    if sentences:
        drawn = generator.choice(demo_data()["text"].to_numpy(), (rows, sentences))
        arrays["text"] = np.array([f"{' '.join(own)} ({row})" for row, own in enumerate(drawn)])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "outputs.npz", **arrays)
        return timed(lambda: 1024 * int(subprocess.check_output([sys.executable, "-c", IMPORT, folder])))


def _analyses(number: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        demo_data()[["text", "label"]].head(SENTENCES).to_csv(file := Path(folder) / "rows.csv", index=False)
        options = ["--mc-passes=2", "--encoder=none", f"--workspace={folder}"]
        command = [sys.executable, "-m", "secondguess", "analyze", DEMO_MODEL, str(file), *options]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        running = [subprocess.Popen([*command, f"--name=run-{run}"], **quiet) for run in range(number)]
        if any([process.wait() for process in running]):  # noqa: C419 - each must be waited for
            raise RuntimeError("An analysis failed.")
