"""Scoring on a local Ray cluster of two workers, against one process on the same cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import secondguess
from benchmarks.results import Result, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.gates.gate import PIECE_ROWS


def measure() -> Iterator[Result]:
    rows = demo_data().sample(frac=1, random_state=0)
    texts = pd.concat([rows["text"], rows["text"] + " Again."]).to_frame()[: 2 * PIECE_ROWS]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = secondguess.analyze(DEMO_MODEL, rows[:1500], mc_passes=0, workspace=folder, progress=False)
        gate = secondguess.gate(run, risk=0.15, estimator="combined", prespecified=True, out=folder / "gate").out
        score = partial(secondguess.score, gate, texts, device="cpu", progress=False)
        here, _ = timed(lambda: score(out=folder / "here"))
        on_ray, _ = timed(lambda: score(out=folder / "ray", ray="local", ray_workers=2))
        ours, theirs = pd.read_parquet(folder / "here"), pd.read_parquet(folder / "ray")
    measured = f"{on_ray / here:.2f}x ({on_ray:.0f} s against {here:.0f} s; {len(texts) / on_ray:.0f} texts a second)"
    yield Result(f"`score` of {len(texts):,} texts, Ray with its start over one process", measured)
    differing, gap = (
        (ours["decision"] != theirs["decision"]).sum(),
        (ours["confidence"] - theirs["confidence"]).abs().max(),
    )
    yield Result("Decisions that differ; largest gap in confidence", f"{differing}; {gap:.0e}", "0", differing == 0)
