"""Whether a gate keeps its promise in simulation, and what scoring through one costs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import secondguess
from benchmarks.results import PRINT_PEAK, Result, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.gates.evidence import cautious_labels
from secondguess.metrics import certified_threshold

TRIALS, DEV_ROWS, TEST_ROWS, RISK, CONFIDENCE = 1000, 1000, 5000, 0.05, 0.95
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "85% accurate, logistic": lambda u: special.expit(1.4 * special.ndtri(u) - 2.3),
    "82% accurate, with confident errors": lambda u: 0.01 + 0.5 * u**2,
    "86% accurate, errors mostly last": lambda u: 0.01 + 0.5 * u**3,
    "90% accurate, errors rising evenly": lambda u: 0.2 * u,
    "94% accurate, barely ranked": lambda u: 0.025 + 0.07 * u,
    "5.1% errors at any threshold": lambda u: np.full(len(u), 0.051),
}
"""The chance of an error at each percentile of the uncertainty."""
UNTARGETED = ("94% accurate, barely ranked", "5.1% errors at any threshold")
"""Here the risk stays so near the limit that 5,000 rows cannot show it to be below."""
PEAK = f"""
import sys, secondguess
secondguess.score(*sys.argv[1:3], out=sys.argv[3], device="cpu", progress=False)
{PRINT_PEAK}
"""


def simulate(curve: Callable[[np.ndarray], np.ndarray], trials: int = TRIALS) -> tuple[float, float]:
    """The share of false promises, and the mean coverage over the best possible."""
    generator, grid = np.random.default_rng(0), (np.arange(100_000) + 0.5) / 100_000
    true_risk = np.cumsum(curve(grid)) / np.arange(1, len(grid) + 1)
    best, thresholds = grid[true_risk <= RISK].max(initial=0.0), []
    for _ in range(trials):
        dev, test = generator.random(DEV_ROWS), generator.random(TEST_ROWS)
        dev_errors, errors = (generator.random(len(u)) < curve(u) for u in (dev, test))
        thresholds.append(certified_threshold(dev, dev_errors, test, errors, risk=RISK, confidence=CONFIDENCE) or 0.0)
    return float(np.mean(np.array(thresholds) > best)), float(np.mean(thresholds) / best) if best else np.nan


def simulate_review(trials: int = TRIALS) -> tuple[float, float, float]:
    """The shares of false promises on reviewed labels as they are and as a gate takes them, and of gates certified.

    There are two classes, and a label is wrong with a chance of 2%, or of 50% where the model is wrong too: hard texts
    mislead both. A faultless reviewer corrects the rows on which the two disagree. The promise is about labels like
    the file's.
    """
    generator, curve = np.random.default_rng(0), CURVES["90% accurate, errors rising evenly"]
    grid = (np.arange(100_000) + 0.5) / 100_000
    disagreeing = 0.5 * curve(grid) + 0.02 * (1 - curve(grid))
    best = grid[np.cumsum(disagreeing) / np.arange(1, len(grid) + 1) <= RISK].max()
    thresholds = []
    for _ in range(trials):
        scores = generator.random(DEV_ROWS + TEST_ROWS)
        truth = (generator.random(len(scores)) < curve(scores)).astype(int)  # The model always says 0.
        given = truth ^ (generator.random(len(scores)) < np.where(truth, 0.5, 0.02))
        reviewed = np.where(given != 0, truth, given)
        thresholds.append(
            [_threshold(scores, errors) for errors in (reviewed, cautious_labels(reviewed, given, 0 * given))]
        )
    plain, cautious = np.array(thresholds).T
    return float(np.mean(plain > best)), float(np.mean(cautious > best)), float(np.mean(cautious > 0))


def _threshold(scores: np.ndarray, errors: np.ndarray) -> float:
    dev, test = slice(DEV_ROWS), slice(DEV_ROWS, None)
    return (
        certified_threshold(scores[dev], errors[dev], scores[test], errors[test], risk=RISK, confidence=CONFIDENCE)
        or 0.0
    )


def promises() -> Iterator[Result]:
    for name, curve in CURVES.items():
        broken, reach = simulate(curve)
        measured = f"{broken:.1%} false promises" + ("" if np.isnan(reach) else f", {reach:.0%} of the best coverage")
        targeted = name not in UNTARGETED
        met = broken <= 1 - CONFIDENCE and (reach >= 0.8 or not targeted)
        yield Result(f"Gate: {name}", measured, "5%" + ", 80%" * targeted, met)
    plain, cautious, issued = simulate_review()
    measured = f"{cautious:.1%} false promises ({plain:.0%} on the corrected labels), {issued:.0%} certified"
    yield Result("Gate: after a review of the disagreements", measured, "5%", cautious <= 1 - CONFIDENCE)


def cost(size: int | None, device: str) -> Iterator[Result]:
    """A gate on Combined with its guard, from file to file. Only the one with no sentence encoder has a target."""
    rows = demo_data().sample(frac=1, random_state=0)[:size]
    with tempfile.TemporaryDirectory() as name:
        folder, texts = Path(name), rows["text"].tolist()
        rows.drop(columns="label").to_csv(folder / "new.csv", index=False)
        yield Result("`score` over the tuned pass, by default", _scoring_time(rows, folder, None, device)[1])
        ratio, measured = _scoring_time(rows, folder, "none", device)
        yield Result("`score` over the tuned pass, with no encoder", measured, "1.15x", ratio <= 1.15)

        peaks = []
        for length in (20_000, 1_000_000):
            # Few distinct texts, so that the model's time does not hide the rest.
            pd.DataFrame({"id": range(length), "text": np.resize(texts[:4], length)}).to_csv(
                folder / "long.csv", index=False
            )
            arguments = [folder / "gate", folder / "long.csv", folder / "long.parquet"]
            peaks.append(int(subprocess.check_output([sys.executable, "-c", PEAK, *arguments])) / 2**20)
        measured = f"{peaks[1] / peaks[0]:.2f}x ({peaks[1]:.2f} GB against {peaks[0]:.2f} GB)"
        yield Result("`score`'s peak memory, 1,000,000 rows over 20,000", measured, "1.1x", peaks[1] <= 1.1 * peaks[0])


def _scoring_time(rows: pd.DataFrame, folder: Path, encoder: str | None, device: str) -> tuple[float, str]:
    options = {"mc_passes": 0, "encoder": encoder, "device": device, "workspace": folder, "progress": False}
    run = secondguess.analyze(DEMO_MODEL, rows, **options)
    secondguess.gate(run, risk=0.1, estimator="combined", prespecified=True, out=folder / "gate")
    gate, texts = secondguess.load(folder / "gate", device=device), rows["text"].tolist()
    gate.predict(texts[::100])
    bare, _ = timed(lambda: gate.runner.model.encode(texts).predict())
    ours, _ = timed(lambda: secondguess.score(gate, folder / "new.csv", out=folder / "out.csv", progress=False))
    return ours / bare, f"{ours / bare:.2f}x ({ours:.3g} s against {bare:.3g} s, {len(texts):,} rows)"
