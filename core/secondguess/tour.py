"""The demo: an analysis, and what goes on while its first results are being browsed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.locked_run import LockedRun, locked_run
from secondguess.analysis.pipeline import run_analysis
from secondguess.analysis.plan import make_plan
from secondguess.analysis.request import Request
from secondguess.data.demo_data import DEMO_BASE, DEMO_DATA_NAME, DEMO_MODEL, demo_data, demo_tweets
from secondguess.declaring import flags_of
from secondguess.errors import UserError
from secondguess.gates import history
from secondguess.gates.confirming import confirm_gate
from secondguess.gates.file_scoring import score_file
from secondguess.gates.gate import Gate
from secondguess.gates.making import certify
from secondguess.gates.options import Promise, Sampling
from secondguess.models.card import read_card
from secondguess.models.huggingface.predictor import collect_models
from secondguess.options import DemoOptions, Loading, ReadOptions, Settings, Truncation
from secondguess.priority import lower_priority
from secondguess.progress import Progress
from secondguess.saliency.explaining import FIRST_ROWS, explain_run, explain_stored
from secondguess.saliency.methods import METHODS
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.options import ExplainOptions
from secondguess.saliency.stored import method_figures
from secondguess.shift.attack import KINDS, AttackRequest, run_attack
from secondguess.shift.options import AttackOptions
from secondguess.store.activity import reporting_activity
from secondguess.store.database import Database
from secondguess.store.manifest import MANIFEST
from secondguess.store.workspace import Workspace, locked
from secondguess.studies.making import Condition, draft_study
from secondguess.studies.maps import complete_study
from secondguess.studies.options import Design
from secondguess.studies.study import study_names
from secondguess.training.options import Method, TrainingOptions
from secondguess.training.plan import TrainingRequest, plan_training

RUNS: dict[str, Method] = {"demo-tatu": "tatu", "demo-plain": "plain"}
TRAINING_ROWS, ANALYSED_ROWS, FAILURES = 1600, 1500, 4
EPOCHS, BATCH_SIZE = 2, 32
LAMBDA1 = {"tatu": 2.0, "plain": 0.0}
"""The epochs are fewer than the default, for the sake of the wait, so the maps must sharpen faster."""
GATE, GATE_PROMISE, BATCH_ROWS = "demo-gate", Promise(risk=0.1), 300
STUDY = "demo"
STUDY_CONDITIONS = (("demo-tatu", "attention"), ("demo-plain", "shap"), ("demo-plain", "random"))
STUDY_DESIGN = Design(texts=12, top_words=3)


def build_demo(
    settings: Settings,
    options: DemoOptions,
    workspace: Workspace,
    progress: Progress,
    show: Callable[[str], None] | None,
) -> Path:
    """Make the demo's runs, and give the folder of the first. `show` opens a dashboard on its first results."""
    command = ["secondguess", "demo", *flags_of({"serve": False} | settings.changed() | options.changed())]
    request = Request(
        DEMO_MODEL, demo_data(), ReadOptions(), settings, "demo", data_name=DEMO_DATA_NAME, made_by=command
    )
    plan, sequel = make_plan(request, workspace, progress), DemoSequel(request, workspace, progress)
    model = plan.runner(progress).model

    def fill_every_page(first: LockedRun) -> None:
        """In the order in which a newcomer opens them, and each at the least size that shows it."""
        if show:
            lower_priority()
        if options.explain:
            sequel.explain_first_rows(first, options.explain)
        model.unload()
        sequel.watch_gate()
        collect_models()
        if options.train:
            sequel.train_and_analyse(options.explain)
            if options.explain:
                sequel.create_study()

    run_analysis(plan, progress, show, fill_every_page)
    model.unload()
    if options.explain:
        sequel.explain(options.explain)
    sequel.finish()
    if options.attack_rows:
        sequel.attack(options.attack_rows)
    return plan.folder


class DemoSequel:
    """All that follows the first results. The small models learn from calibration rows, and are analysed on others."""

    def __init__(self, request: Request, workspace: Workspace, progress: Progress) -> None:
        self._request, self._workspace, self._progress = request, workspace, progress
        self._loading = Loading(device=request.settings.device)
        self._trained: list[str] = []

    def explain_first_rows(self, target: LockedRun, rows: int) -> None:
        """The distilled map is left for `explain`, since it takes a pass over every row."""
        with self._optional(f"the saliency maps of {target.run.name}"):
            if not method_figures(target.run):
                methods = [key for key in METHODS if key != Distilled.key]
                explain_run(target, ExplainOptions(min(rows, FIRST_ROWS), 1, methods), self._progress)

    def watch_gate(self) -> None:
        """A gate scores the run's dev rows and then tweets, whose labels test its promise. Only its history is kept."""
        database, run = Database(self._workspace.root), BaseRun.open("demo", self._workspace.root)
        if any(entry.gate.name == GATE for entry in history.entries(database)):
            return
        with self._optional("the gate"), TemporaryDirectory() as scratch:
            if not certify(run, GATE_PROMISE, folder := Path(scratch) / GATE, force=False).certified:
                raise UserError("No threshold keeps its promise.")
            gate = Gate(folder, device=self._loading.device, progress=self._progress)
            tweets = demo_tweets()[["text", "label"]].sample(frac=1, random_state=0)
            files = {
                "dev rows": run.rows.loc[run.rows["split"] == "dev", ["text"]].sample(frac=1, random_state=0),
                "tweets": tweets[["text"]],
                "labelled tweets": tweets,
            }
            for name, rows in files.items():
                rows.head(BATCH_ROWS).to_csv(source := Path(scratch) / f"{name}.csv", index=False)
                if "label" in rows:
                    confirm_gate(gate, source, ReadOptions(), None, None, self._progress, force=False, history=database)
                else:
                    given = gate, source, source.with_suffix(".parquet"), ReadOptions(), self._progress, None
                    score_file(*given, force=False, sampling=Sampling(), history=database)

    def train_and_analyse(self, explained_rows: int) -> None:
        """MC dropout is left for `finish`, so that the maps show early."""
        for name, method in RUNS.items():
            folder = self._workspace.folder(name)
            with self._optional(f"the run {name}"):
                if read_card(folder / "model") is None:
                    self._train(method, folder)
                if not (folder / MANIFEST).exists():
                    self._analyse(name, mc_passes=0)
                self._trained.append(name)
                if explained_rows and method == "tatu":
                    with locked_run(BaseRun(folder), self._loading, self._progress) as target:
                        self.explain_first_rows(target, explained_rows)

    def explain(self, rows: int) -> None:
        failures = min(rows, FAILURES)
        for name in ("demo", *self._trained):
            with self._optional(f"the saliency maps of {name}"):
                run = BaseRun.open(name, self._workspace.root)
                options = ExplainOptions(rows, failures, also=self._counterparts_of_failures(run, failures))
                explain_stored(run, options, self._loading, self._progress)

    def create_study(self) -> None:
        """TATU against SHAP and chance, ready to be rated. One that is there already is left as it is."""
        database = Database(self._workspace.root)
        with self._optional(f"the study {STUDY}"):
            if len(self._trained) == len(RUNS) and STUDY not in study_names(database):
                conditions = [
                    Condition(BaseRun.open(run, self._workspace.root), method) for run, method in STUDY_CONDITIONS
                ]
                draft = draft_study(database, STUDY, conditions, STUDY_DESIGN)
                complete_study(database, draft, self._loading, self._progress)

    def finish(self) -> None:
        for name in self._trained:
            with self._optional(f"the rest of the run {name}"):
                self._analyse(name, mc_passes=self._request.settings.mc_passes)

    def attack(self, rows: int) -> None:
        """On the same rows, so the synonyms are proposed once, and with a small model next to those that propose."""
        with self._optional("the attack"):
            runs = [BaseRun.open(name, self._workspace.root) for name in (*self._trained, "demo")]
            run_attack(AttackRequest(runs, KINDS, AttackOptions(rows=rows), loading=self._loading), self._progress)

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        """A model that cannot be downloaded must not close the dashboard, or hold up the other stages."""
        try:
            yield
        except UserError as error:
            self._progress.say(f"Skipped {what}. {error}")
        collect_models()

    def _counterparts_of_failures(self, run: BaseRun, failures: int) -> list[int]:
        """The rows of `run` that the Saliency page shows next to the surest errors of the other runs."""
        runs = [BaseRun.open(name, self._workspace.root) for name in ("demo", *self._trained)]
        ids = [
            browsing.find_text(run, other.texts_of(row_id))
            for other in runs
            if (partner := browsing.counterpart(other, runs)) and partner.name == run.name
            for row_id in browsing.surest_errors(other, failures)
        ]
        return run.rows.loc[[row_id for row_id in ids if row_id is not None], "row"].tolist()

    def _train(self, method: Method, folder: Path) -> None:
        from secondguess.training.fine_tuning import run_training

        settings, out = self._request.settings, folder / "model"
        rows = self._rows(calibration=True)
        options = TrainingOptions(method, epochs=EPOCHS, batch_size=BATCH_SIZE, lambda1=LAMBDA1[method])
        request = TrainingRequest(
            DEMO_BASE,
            rows,
            out,
            options,
            ReadOptions(),
            Truncation(),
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
        run_analysis(make_plan(request, self._workspace, self._progress), self._progress)

    def _rows(self, *, calibration: bool) -> pd.DataFrame:
        rows, data = BaseRun.open("demo", self._workspace.root).rows, self._request.data
        assert isinstance(data, pd.DataFrame)
        chosen = rows.loc[(rows["split"] == "calibration") == calibration, "row"].sample(frac=1, random_state=0)
        return data.iloc[sorted(chosen[: TRAINING_ROWS if calibration else ANALYSED_ROWS])].reset_index(drop=True)
