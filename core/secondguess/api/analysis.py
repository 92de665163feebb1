"""The commands that make a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.declaring import require
from secondguess.diagnosis.options import SearchOptions
from secondguess.options import (
    EXPLAINED_ROWS,
    Column,
    DemoOptions,
    Labels,
    Long,
    Norm,
    Quoting,
    ReadOptions,
    ServeOptions,
    Settings,
)
from secondguess.progress import Progress

if TYPE_CHECKING:
    from secondguess.data.labels import LabelMap
    from secondguess.data.sources import Source
    from secondguess.run import Run
    from secondguess.store.workspace import Folder


@documented(ReadOptions, Settings, ServeOptions, SearchOptions)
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
    out_of_scope: Labels | None = None,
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
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    precision: str = Settings.precision,
    max_length: int | None = None,
    long: Long | None = None,
    max_windows: int | None = None,
    target: str | None = None,
    softmax: bool = False,
    classes: str | Sequence[str] | None = None,
    multi_label: bool = Settings.multi_label,
    thresholds: str | float | Mapping[str, float] | None = None,
    base: str | Path | None = None,
    zero_shot: bool = Settings.zero_shot,
    template: str = Settings.template,
    endpoint: str | None = None,
    prompt: str | Path | None = None,
    samples: int | None = None,
    answer_tokens: int = Settings.answer_tokens,
    key_variable: str = Settings.key_variable,
    concurrency: int = Settings.concurrency,
    positive: str | None = None,
    decision_threshold: float | None = None,
    mc_passes: int = Settings.mc_passes,
    head_passes: int = Settings.head_passes,
    explain: int = 0,
    encoder: str | None = None,
    mc_dropout: float | None = None,
    sue_atoms: int = Settings.sue_atoms,
    sue_penalty: float | None = None,
    sue_norm: Norm = Settings.sue_norm,
    sue_share: float = Settings.sue_share,
    seed: int = Settings.seed,
    ray: str | None = None,
    ray_workers: int | None = None,
    serve: bool = False,
    host: str = ServeOptions.host,
    port: int | None = None,
    browser: bool = ServeOptions.browser,
    workspace: Folder = None,
    progress: bool = True,
    on_done: Callable[[Run], None] | None = None,
) -> Run:
    """Run a classifier over rows that it was not trained on, and store the results.

    Rows without labels get only predictions and the uncertainties that need none. Only what has changed since the last
    analysis of this name is computed.

    Parameters
    ----------
    model : str or model
        A Hugging Face name, the folder of a model, an adapter or a SetFit model, py:MODULE:NAME for a function from
        texts to probabilities, or a chat model's name on the `endpoint`. In Python, also a pipeline, a loaded model,
        which is left unchanged, a function, a scikit-learn pipeline or a Predictor.
    name : str
        The run's name. Default: made from the data's and the model's.
    calibration : file
        Fit on this file, and take all of the data as the test split.
    dev : file
        The dev split, with `calibration`.
    reference : file
        The model's training rows. They give the problems their causes, teach Combined, and are what MD is fitted on.
    encoder : str
        The sentence encoder that gives topics, a second opinion and a gate's sense of what is unfamiliar: a Hugging
        Face name, a folder, or none. Default: all-MiniLM-L6-v2 for English texts and a model that is at least as wide.
        A model with no embeddings borrows this one's.
    shift : file
        Also measure on this labelled file of shifted texts.
    softmax : bool
        The head picks one label, though it looks multi-label.
    explain : int
        Go on to store the saliency maps of so many test rows.
    serve : bool
        Open the dashboard after the first pass, and serve it until Ctrl-C.

    Returns
    -------
    Run

    Examples
    --------
    >>> run = secondguess.analyze("my-model", "reviews.csv", name="quick", mc_passes=0, progress=False)
    >>> run.summary()["accuracy"] > 0.5
    True
    """
    arguments = dict(locals())
    from secondguess.analysis.pipeline import run_analysis
    from secondguess.analysis.plan import make_plan
    from secondguess.analysis.request import Request
    from secondguess.inference.cluster import cluster_at
    from secondguess.models.resolve import settings_of
    from secondguess.models.sentences import encoder_name
    from secondguess.store.workspace import Workspace

    require("explain", explain, EXPLAINED_ROWS)
    request = Request(
        model,
        data,
        ReadOptions.of(arguments),
        settings_of(arguments),
        name=name,
        tokenizer=tokenizer,
        revision=revision,
        label_map=label_map,
        calibration=calibration,
        dev=dev,
        reference=reference,
        ray=ray,
        softmax=softmax,
        encoder=encoder and encoder_name(encoder),
        feature_options={"explain": explain or None},
        feature_files={} if shift is None else {"shift": shift},
    )
    space, shown = Workspace(workspace), Progress(show=progress)

    def work(show: Callable[[str], None] | None) -> Path:
        with cluster_at(ray, ray_workers) as cluster:
            return run_analysis(make_plan(request, space, shown, cluster), shown, show)

    return _with_dashboard(work, space.root, ServeOptions.of(arguments) if serve else None, on_done)


@documented(Settings, ServeOptions, DemoOptions)
def demo(
    *,
    serve: bool = True,
    mc_passes: int = 5,
    train: bool = DemoOptions.train,
    explain: int = DemoOptions.explain,
    attack_rows: int = DemoOptions.attack_rows,
    device: str = Settings.device,
    precision: str = Settings.precision,
    host: str = ServeOptions.host,
    port: int | None = None,
    browser: bool = ServeOptions.browser,
    workspace: Folder = None,
    progress: bool = True,
    on_done: Callable[[Run], None] | None = None,
) -> Run:
    """Analyse a real sentiment model on real data, as the run `demo`, and open the dashboard.

    The model learned from film reviews, and meets product reviews and editorials. While the first results are browsed,
    the demo goes on at a lower priority to make a gate's history, the runs `demo-tatu` and `demo-plain`, and the
    rating study `demo`.

    Parameters
    ----------
    serve : bool
        Open the dashboard.
    mc_passes : int
        Passes of MC dropout; 0 skips it. Five rank the demo's rows almost as ten do.

    Returns
    -------
    Run

    Examples
    --------
    >>> secondguess.demo(serve=False, train=False, explain=0, attack_rows=0)  # doctest: +SKIP
    """
    arguments = dict(locals())
    from secondguess.store.workspace import Workspace
    from secondguess.tour import build_demo

    space, shown = Workspace(workspace), Progress(show=progress)
    work = partial(build_demo, Settings.of(arguments), DemoOptions.of(arguments), space, shown)
    return _with_dashboard(work, space.root, ServeOptions.of(arguments) if serve else None, on_done)


@documented(ReadOptions, Settings)
def import_(
    file: Source | Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    text: Any = None,
    pair: Any = None,
    label: Any = None,
    group: Any = None,
    label_map: LabelMap | None = None,
    ignore_label: Labels | None = None,
    out_of_scope: Labels | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    reference: Source | None = None,
    positive: str | None = None,
    decision_threshold: float | None = None,
    sue_atoms: int = Settings.sue_atoms,
    sue_penalty: float | None = None,
    sue_norm: Norm = Settings.sue_norm,
    sue_share: float = Settings.sue_share,
    seed: int = Settings.seed,
    workspace: Folder = None,
    progress: bool = True,
    **arrays: Any,
) -> Run:
    """Analyse a model's outputs from any framework, without the model and without torch.

    Parameters
    ----------
    file : file
        An .npz or .npy file of logits or probabilities, or a table with a column such as prob_CLASS for each class.
        In Python, also a DataFrame or a mapping of arrays.
    name : str
        The run's name. Default: made from the file's.
    reference : file
        The model's training rows, which give the problems their causes.
    **arrays : arrays
        `logits` or `probabilities`, and optionally `labels`, `embeddings`, `text_pair`, `classes` and `split`. `text`
        and `group` may be arrays too. Any other array with a value for each row becomes a column.

    Returns
    -------
    Run

    Examples
    --------
    >>> run = secondguess.import_(probabilities=[[0.9, 0.1], [0.2, 0.8]], classes=["ham", "spam"], progress=False)
    >>> run.to_frame()["prediction"].tolist()
    ['ham', 'spam']
    """
    arguments = dict(locals())
    from secondguess.analysis.importing import plan_import
    from secondguess.analysis.pipeline import run_analysis
    from secondguess.analysis.request import Request
    from secondguess.run import Run
    from secondguess.store.workspace import Workspace

    columns = {role: arguments.pop(role) for role in ("text", "pair", "label", "group")}
    request = Request(
        None, file, ReadOptions.of(arguments), Settings.of(arguments), name, label_map=label_map, reference=reference
    )
    return Run(run_analysis(plan_import(request, arrays | columns, Workspace(workspace)), Progress(show=progress)))


def _with_dashboard(
    work: Callable[[Callable[[str], None] | None], Path],
    workspace: Path,
    serving: ServeOptions | None,
    on_done: Callable[[Run], None] | None,
) -> Run:
    """`work` makes a run, and is given a function that opens the dashboard on it, if there is to be one."""
    from secondguess.models.huggingface.predictor import collect_models
    from secondguess.run import Run
    from secondguess.serving.dashboard import Dashboard

    dashboard = Dashboard(workspace, host=serving.host, port=serving.port) if serving else None
    with dashboard or nullcontext():
        run = Run(work(partial(dashboard.start, browser=serving.browser) if dashboard and serving else None))
        if on_done:
            on_done(run)
        if dashboard:
            collect_models()  # The dashboard may stay open for hours.
            dashboard.wait()
    return run
