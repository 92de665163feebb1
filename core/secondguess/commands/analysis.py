"""The commands that run a model over rows, and store the results in a run."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal

import numpy as np

from secondguess.data.columns import Column
from secondguess.data.demo import DEMO_ATTACK_ROWS, DEMO_EXPLAINED_ROWS, DEMO_MODEL, demo_data
from secondguess.data.labels import LabelMap
from secondguess.data.options import Labels, ReadOptions, Source, ignored
from secondguess.data.separators import Quoting
from secondguess.errors import UserError
from secondguess.model.long_texts import Long
from secondguess.pipeline.adversary import AttackOptions
from secondguess.pipeline.analysis import run_analysis
from secondguess.pipeline.attack import KINDS, AttackRequest, parse_kinds, run_attack
from secondguess.pipeline.cluster import cluster_at
from secondguess.pipeline.demo import DemoSequel, lower_priority
from secondguess.pipeline.explaining import ExplainOptions, explain_stored
from secondguess.pipeline.model_work import collect_models
from secondguess.pipeline.plan import make_plan
from secondguess.pipeline.request import Request
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Runs, Workspace
from secondguess.server import LOOPBACK, Dashboard


def analyze(
    model: Any,
    data: Source,
    *,
    tokenizer: Any = None,
    name: str | None = None,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    group: Column | None = None,
    label_map: LabelMap | None = None,
    ignore_label: Labels | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    calibration: Source | None = None,
    dev: Source | None = None,
    reference: Source | None = None,
    shift: Source | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    precision: str = "auto",
    max_length: int | None = None,
    long: Long | None = None,
    max_windows: int | None = None,
    target: str | None = None,
    softmax: bool = False,
    positive: str | None = None,
    decision_threshold: float | None = None,
    mc_passes: int = 10,
    head_passes: int = 50,
    explain: int = 0,
    mc_dropout: float | None = None,
    sue_atoms: int = 256,
    sue_penalty: float | None = None,
    sue_norm: Literal["l2", "l1"] = "l2",
    sue_share: float = 0.2,
    seed: int = 0,
    ray: str | None = None,
    ray_workers: int | None = None,
    serve: bool = False,
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    workspace: Folder = None,
    progress: bool = True,
    on_done: Callable[[Run], None] | None = None,
) -> Run:
    """Run a classifier over rows, estimate its uncertainty in every way, and store the run.

    `model` is a Hugging Face name, a folder, a pipeline, or a loaded model with its `tokenizer`; a loaded
    model is left unchanged. `data` is a file or a DataFrame of rows that the model was not trained on.
    Without labels, they get only predictions and the uncertainties that need none.
    The other arguments are the options of `secondguess analyze`. Only what has changed since the last
    analysis of this name is computed.

    With `serve`, the dashboard opens after the first pass and the call returns at Ctrl-C; `on_done` is
    given the finished run before that wait.
    """
    reading = ReadOptions(text, pair, label, group, encoding, quoting, header, separator, sheet, ignored(ignore_label))
    settings = Settings(
        mc_passes=mc_passes,
        mc_dropout=mc_dropout,
        seed=seed,
        device=device,
        precision=precision,
        max_length=max_length,
        trust_remote_code=trust_remote_code,
        sue_atoms=sue_atoms,
        sue_penalty=sue_penalty,
        sue_norm=sue_norm,
        long=long,
        max_windows=max_windows,
        head_passes=head_passes,
        target=target,
        positive=positive,
        decision_threshold=decision_threshold,
        sue_share=sue_share,
    )
    request = Request(
        model,
        data,
        reading,
        settings,
        name=name,
        tokenizer=tokenizer,
        revision=revision,
        label_map=label_map,
        calibration=calibration,
        dev=dev,
        reference=reference,
        shift=shift,
        explain=explain,
        ray=ray,
        softmax=softmax,
    )
    space, shown = Workspace(workspace), Progress(show=progress)
    dashboard = Dashboard(space.root, host=host, port=port) if serve else None
    open_dashboard = partial(dashboard.start, browser=browser) if dashboard else None

    def work() -> Run:
        with cluster_at(ray, ray_workers) as cluster:
            return run_analysis(make_plan(request, space, shown, cluster), shown, open_dashboard)

    return _carry_out(work, dashboard, on_done)


def demo(
    *,
    serve: bool = True,
    mc_passes: int = 10,
    train: bool = True,
    explain: int = DEMO_EXPLAINED_ROWS,
    attack_rows: int = DEMO_ATTACK_ROWS,
    device: str = "auto",
    precision: str = "auto",
    host: str = LOOPBACK,
    port: int | None = None,
    browser: bool = True,
    workspace: Folder = None,
    progress: bool = True,
    on_done: Callable[[Run], None] | None = None,
) -> Run:
    """Analyse a film-review sentiment model on product reviews and editorials, as the run `demo`.

    With `train`, go on to train a small TATU and a small plain model, as the runs `demo-tatu` and `demo-plain`.
    Last, `explain` so many test rows of each run, and attack `attack_rows` of them. While the dashboard is open, this
    process lowers its priority. With both `train` and `explain`, it also creates the rating study `demo`.
    """
    settings = Settings(mc_passes=mc_passes, device=device, precision=precision)
    ExplainOptions(explain)
    if attack_rows < 0:
        raise UserError(f"--attack-rows must be 0 or more, not {attack_rows}.")
    space, shown = Workspace(workspace), Progress(show=progress)
    dashboard = Dashboard(space.root, host=host, port=port) if serve else None
    flags = {"train": None if train else False, "attack_rows": None if attack_rows == DEMO_ATTACK_ROWS else attack_rows}
    flags["explain"] = None if explain == DEMO_EXPLAINED_ROWS else explain
    request = Request(DEMO_MODEL, demo_data(), ReadOptions(), settings, "demo", demo=flags)
    sequel = DemoSequel(request, space, shown)

    def work() -> Run:
        plan = make_plan(request, space, shown)

        def meanwhile(name: str) -> None:
            if dashboard:
                dashboard.start(name, browser=browser)
                lower_priority()
            if train:
                plan.model.unload()
                sequel.train_and_analyse()
                if explain:
                    sequel.explain(explain, early=True)
                    sequel.create_study()

        run_analysis(plan, shown, meanwhile)
        plan.model.unload()
        sequel.finish()
        if explain:
            sequel.explain(explain)
        if attack_rows:
            sequel.attack(attack_rows)
        return space.open("demo")

    return _carry_out(work, dashboard, on_done)


def attack(
    run: str | Run,
    *,
    kinds: str | Sequence[str] | None = None,
    rows: int = 200,
    budget: int = 200,
    min_similarity: float = 0.8,
    check_rows: int = 50,
    shared_with: Runs = (),
    replay: Runs = (),
    shift: Source | None = None,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    label_map: LabelMap | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    seed: int = 0,
    workspace: Folder = None,
    progress: bool = True,
) -> Run:
    """Measure a stored run on shifted texts, and give the run with them in its `shifts`.

    By default `rows` test rows are attacked with synonyms, typos and casing. `shared_with` attacks other runs on
    the same rows and measures all on one shared set. `replay` takes other runs' adversarial texts, and `shift` a
    labelled file, which the reading options are for; with either, nothing else is made unless `kinds` asks.
    `model` is needed only where the run's was given in memory or has moved.
    """
    options, space = AttackOptions(rows, budget, min_similarity, check_rows, seed), Workspace(workspace)
    others, replayed = (
        [space.open(one) for one in ([runs] if isinstance(runs, str | Run) else runs)] for runs in (shared_with, replay)
    )
    if kinds is None:
        kinds = KINDS if others or (not replayed and shift is None) else ()
    request = AttackRequest(
        [space.open(run), *others],
        parse_kinds(kinds),
        options,
        replay=replayed,
        shift=shift,
        model=model,
        tokenizer=tokenizer,
        device=device,
        trust_remote_code=trust_remote_code,
        columns=ReadOptions(text, pair, label, None, encoding, quoting, header, separator, sheet),
        label_map=label_map,
    )
    return run_attack(request, Progress(show=progress))


def explain(
    run: str | Run,
    *,
    rows: int = 100,
    failures: int | None = None,
    also: int | Sequence[int] = (),
    methods: str | Sequence[str] | None = None,
    seed: int | None = None,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    workspace: Folder = None,
    progress: bool = True,
) -> Run:
    """Store saliency maps for a stored run, and give the run with the methods' figures in its `saliency`.

    The figures come from a seeded sample of `rows` test rows alone; with `rows=0` they stay as they are. The most
    confident `failures`, and the rows numbered in `also`, get maps too. Maps that are already stored are kept, so a
    repeat resumes. `model` is needed only where the run's was given in memory or has moved.
    """
    keys = [key.strip() for key in methods.split(",")] if isinstance(methods, str) else methods and list(methods)
    options = ExplainOptions(rows, failures, keys or None, np.ravel(also).tolist(), seed)
    return explain_stored(
        Workspace(workspace).open(run),
        options,
        Progress(show=progress),
        model=model,
        tokenizer=tokenizer,
        device=device,
        trust_remote_code=trust_remote_code,
    )


def _carry_out(work: Callable[[], Run], dashboard: Dashboard | None, on_done: Callable[[Run], None] | None) -> Run:
    with dashboard or nullcontext():
        run = work()
        if on_done:
            on_done(run)
        if dashboard:
            collect_models()  # The dashboard may stay open for hours.
            dashboard.wait()
    return run
