"""Trying SUE's and MC dropout's settings on a stored run, and adopting those that do best on dev."""

import json
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis import findings, scoring
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.estimator_stages import EstimatorStages
from secondguess.analysis.extensions import extensions
from secondguess.analysis.locked_run import LockedRun, locked_run
from secondguess.analysis.out_of_scope_stages import sample_out_of_scope
from secondguess.analysis.refitting import estimators_for, stored_outputs, truth_for
from secondguess.analysis.text_stages import OUT_OF_SCOPE, TEXT_INPUTS
from secondguess.data.splits import in_use
from secondguess.declaring import Effect, flags_of
from secondguess.errors import MissingModelError, NotEnoughDataError, OptionError, UserError
from secondguess.estimators import SUE, Estimator, Outputs
from secondguess.estimators.cross_fitting import score_parts
from secondguess.files.checksums import sealed, unsealed
from secondguess.files.permissions import make_folder
from secondguess.files.writing import write_json
from secondguess.inference.passes import Passes, dropout_specs
from secondguess.messages import Message
from secondguess.metrics import e_aurc
from secondguess.models.imported import NO_MODEL
from secondguess.models.predictor import ON_CPU
from secondguess.options import Loading, Settings
from secondguess.phrasing import count
from secondguess.progress import Progress
from secondguess.store.stages import StageResult, StageSpec, StageStore, dropout_names
from secondguess.sweeps import results as sweeps
from secondguess.sweeps.options import Numbers, SweepOptions
from secondguess.sweeps.results import STAGE, cell_table

MAX_CELLS = 2000

Cell = dict[str, Any]


@dataclass(frozen=True)
class Grid:
    penalties: list[float]
    atoms: list[int]
    shares: list[float]
    passes: list[int]

    @classmethod
    def of(cls, options: SweepOptions) -> "Grid":
        grid = cls(
            _numbers(options.penalties, "penalties", float),
            _numbers(options.atoms, "atoms", int),
            _numbers(options.shares, "shares", float),
            [number for number in _numbers(options.mc_passes, "mc_passes", int) if number],
        )
        if (cells := len(grid.penalties) * len(grid.atoms) * len(grid.shares)) > MAX_CELLS:
            raise UserError(f"The grid has {cells:,} cells, and the limit is {MAX_CELLS:,}. Give fewer values.")
        for settings in (*grid.sue_settings(), *({"mc_passes": number} for number in grid.passes)):
            Settings(**settings)
        return grid

    def sue_settings(self) -> list[dict[str, Any]]:
        names = ("sue_share", "sue_atoms", "sue_penalty")
        return [dict(zip(names, cell, strict=True)) for cell in product(self.shares, self.atoms, self.penalties)]


def sweep_stored(run: BaseRun, options: SweepOptions, loading: Loading, progress: Progress) -> None:
    grid = Grid.of(options)
    with locked_run(run, loading, progress) as target:
        (work := Sweep(target, grid, progress)).measure()
        if options.adopt:
            work.adopt()


class Sweep:
    def __init__(self, target: LockedRun, grid: Grid, progress: Progress) -> None:
        run = target.run
        run.require("labels", "A sweep")
        if run.record.pending:
            raise UserError(f"The analysis of '{run.name}' has not finished. Repeat it, and then the sweep.")
        if not run.split_sizes["dev"]:
            raise UserError(f"A sweep chooses on dev rows, and '{run.name}' has none.", "Analyse it again with {dev}.")
        self._target, self._grid, self._progress, self._settings = target, grid, progress, run.record.settings
        self._truth, self._wrong = scoring.Truth.of(run.rows), run.rows["wrong"].to_numpy()
        self._splits = {split: np.flatnonzero(in_use(run.rows, split)) for split in ("dev", "test")}
        self._passes = StageStore(run.folder, target.store)  # With any further passes, which stay out of the manifest.
        fixed = {"norm": self._settings.sue_norm, "seed": self._settings.seed, "sue": SUE.version}
        unvaried = self._settings.affecting(Effect.SAMPLING, Effect.SUE, tuning=False)
        basis = run.stage("outputs"), run.stage("rows")
        self._basis = StageSpec(STAGE, 1, fixed, basis, is_addition=True, settings=unvaried)

    def measure(self) -> None:
        """SUE's cells can be seen while the dropout passes run."""
        self._publish(cells := self._sue_cells())
        if self._grid.passes:
            self._publish(cells + self._dropout_cells())

    def adopt(self) -> None:
        """As if the analysis had been given the chosen settings."""
        target, run = self._target, self._target.run
        if not cell_table(run)["chosen"].any():
            raise UserError(f"There is nothing to adopt. {sweeps.findings(run)[0]}")
        if not (chosen := sweeps.chosen_settings(run)):
            return
        settings, store = replace(self._settings, **chosen), target.store
        outdated = {warning for stage in store.values() for warning in stage.record.warnings}
        if "mc_passes" in chosen:
            for name in dropout_names(store.dropout_passes):
                del store[name]
            store |= {name: self._passes[name] for name in dropout_names(settings.mc_passes)}
            if OUT_OF_SCOPE in store:
                sample_out_of_scope(store, replace(target.runner, settings=settings))
        changed = [
            estimator
            for estimator, before in zip(estimators_for(settings), estimators_for(self._settings), strict=True)
            if estimator.options() != before.options() or (estimator.needs_samples and "mc_passes" in chosen)
        ]
        for estimator in changed:
            store.pop(f"metrics.{estimator.key}", None)
        stages = EstimatorStages(
            store,
            run.rows,
            lambda: ON_CPU,
            seed=settings.seed,
            passes=settings.mc_passes,
            has_texts=TEXT_INPUTS in store,
        )
        reasons, keys = stages.compute(changed, self._progress), [estimator.key for estimator in changed]
        for extension in extensions():
            extension.refresh(store, lambda: replace(target.runner, settings=settings))
        earlier = {key: reason for key, reason in run.record.left_out.items() if key in keys}
        outdated |= set(findings.left_out(earlier))
        target.publish(
            settings=settings,
            command=_with_flags(run.record.command, chosen),
            left_out={key: why for key, why in run.record.left_out.items() if key not in keys} | reasons,
            warnings=[
                *(warning for warning in run.record.warnings if warning not in outdated),
                *(warning for stage in store.values() for warning in stage.record.warnings),
                *findings.left_out(reasons),
            ],
        )

    def _sue_cells(self) -> list[Cell]:
        run, store = self._target.run, self._target.store
        if not run.has("embeddings"):
            return [{"estimator": SUE.key, "skipped": "the run has no embeddings"}]
        journal, earlier = store.unfinished(self._basis) / "cells.json", store.get(STAGE)
        known = earlier.info["cells"] if earlier and earlier.info["basis"] == self._basis.key else []
        try:
            known = known + unsealed(json.loads(journal.read_bytes()))["cells"]
        except FileNotFoundError:
            make_folder(journal.parent)
        except (ValueError, TypeError):
            self._progress.say(f"{journal} is damaged, so its settings are tried again.")
        outputs, cells = stored_outputs(store, "outputs", SUE()), list[Cell]()
        wanted = self._grid.sue_settings()
        with self._progress.task(f"Trying {count(len(wanted), 'setting')} of SUE") as advance:
            for settings in wanted:
                found = next((cell for cell in known if settings.items() <= cell.items()), None)
                cells.append(found or {"estimator": SUE.key, **settings, **self._try_sue(settings, outputs)})
                if not found:
                    known = [*known, cells[-1]]
                    write_json(journal, sealed({"cells": known}))
                advance(1 / len(wanted))
        return cells

    def _try_sue(self, settings: dict[str, Any], outputs: Outputs) -> Cell:
        sue = next(one for one in estimators_for(replace(self._settings, **settings)) if isinstance(one, SUE))
        rows = self._truth.calibration
        known = outputs.take(rows), truth_for(self._passes, self._truth, sue).labels[rows], self._truth.groups[rows]
        try:
            if (most := sue.most_atoms(*known)) < sue.atoms:
                return {"skipped": f"its share of the calibration rows can teach only {count(most, 'atom')}"}
            return self._areas(sue.fit(*known), outputs)
        except NotEnoughDataError as reason:
            return {"skipped": str(reason)}

    def _dropout_cells(self) -> list[Cell]:
        estimators = [one for one in estimators_for(self._settings) if one.needs_samples]
        lacking, cells = self._add_passes(), list[Cell]()
        for passes in self._grid.passes:
            if all(name in self._passes for name in dropout_names(passes)):
                outputs = stored_outputs(self._passes, "outputs", estimators[0], passes=passes)
                found = [self._areas(estimator, outputs) for estimator in estimators]
            else:
                found = [{"skipped": lacking}] * len(estimators)
            cells += [{"estimator": e.key, "mc_passes": passes, **f} for e, f in zip(estimators, found, strict=True)]
        return cells

    def _add_passes(self) -> str | None:
        """Only those that are missing. It gives the reason if they cannot be made."""
        run, settings = self._target.run, replace(self._settings, mc_passes=max(self._grid.passes))
        if not run.has("model"):
            return NO_MODEL
        if not (run.stage("outputs").info["has_dropout"] or settings.mc_dropout):
            return "the model has no dropout to sample"
        specs = dropout_specs(settings, run.stage("outputs"))
        if all([spec.name in self._passes or self._passes.adopt(spec) for spec in specs]):  # noqa: C419
            return None
        try:
            Passes(self._target.runner, run.rows, self._passes).dropout(specs)
        except MissingModelError:
            return Message("more passes need the model, which cannot be found.", "Say where it is with {model}")
        return None

    def _areas(self, estimator: Estimator, outputs: Outputs) -> Cell:
        areas = {}
        for split, rows in self._splits.items():
            scores = score_parts([(estimator, rows)], outputs, np.asarray, with_terms=False).scores
            areas[f"{split}_e_aurc"] = e_aurc(scores[rows], self._wrong[rows])
        return areas

    def _publish(self, cells: list[Cell]) -> None:
        spec = replace(self._basis, inputs=self._basis.inputs | {"cells": cells})
        info = {
            "basis": self._basis.key,
            "grid": asdict(self._grid),
            "cells": cells,
        }
        with self._target.store.added_by(["sweep", *sweeps.grid_flags(asdict(self._grid))]):
            self._target.store.compute(spec, lambda: StageResult(info))
        self._target.publish()


def _with_flags(command: list[str] | None, chosen: dict[str, Any]) -> list[str] | None:
    """The command that repeats the run with these settings. The demo takes none of SUE's."""
    if not command or command[1] == "demo":
        return command
    flags = flags_of(chosen)
    return [word for word in command if not word.startswith(tuple(f.partition("=")[0] + "=" for f in flags))] + flags


def _numbers(given: Numbers, name: str, kind: type) -> list[Any]:
    try:
        values = pd.to_numeric(pd.Series(given.split(",") if isinstance(given, str) else np.ravel(given))).tolist()
        if values and all(kind(value) == value for value in values):
            return sorted({kind(value) for value in values})
    except (ValueError, OverflowError):
        pass
    numbers = "whole numbers" if kind is int else "numbers"
    raise OptionError(name, f"must be {numbers} with commas between them, not '{given}'.")
