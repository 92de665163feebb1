"""The tables behind docs/figures.md."""

import json
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from benchmarks.results import Result, print_table
from benchmarks.trust.cells import ABLATIONS, ATTACKED, Cell, Setup
from benchmarks.trust.sizes import SIZES
from benchmarks.trust.stored import VARIANTS, Stored
from benchmarks.trust.synonyms import sample
from benchmarks.trust.tasks import SEEDS, TASKS
from secondguess.shift.synonyms.contradiction import contradicted

NAMES = {
    "plain": "Plain",
    "tatu": "TATU",
    "printed": "TATU as printed",
    "no_gamma": "TATU, `--gamma 0`",
    "sparse": "TATU, `--lambda2 0`",
}
CHECKED_ROWS = 100


def print_report(setup: Setup) -> bool:
    """Whether every target is met."""
    stored = Stored(setup.data, setup.work)
    targets = list(_targets(stored))
    lines = [(r.name, r.measured, r.target + " (missed)" * (not r.met)) for r in targets]
    print_table(["Figure", "Measured", "Target"], lines)
    for table in (_scores, _calibration, _calibration_by_task, _attacked, _attacks, _faithfulness, _ablations, _sizes):
        table(stored)
    return all(result.met for result in targets if not result.target.startswith("aim"))


def _mean(figure: Callable[[str, int], float], tasks: Iterable[str] = TASKS) -> float:
    return float(np.mean([figure(task, seed) for task in tasks for seed in SEEDS]))


def _figure(stored: Stored, line: str, name: str, side: str = "clean", tasks: Iterable[str] = TASKS) -> float:
    model, variant = VARIANTS[line]
    return _mean(lambda task, seed: stored.figures(Cell(task, model, seed), variant, side)[name], tasks)


def _gain(stored: Stored, model: str, method: str) -> Callable[[str, int], np.ndarray]:
    """Each row's comprehensiveness less the random control's."""

    def rows(task: str, seed: int) -> np.ndarray:
        arrays = stored.arrays(Cell(task, model, seed))
        return arrays[method] - arrays["random"]

    return rows


def _maps(stored: Stored, model: str, tasks: Iterable[str]) -> tuple[float, float, float]:
    """The entropy, and the faithfulness of attention and of occlusion."""
    entropy = _mean(lambda task, seed: np.nanmean(stored.arrays(Cell(task, model, seed))["entropy"]), tasks)
    gains = (_gain(stored, model, method) for method in ("attention", "occlusion"))
    return entropy, *(_mean(lambda *cell, gain=gain: gain(*cell).mean(), tasks) for gain in gains)


def _targets(stored: Stored) -> Iterator[Result]:
    gap = 100 * (_figure(stored, "TATU", "score") - _figure(stored, "Plain", "score"))
    yield Result("TATU's task score less plain's, in points", f"{gap:+.1f}", "-1.2 or more", gap >= -1.2)
    gap = _figure(stored, "TATU", "ece") - _figure(stored, "TATU", "ece_floor")
    yield Result("TATU's ECE less the noise floor", f"{gap:.3f}", "at most 0.02", gap <= 0.02)

    def nll_gap(task: str, seed: int) -> np.ndarray:
        return stored.row_nll(Cell(task, "tatu", seed), "triplet") - stored.row_nll(Cell(task, "plain", seed), "scaled")

    found = stored.interval(nll_gap)
    yield Result("TATU's NLL less plain + temperature's", _with_interval(*found), "at most 0.02", found[0] <= 0.02)
    entropy, attention, occlusion = _maps(stored, "tatu", TASKS)
    yield Result("The entropy of TATU's map", f"{entropy:.2f}", "at most 0.5", entropy <= 0.5)
    ours, theirs = (_gain(stored, model, "attention") for model in ("tatu", "plain"))
    found = stored.interval(lambda *cell: ours(*cell) - theirs(*cell), sampled=True)
    yield Result("Its faithfulness less plain attention's", _with_interval(*found), "0 or more", found[0] >= 0)
    share = attention / occlusion
    yield Result("Its faithfulness as a share of occlusion's", f"{share:.0%}", "aim: 90%", share >= 0.9)


def _with_interval(value: float, low: float, high: float) -> str:
    return f"{value:+.3f} ({low:+.3f} to {high:+.3f})"


def _scores(stored: Stored) -> None:
    majority = [100 * stored.majority(task) for task in TASKS]
    lines = [["Majority class", *(f"{score:.1f}" for score in (*majority, np.mean(majority)))]]
    for line, (model, variant) in VARIANTS.items():
        scores = [[100 * stored.figures(Cell(task, model, seed), variant)["score"] for seed in SEEDS] for task in TASKS]
        lines.append([line, *(f"{np.mean(s):.1f} ± {np.std(s, ddof=1):.1f}" for s in scores), f"{np.mean(scores):.1f}"])
    print_table(["Model", *TASKS, "Mean"], lines)


def _calibration(stored: Stored) -> None:
    names = {"ece": "ECE", "ece_floor": "Noise floor", "brier": "Brier", "class_brier": "Brier by class", "nll": "NLL"}
    lines = [[line, *(f"{_figure(stored, line, name):.3f}" for name in names)] for line in VARIANTS]
    print_table(["Model", *names.values()], lines)


def _calibration_by_task(stored: Stored) -> None:
    def cell(line: str, task: str) -> str:
        return "{:.3f} ({:.3f}); {:.3f}".format(
            *(_figure(stored, line, name, tasks=[task]) for name in ("ece", "ece_floor", "nll"))
        )

    print_table(["ECE (floor); NLL", *TASKS], [[line, *(cell(line, task) for task in TASKS)] for line in VARIANTS])


def _attacked(stored: Stored) -> None:
    names = {"accuracy": "accuracy", "ece": "ECE", "brier": "Brier", "class_brier": "Brier by class"}
    columns = [(side, name) for side in ("own", "shared") for name in names]
    lines = [[line, *(f"{_figure(stored, line, name, side):.3f}" for side, name in columns)] for line in VARIANTS]
    print_table(["Model", *(f"{side.capitalize()}: {names[name]}" for side, name in columns)], lines)


def _attacks(stored: Stored) -> None:
    lines = []
    for task in TASKS:
        originals = sample(task, stored.tasks[task])["text"].to_numpy()
        rows = pd.concat(
            pd.read_parquet(Cell(task, model, seed).path(stored.work, "parquet")).assign(
                model=model, original=originals
            )
            for model in ATTACKED
            for seed in SEEDS
        )
        tried = rows[rows["outcome"] != "already wrong"]
        success = (tried["outcome"] == "flipped").groupby(tried["model"]).mean()
        checked = rows[rows["words_changed"] > 0].drop_duplicates("text").sample(CHECKED_ROWS, random_state=0)
        share = contradicted(checked["original"].tolist(), checked["text"].tolist()).mean()
        lines.append([task, *(f"{success[model]:.0%}" for model in ATTACKED), f"{share:.0%}"])
    print_table(["Task", *(f"Flipped: {NAMES[model]}" for model in ATTACKED), "Found contradictory"], lines)


def _faithfulness(stored: Stored) -> None:
    def cell(model: str, tasks: Iterable[str]) -> str:
        return "{:.2f}; {:.3f} / {:.3f}".format(*_maps(stored, model, tasks))

    lines = [[NAMES[model], *(cell(model, [task]) for task in TASKS), cell(model, TASKS)] for model in ATTACKED]
    print_table(["Entropy; attention / occlusion", *TASKS, "Mean"], lines)


def _ablations(stored: Stored) -> None:
    lines = []
    for tasks, model in ((tasks, model) for name, tasks in ABLATIONS.items() for model in ("tatu", name)):
        cells = [Cell(task, model, seed) for task in tasks for seed in SEEDS]
        found = pd.DataFrame(stored.figures(cell, "triplet") for cell in cells).mean()
        held_out = np.mean([stored.record(cell)["held_out"]["nll"] for cell in cells])
        entropy, attention, _ = _maps(stored, model, tasks)
        figures = (f"{value:.3f}" for value in (held_out, found["nll"], found["ece"]))
        lines.append(
            [
                ", ".join(tasks),
                NAMES[model],
                f"{100 * found['score']:.1f}",
                *figures,
                f"{entropy:.2f}",
                f"{attention:.3f}",
            ]
        )
    print_table(["Tasks", "Model", "Task score", "Held-out NLL", "NLL", "ECE", "Map entropy", "Faithfulness"], lines)


def _sizes(stored: Stored) -> None:
    lines = []
    for size in (size for size in SIZES if size.method == "tatu"):
        plain, tatu = (json.loads(size._replace(method=m).path(stored.work).read_text()) for m in ("plain", "tatu"))
        accuracies = (f"{100 * found['accuracy']:.1f}" for found in (plain, tatu))
        lines.append([size.task, f"{size.rows:,}", *accuracies, f"{tatu['entropy']:.2f}"])
    print_table(["Task", "Rows", "Plain's accuracy", "TATU's accuracy", "TATU's map entropy"], lines)
