"""MiniLMs on 20 banking intents: some differ only in their seed, and others have lost most of one class's examples."""

from collections.abc import Iterator
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd

import secondguess
from benchmarks.decisions.tasks import read_file
from benchmarks.results import Result
from secondguess.data.demo_data import DEMO_BASE

CLASSES, SEEDS, FAULTY, KEPT_ROWS = 20, 5, 3, 8


def measure(data: Path, work: Path) -> Iterator[Result]:
    rows = pd.concat([read_file(data / "banking77", name) for name in ("train", "test")], ignore_index=True)
    intents = rows["label"].value_counts().sort_index().nlargest(CLASSES).index
    rows = rows.loc[rows["label"].isin(intents), ["text", "label"]].sample(frac=1, random_state=0)
    training, analysed = rows[::2], rows[1::2]
    sound = [_run(training, analysed, work, seed) for seed in range(SEEDS)]
    is_kept = training.groupby("label").cumcount() < KEPT_ROWS
    faulty = {
        intent: _run(training[is_kept | (training["label"] != intent)], analysed, work, SEEDS + turn)
        for turn, intent in enumerate(intents[:FAULTY])
    }

    checks = [secondguess.check(new, against=old) for new, old in permutations(sound, 2)]
    lines, failed = pd.concat([one.to_frame() for one in checks]), sum(not one.passed for one in checks)
    gaps = (
        lines["change"]
        .abs()
        .groupby(lines["kind"])
        .agg(["mean", "max"])
        .loc[["overall", "class", "calibration", "automation"]]
    )
    yield Result(
        "Rows, and accuracy",
        f"{len(analysed):,}; {np.mean([1 - run.rows['wrong'].mean() for run in sound]):.1%}",
        "",
        True,
    )
    shared = np.mean([new.rows["wrong"][old.rows["wrong"]].mean() for new, old in permutations(sound, 2)])
    yield Result("Errors that two seeds have in common", f"{shared:.0%}", "", True)
    for kind, (mean, most) in gaps.iterrows():
        yield Result(
            f"Points between two seeds, {kind}", f"{100 * mean:.1f} on average, at most {100 * most:.1f}", "", True
        )
    kinds = lines.query("verdict == 'worse'")["kind"].value_counts().to_dict()
    yield Result("Checks of one seed against another that fail", f"{failed} of {len(checks)}, on {kinds}", "", True)

    caught, losses, fixed = [], [], []
    for (intent, bad), good in product(faulty.items(), sound):
        (line,) = (
            one for one in secondguess.check(bad, against=good).lines if (one.kind, one.name) == ("class", intent)
        )
        caught.append(line.verdict == "worse")
        losses.append(-100 * line.change)
        problems = (one for one in secondguess.check(good, against=bad).improvements if one.kind == "problem")
        fixed.append(any(intent in one.name and not one.remains for one in problems))
    measured = f"{sum(caught)} of {len(caught)}, for losses of {min(losses):.0f} to {max(losses):.0f} points"
    yield Result("The starved class is named", measured, "90%", np.mean(caught) >= 0.9)
    yield Result("The other way round, its problem is called fixed", f"{sum(fixed)} of {len(fixed)}", "", True)


def _run(training: pd.DataFrame, analysed: pd.DataFrame, work: Path, seed: int) -> secondguess.Run:
    if not ((model := work / f"intents-{seed}") / "model.safetensors").exists():
        options = {"method": "plain", "epochs": 4, "learning_rate": 3e-4, "seed": seed, "progress": False}
        secondguess.train(DEMO_BASE, training, out=model, **options)
    return secondguess.analyze(
        model, analysed, reference=training, name=model.name, mc_passes=0, workspace=work, progress=False
    )
