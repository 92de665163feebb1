"""What the demo goes on to do while its first results are being browsed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil

from secondguess.data.demo import DEMO_BASE
from secondguess.data.options import ReadOptions
from secondguess.errors import UserError
from secondguess.judgements.database import Database
from secondguess.judgements.design import Design
from secondguess.judgements.making import Condition, draft_study
from secondguess.judgements.study import study_names
from secondguess.model.card import read_card
from secondguess.model.long_texts import Reading
from secondguess.pipeline.adversary import AttackOptions
from secondguess.pipeline.analysis import run_analysis
from secondguess.pipeline.attack import KINDS, AttackRequest, run_attack
from secondguess.pipeline.explaining import FAILURES, FIRST_ROWS, ExplainOptions, explain_stored
from secondguess.pipeline.model_work import collect_models
from secondguess.pipeline.plan import make_plan
from secondguess.pipeline.request import Request
from secondguess.pipeline.study_maps import complete_study
from secondguess.pipeline.training_plan import TrainingRequest, plan_training
from secondguess.progress import Progress
from secondguess.runs import browsing
from secondguess.runs.activity import reporting_activity
from secondguess.runs.manifest import MANIFEST
from secondguess.runs.run import Run
from secondguess.runs.workspace import Workspace, locked
from secondguess.tatu.options import Method, TrainingOptions

RUNS: dict[str, Method] = {"demo-tatu": "tatu", "demo-plain": "plain"}
EPOCHS = 4
LAMBDA1 = {"tatu": 2.0, "plain": 0.0}
"""The epochs are fewer than the default, for the sake of the wait, so the maps must sharpen faster."""
NICENESS = 10
STUDY = "demo"
STUDY_CONDITIONS = (("demo-tatu", "attention"), ("demo-plain", "shap"), ("demo-plain", "random"))
STUDY_DESIGN = Design(texts=12, top_words=3)


class DemoSequel:
    """Trains a small TATU and a small plain model on the `demo` run's calibration rows, and analyses the rest."""

    def __init__(self, request: Request, workspace: Workspace, progress: Progress) -> None:
        self._request, self._workspace, self._progress = request, workspace, progress
        self._trained: list[str] = []

    def train_and_analyse(self) -> None:
        """MC dropout is left for `finish`, so that the maps show early."""
        for name, method in RUNS.items():
            folder = self._workspace.folder(name)
            with self._optional(f"the run {name}"):
                if read_card(folder / "model") is None:
                    self._train(method, folder)
                if not (folder / MANIFEST).exists():
                    self._analyse(name, mc_passes=0)
                self._trained.append(name)

    def explain(self, rows: int, *, early: bool = False) -> None:
        """`early` does a few rows of the small runs that have none. The first model's run is still being analysed."""
        rows, failures = (min(rows, FIRST_ROWS), 1) if early else (rows, min(rows, FAILURES))
        for name in self._trained if early else ["demo", *self._trained]:
            with self._optional(f"the saliency maps of {name}"):
                if not ((run := self._workspace.open(name)).saliency and early):
                    options = ExplainOptions(rows, failures, also=self._failures_beside(run, failures))
                    explain_stored(run, options, self._progress, device=self._request.settings.device)

    def create_study(self) -> None:
        """TATU against SHAP and chance, ready to be rated. One that is there already is left as it is."""
        database = Database(self._workspace.root)
        with self._optional(f"the study {STUDY}"):
            if len(self._trained) == len(RUNS) and STUDY not in study_names(database):
                conditions = [Condition(self._workspace.open(run), method) for run, method in STUDY_CONDITIONS]
                draft = draft_study(database, STUDY, conditions, STUDY_DESIGN)
                complete_study(
                    database, draft, self._progress, device=self._request.settings.device, trust_remote_code=False
                )

    def finish(self) -> None:
        for name in self._trained:
            with self._optional(f"the rest of the run {name}"):
                self._analyse(name, mc_passes=self._request.settings.mc_passes)

    def attack(self, rows: int) -> None:
        """The two small models meet one shared set, and then the first model is attacked by itself."""
        for names in filter(None, (self._trained, ["demo"])):
            with self._optional(f"the attack on {' and '.join(names)}"):
                runs = [self._workspace.open(name) for name in names]
                request = AttackRequest(runs, KINDS, AttackOptions(rows=rows), device=self._request.settings.device)
                run_attack(request, self._progress)

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        """A model that cannot be downloaded must not close the dashboard, or hold up the other stages."""
        try:
            yield
        except UserError as error:
            self._progress.say(f"Skipped {what}. {error}")
        collect_models()

    def _failures_beside(self, run: Run, failures: int) -> list[int]:
        """The rows of `run` that the Saliency page sets beside the surest errors of the other runs."""
        runs = [self._workspace.open(name) for name in ("demo", *self._trained)]
        ids = [
            browsing.find_text(run, other.texts_of(row_id))
            for other in runs
            if (beside := browsing.counterpart(other, runs)) and beside.name == run.name
            for row_id in browsing.surest_errors(other, failures)
        ]
        return run.rows.loc[[row_id for row_id in ids if row_id is not None], "row"].tolist()

    def _train(self, method: Method, folder: Path) -> None:
        from secondguess.pipeline.training import run_training

        settings, out = self._request.settings, folder / "model"
        rows, options = self._rows(calibration=True), TrainingOptions(method, epochs=EPOCHS, lambda1=LAMBDA1[method])
        request = TrainingRequest(
            DEMO_BASE,
            rows,
            out,
            options,
            ReadOptions(),
            Reading(),
            device=settings.device,
            precision=settings.precision,
        )
        plan = plan_training(request)
        with locked(folder), reporting_activity(folder, self._progress.current):
            run_training(plan, self._progress)

    def _analyse(self, name: str, *, mc_passes: int) -> None:
        request = replace(
            self._request,
            model=self._workspace.folder(name) / "model",
            data=self._rows(calibration=False),
            name=name,
            settings=replace(self._request.settings, mc_passes=mc_passes),
        )
        plan = make_plan(request, self._workspace, self._progress)
        command = self._request.command(model_name="", run_name=name)
        run_analysis(replace(plan, command=command), self._progress)

    def _rows(self, *, calibration: bool) -> pd.DataFrame:
        rows, data = self._workspace.open("demo").rows, self._request.data
        assert isinstance(data, pd.DataFrame)
        return data.iloc[rows.loc[(rows["split"] == "calibration") == calibration, "row"]].reset_index(drop=True)


def lower_priority() -> None:
    """Let the dashboard, which is a process of its own, go first."""
    process = psutil.Process()
    with suppress(OSError, psutil.Error):
        if sys.platform == "win32":
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            # On Linux each thread has its own priority, and torch's are already running.
            for member in [thread.id for thread in process.threads()] if sys.platform == "linux" else [0]:
                os.setpriority(os.PRIO_PROCESS, member, max(NICENESS, process.nice()))
