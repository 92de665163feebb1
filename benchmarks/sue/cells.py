"""One model on one task: trained, analysed, swept, and summed up in a few lines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import secondguess
from benchmarks.sue.tasks import TASKS, load_task
from secondguess.estimators import ESTIMATORS, SUE, Outputs
from secondguess.messages import flag
from secondguess.metrics import e_aurc
from secondguess.metrics.selective import compare_rankings
from secondguess.store.stages import dropout_names
from secondguess.sweeps.options import SweepOptions


class Protocol(NamedTuple):
    """The ways to spend less than the paper did. None keeps its choice, or for `epochs` the trainer's."""

    epochs: int | None = None
    test_rows: int | None = None
    atoms: Sequence[int] | None = None
    shares: Sequence[float] | None = None
    mc_passes: Sequence[int] | None = None

    @property
    def flags(self) -> str:
        given = {name: np.ravel(value) for name, value in self._asdict().items() if value is not None}
        return " ".join(f"{flag(name)} {' '.join(map(str, values))}" for name, values in given.items())


class Cell(NamedTuple):
    base: str
    task: str
    seed: int

    @property
    def key(self) -> dict[str, Any]:
        return {"base": Path(self.base).name, "task": self.task, "seed": self.seed}

    @property
    def name(self) -> str:
        return f"{self.task}-{Path(self.base).name}-{self.seed}".lower()


class Scored(NamedTuple):
    test_scores: np.ndarray
    setting: str = ""


def measure(cell: Cell, protocol: Protocol, data: Path, work: Path) -> pd.DataFrame:
    """A line for each estimator: its test e-AURC, and the paired 95% interval of that less SUE's."""
    training, rows = load_task(data, cell.task, protocol.test_rows)
    model: Any = cell.base
    if training is not None:
        model = work / "models" / f"{cell.name}-{protocol.epochs or 'default'}"
        if not (model / "config.json").exists():
            secondguess.train(
                cell.base, training, out=model, method="plain", group="group", epochs=protocol.epochs, seed=cell.seed
            )
    shared: dict[str, Any] = {"workspace": work, "seed": cell.seed}
    run = secondguess.analyze(model, rows, name=cell.name, group="group", reference=training, mc_passes=0, **shared)
    test = run.rows[run.is_test]
    found = {key: Scored(run.scores[key].to_numpy()[run.is_test]) for key in run.estimators}
    if "sue" in found:
        found |= {"sue_default": found["sue"], "sue_l1": _on_l1_rows(run)}
        found["sue"] = _tuned(run, protocol, work) or found["sue"]

    own = TASKS[cell.task].passes if cell.task in TASKS else SweepOptions.mc_passes
    if passes := [number for number in protocol.mc_passes or own if number]:
        # Most of the time goes here, so only the rows that are read get the passes.
        read = run.rows[run.rows["split"].isin(["test", *["dev"] * (len(passes) > 1)])]
        texts, name = read[["text", "text_pair"]], f"{cell.name}-mc"
        sampled = secondguess.analyze(model, texts, name=name, label="none", mc_passes=max(passes), **shared)
        found |= _with_dropout(sampled, read, passes)

    facts = cell.key | {"protocol": protocol.flags, "device": run.record.device}
    facts |= {"accuracy": run.evaluation["accuracy"], "training": 0 if training is None else len(training)}
    return pd.DataFrame(facts | run.split_sizes | line for line in _lines(found, test, cell.seed)).round(6)


def _lines(found: dict[str, Scored], test: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    areas = compare_rankings(
        [one.test_scores for one in found.values()],
        test["wrong"].to_numpy(),
        groups=test["group"].to_numpy(),
        baseline=found["sue"].test_scores if "sue" in found else None,
        seed=seed,
    )
    return [
        {"estimator": key, "e_aurc": area["e_aurc"]}
        | dict(zip(("low", "high"), area.get("e_aurc_difference_interval", (np.nan, np.nan)), strict=True))
        | {"setting": one.setting}
        for (key, one), area in zip(found.items(), areas, strict=True)
    ]


def _tuned(run: secondguess.Run, protocol: Protocol, work: Path) -> Scored | None:
    """At the sweep's choice. There is none where dev has too few errors to choose on."""
    # The smallest tasks cannot teach even the paper's fewest atoms, so they also try as many as they can.
    atoms = [len(run.stage("scores.sue").array("pmi")), *(protocol.atoms or SweepOptions.atoms)]
    cells = secondguess.sweep(
        run, atoms=atoms, shares=protocol.shares or SweepOptions.shares, mc_passes=0, workspace=work
    ).sweep
    for one in cells[cells["chosen"]].itertuples():
        sue = _fitted(run, atoms=one.sue_atoms, penalty=one.sue_penalty, dictionary_share=one.sue_share)
        setting = f"lambda {one.sue_penalty:g}, K {one.sue_atoms}, share {one.sue_share:g}"
        return Scored(sue.score(_outputs(run, "test")), setting)
    return None


def _on_l1_rows(run: secondguess.Run) -> Scored:
    """SUE as the paper prints it, at the better on dev of its recommended lambda and its smallest."""
    tried = [_fitted(run, norm="l1", penalty=penalty) for penalty in (None, 0.01)]
    sue = min(tried, key=lambda one: e_aurc(one.score(_outputs(run, "dev")), _column(run, "dev", "wrong")))
    coded = sue.codes(test := _outputs(run, "test")).any(axis=1).mean()
    return Scored(sue.score(test), f"lambda {sue.penalty_:.3g}, {coded:.0%} coded")


def _with_dropout(run: secondguess.Run, rows: pd.DataFrame, passes: list[int]) -> dict[str, Scored]:
    """Each MC estimator at the T that does best on dev."""
    samples = np.stack([run.stage(name).array("logits") for name in dropout_names(max(passes))], axis=1)
    dev, wrong, found = (rows["split"] == "dev").to_numpy(), rows["wrong"].to_numpy(), {}
    for key, estimator in ESTIMATORS.items():
        if estimator().needs_samples:
            scores = {n: estimator().score(Outputs(run.logits, dropout_logits=samples[:, :n])) for n in passes}
            areas = {n: e_aurc(scores[n][dev], wrong[dev]) if dev.any() else 0.0 for n in passes}
            best = min(areas, key=areas.__getitem__)
            found[key] = Scored(scores[best][~dev], f"T {best}")
    return found


def _fitted(run: secondguess.Run, **settings: Any) -> SUE:
    labels, groups = (_column(run, "calibration", name) for name in ("label", "group"))
    return SUE(seed=run.record.seed, **settings).fit(_outputs(run, "calibration"), labels, groups)


def _outputs(run: secondguess.Run, split: str) -> Outputs:
    return Outputs(run.logits, run.embeddings).take(np.flatnonzero(run.rows["split"] == split))


def _column(run: secondguess.Run, split: str, name: str) -> np.ndarray:
    return run.rows.loc[run.rows["split"] == split, name].to_numpy()
