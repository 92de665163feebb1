"""One model on one task: trained, analysed, swept, and summed up in a few lines."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import secondguess
from benchmarks.sue.tasks import TASKS, load_task
from secondguess.estimators import SUE, Outputs
from secondguess.metrics import e_aurc
from secondguess.pipeline.sweeping import PAPER_ATOMS
from secondguess.runs.storage import write_json


class Cell(NamedTuple):
    base: str
    task: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.task}-{Path(self.base).name}-{self.seed}".lower()


def measure(cell: Cell, data: Path, work: Path, grid: dict[str, Any]) -> list[dict[str, Any]]:
    """A line for each estimator, with its test e-AURC."""
    path, asked = work / "results" / f"{cell.name}.json", {"base": cell.base, "grid": grid}
    if path.exists() and (earlier := json.loads(path.read_bytes()))["asked"] == asked:
        return earlier["lines"]
    training, rows = load_task(data, cell.task)
    model: Any = cell.base
    if training is not None and not ((model := work / "models" / cell.name) / "config.json").exists():
        secondguess.train(cell.base, training, out=model, method="plain", group="group", seed=cell.seed, progress=False)
    passes = grid.get("mc_passes", TASKS[cell.task].passes if cell.task in TASKS else (10, 25, 50))
    shared: dict[str, Any] = {"workspace": work, "progress": False}
    run = secondguess.analyze(
        model, rows, name=cell.name, group="group", reference=training, mc_passes=min(passes), seed=cell.seed, **shared
    )
    # The smallest tasks cannot teach even the paper's fewest atoms, so they also try as many as they can.
    own = len(run.stage("scores.sue").array("pmi")) if "sue" in run.estimators else PAPER_ATOMS[0]
    run = secondguess.sweep(
        run, **grid | {"mc_passes": passes, "atoms": [own, *grid.get("atoms", PAPER_ATOMS)]}, **shared
    )

    areas = {key: (figures["e_aurc"], "") for key, figures in run.estimators.items()}
    for one in run.sweep[run.sweep["chosen"]].itertuples():
        if one.estimator == "sue":
            areas["sue_tuned"] = (
                one.test_e_aurc,
                f"lambda {one.sue_penalty:g}, K {one.sue_atoms}, share {one.sue_share:g}",
            )
        else:
            areas[one.estimator] = one.test_e_aurc, f"T {one.mc_passes}"
    if "sue" in run.estimators:
        areas["sue_l1"] = _on_l1_rows(run)
    facts = {"base": Path(cell.base).name, "task": cell.task, "seed": cell.seed, "device": run.manifest["device"]}
    facts |= {"accuracy": round(run.evaluation["accuracy"], 5), "training": 0 if training is None else len(training)}
    lines = [
        facts | run.split_sizes | {"estimator": key, "e_aurc": round(area, 6), "setting": setting}
        for key, (area, setting) in areas.items()
    ]
    path.parent.mkdir(exist_ok=True)
    write_json(path, {"asked": asked, "lines": lines})
    return lines


def _on_l1_rows(run: secondguess.Run) -> tuple[float, str]:
    """SUE as the paper prints it, at the better on dev of its recommended lambda and its smallest."""
    outputs, rows = Outputs(run.logits, run.embeddings), run.rows
    known, dev, test = (np.flatnonzero(rows["split"] == split) for split in ("calibration", "dev", "test"))
    tried = []
    for penalty in (None, 0.01):
        sue = SUE(norm="l1", penalty=penalty, seed=run.manifest["seed"])
        sue.fit(outputs.take(known), rows["label"].to_numpy()[known], rows["group"].to_numpy()[known])
        areas = [e_aurc(sue.score(outputs.take(part)), rows["wrong"].to_numpy()[part]) for part in (dev, test)]
        tried.append(
            (*areas, f"lambda {sue.penalty_:.3g}, {sue.codes(outputs.take(dev)).any(axis=1).mean():.0%} coded")
        )
    return min(tried, key=lambda one: one[0])[1:]
