"""Time and memory on 100,000 and on 1,000,000 rows of width 768. It needs 10 GB of free disk."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.results import PRINT_PEAK, Result, timed
from secondguess.data.demo_data import demo_data

SIZES, WIDTH, TOPICS = (100_000, 1_000_000), 768, 40
MOST_BYTES, MOST_GROWTH = 4e9, 1.2

IMPORT = f"""
import sys, secondguess
secondguess.import_(sys.argv[1] + "/outputs.npz", name="large", workspace=sys.argv[1], progress=False)
{PRINT_PEAK}
"""
PASS = f"""
import sys, pathlib, pandas, transformers
from benchmarks.gpu import stand_in
from secondguess.inference import passes, runner
from secondguess.models.resolve import find_predictor
from secondguess.options import Settings
from secondguess.store.stages import StageSpec, StageStore
model, tokenizer = stand_in(num_hidden_layers=1, intermediate_size=64)
settings = Settings(device="cpu")
work = runner.Runner(find_predictor(model, settings, None, tokenizer=tokenizer), settings)
texts = [f"w{{row // 1000}} w{{row % 1000}}" for row in range(int(sys.argv[2]))]
rows, store = pandas.DataFrame({{"text": texts, "text_pair": ""}}), StageStore(pathlib.Path(sys.argv[1]))
passes.Passes(work, rows, store).first(StageSpec("outputs", 1, {{}}), "made up", attention=True)
{PRINT_PEAK}
"""
"""A model of one thin layer, so that its arithmetic does not hide the rest."""


def write_outputs(path: Path, rows: int) -> None:
    """Made-up outputs, in which errors go with some topics. The texts are the demo's, numbered."""
    generator = np.random.default_rng(0)
    topics, labels = generator.integers(TOPICS, size=rows), generator.integers(2, size=rows)
    margins = (2 * labels - 1) * (0.5 + 3 * topics / TOPICS) + 2 * generator.normal(size=rows)
    directions, embeddings = generator.normal(size=(TOPICS + 1, WIDTH)).astype("f"), np.empty((rows, WIDTH), "f")
    for part in np.array_split(np.arange(rows), rows // 10_000 + 1):
        mixture = 0.15 * generator.exponential(size=(len(part), TOPICS + 1)).astype("f")
        mixture[np.arange(len(part)), topics[part]], mixture[:, -1] = 1.0, np.tanh(margins[part])
        embeddings[part] = mixture @ directions + 0.3 * generator.standard_normal((len(part), WIDTH), dtype="f")
    sentences = demo_data()["text"].str[:110].tolist()
    texts = np.array([f"{sentences[row % len(sentences)]} ({row})" for row in range(rows)])
    shops = np.array(["north", "south", "east"])[generator.integers(3, size=rows)]
    classes = ["NEGATIVE", "POSITIVE"]
    np.savez(path, logits=margins, labels=labels, embeddings=embeddings, text=texts, shop=shops, classes=classes)


def measure() -> Iterator[Result]:
    for name, script in (("`import`", IMPORT), ("The first pass", PASS)):
        figures = []
        for rows in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                if script is IMPORT:
                    write_outputs(Path(folder) / "outputs.npz", rows)
                command = [sys.executable, "-c", script, folder, str(rows)]
                figures.append(timed(lambda command=command: 1024 * int(subprocess.check_output(command))))
        (seconds, peak), (more_seconds, higher_peak) = figures
        most = MOST_GROWTH * SIZES[1] / SIZES[0]
        measured = f"{more_seconds / seconds:.1f}x ({more_seconds:.0f} s against {seconds:.0f} s)"
        yield Result(
            f"{name}: time of ten times the rows", measured, f"at most {most:g}x", more_seconds <= most * seconds
        )
        measured = f"{higher_peak / peak:.1f}x ({higher_peak / 1e9:.2f} GB against {peak / 1e9:.2f} GB)"
        yield Result(f"{name}: peak memory", measured, "under 4 GB", higher_peak < MOST_BYTES)
