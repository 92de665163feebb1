"""The commands that run a model and store a run."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import secondguess
from secondguess.cli import options as o
from secondguess.cli import printing

STAGES_KEPT = "The finished stages are kept"
SEARCH, OTHER_SETS = "The search for synonyms", "Other shifted texts"


def demo(
    serve: Annotated[bool, Option(help="Open the dashboard.", rich_help_panel=o.DASHBOARD)] = True,
    train: Annotated[bool, Option(help="Go on to train a small TATU and a small plain model.")] = True,
    explain: Annotated[int, Option(help="Test rows of each run to explain; 0 skips it.", metavar="N")] = 40,
    attack_rows: Annotated[int, Option(help="Test rows to attack at the end; 0 skips it.")] = 200,
    mc_passes: o.McPasses = 10,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    host: o.Host = "127.0.0.1",
    port: o.Port = None,
    browser: o.Browser = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Analyse a real sentiment model on real data, as the run `demo`, and open the dashboard."""
    _analyse(secondguess.demo, dict(locals()))


def analyze(
    model: Annotated[str, Argument(help="A Hugging Face name, or a model's folder.", metavar="MODEL")],
    data: o.Data,
    name: Annotated[str | None, Option(help="The run's name. Default: made from DATA and MODEL.")] = None,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    label_map: o.LabelMap = None,
    ignore_label: o.IgnoreLabel = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    separator: o.Separator = None,
    sheet: o.Sheet = None,
    calibration: Annotated[
        Path | None,
        Option(
            help="Fit on this file, and take all of DATA as the test split.",
            metavar="FILE",
            rich_help_panel=o.DATA,
        ),
    ] = None,
    dev: Annotated[
        Path | None, Option(help="The dev split, with --calibration.", metavar="FILE", rich_help_panel=o.DATA)
    ] = None,
    reference: Annotated[
        Path | None,
        Option(
            help="The model's training rows, to fit MD and MD++ on.",
            metavar="FILE",
            rich_help_panel=o.ESTIMATORS,
        ),
    ] = None,
    shift: o.Shift = None,
    tokenizer: o.Tokenizer = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = False,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    ray: o.Ray = None,
    ray_workers: o.RayWorkers = None,
    max_length: o.MaxLength = None,
    long: o.Long = None,
    max_windows: o.MaxWindows = None,
    target: o.Target = None,
    softmax: o.Softmax = False,
    positive: o.Positive = None,
    decision_threshold: o.DecisionThreshold = None,
    mc_passes: o.McPasses = 10,
    head_passes: Annotated[
        int, Option(help="Samples of dropout in the head alone.", metavar="T", rich_help_panel=o.ESTIMATORS)
    ] = 50,
    mc_dropout: Annotated[
        float | None,
        Option(
            help="Sample at this rate instead of the model's own.",
            metavar="RATE",
            rich_help_panel=o.ESTIMATORS,
        ),
    ] = None,
    sue_atoms: o.SueAtoms = 256,
    sue_penalty: o.SuePenalty = None,
    sue_norm: o.SueNorm = "l2",
    sue_share: o.SueShare = 0.2,
    explain: Annotated[int, Option(help="Go on to explain so many test rows, as `explain` does.", metavar="N")] = 0,
    seed: Annotated[int, Option(help="Seeds the splits, the dropout and the bootstrap.")] = 0,
    serve: Annotated[
        bool, Option(help="Open the dashboard after the first pass.", rich_help_panel=o.DASHBOARD)
    ] = False,
    host: o.Host = "127.0.0.1",
    port: o.Port = None,
    browser: o.Browser = True,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Run a classifier over rows that it was not trained on, and store the results."""
    _analyse(secondguess.analyze, dict(locals()))


def import_arrays(
    file: Annotated[
        Path,
        Argument(
            help="An .npz or .npy file of logits or probabilities, or a table with a column each.", metavar="FILE"
        ),
    ],
    name: Annotated[str | None, Option(help="The run's name. Default: made from the file's.")] = None,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    group: o.Group = None,
    label_map: o.LabelMap = None,
    ignore_label: o.IgnoreLabel = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    separator: o.Separator = None,
    sheet: o.Sheet = None,
    positive: o.Positive = None,
    decision_threshold: o.DecisionThreshold = None,
    sue_atoms: o.SueAtoms = 256,
    sue_penalty: o.SuePenalty = None,
    sue_norm: o.SueNorm = "l2",
    sue_share: o.SueShare = 0.2,
    seed: Annotated[int, Option(help="Seeds the splits and the bootstrap.")] = 0,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Analyse a model's outputs from any framework, without the model."""
    arguments = o.passed_on(locals())
    with printing.resumable(STAGES_KEPT):
        printing.show_run(secondguess.import_(**arguments), as_json)


def attack(
    run: o.RunName,
    kinds: Annotated[
        str | None,
        Option(help="Default: all three, or none with --replay or --shift.", metavar="synonyms,typos,casing"),
    ] = None,
    rows: Annotated[int, Option(help="How many test rows to change.")] = 200,
    budget: Annotated[int, Option(help="The most queries of the model for a row.", rich_help_panel=SEARCH)] = 200,
    min_similarity: Annotated[
        float, Option(help="The least cosine between a text and its original.", rich_help_panel=SEARCH)
    ] = 0.8,
    check_rows: Annotated[
        int, Option(help="How many changed texts an NLI model checks; 0 skips it.", rich_help_panel=SEARCH)
    ] = 50,
    shared_with: Annotated[
        list[str] | None,
        Option(
            "--with",
            help="Attack this run too, and measure all on one shared set.",
            metavar="RUN",
            rich_help_panel=OTHER_SETS,
        ),
    ] = None,
    replay: Annotated[
        list[str] | None,
        Option(help="Take this run's adversarial texts.", metavar="RUN", rich_help_panel=OTHER_SETS),
    ] = None,
    shift: Annotated[
        Path | None, Option(help="A labelled file of shifted texts.", metavar="FILE", rich_help_panel=OTHER_SETS)
    ] = None,
    text: o.Text = None,
    pair: o.Pair = None,
    label: o.Label = None,
    label_map: o.LabelMap = None,
    encoding: o.Encoding = None,
    quoting: o.Quoting = None,
    header: o.Header = None,
    separator: o.Separator = None,
    sheet: o.Sheet = None,
    trust_remote_code: o.TrustRemoteCode = False,
    model: o.MovedModel = None,
    device: o.Device = "auto",
    seed: Annotated[int, Option(help="Seeds the sample, the typos and the casing.")] = 0,
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Measure a run's accuracy and calibration on adversarial, mistyped or otherwise shifted texts."""
    arguments: dict[str, Any] = o.passed_on(locals()) | {"shared_with": shared_with or (), "replay": replay or ()}
    with printing.resumable(STAGES_KEPT):
        printing.show_shifts(secondguess.attack(**arguments), as_json)


def explain(
    run: o.RunName,
    rows: Annotated[int, Option(help="How many test rows to measure the methods on.", metavar="N")] = 100,
    failures: Annotated[
        int | None, Option(help="How many of the most confident errors to add. Default: 12, or --rows if fewer.")
    ] = None,
    also: Annotated[list[int] | None, Option(help="Explain the row with this number too.", metavar="ROW")] = None,
    methods: Annotated[
        str | None,
        Option(help="Some of attention, shap, integrated_gradients and occlusion. Default: all.", metavar="KEY,..."),
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds the sample. Default: the run's seed.")] = None,
    model: o.MovedModel = None,
    trust_remote_code: o.TrustRemoteCode = False,
    device: o.Device = "auto",
    workspace: o.Workspace = None,
    as_json: o.Json = False,
) -> None:
    """Find the words that decided a run's predictions by each method, and measure which method is faithful."""
    arguments: dict[str, Any] = o.passed_on(locals()) | {"also": also or ()}
    with printing.resumable("The finished maps are kept"):
        printing.show_saliency(secondguess.explain(**arguments), as_json)


def _analyse(function: Any, arguments: dict[str, Any]) -> None:
    as_json = arguments.pop("as_json")
    with printing.resumable(STAGES_KEPT):
        function(**arguments, on_done=lambda run: printing.show_run(run, as_json))
