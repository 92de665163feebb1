"""The commands that make or load a model."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.declaring import POSITIVE
from secondguess.errors import UserError
from secondguess.options import Column, Labels, Loading, Long, Quoting, ReadOptions, Settings, Truncation
from secondguess.progress import Progress
from secondguess.training.options import Method, TrainingOptions

if TYPE_CHECKING:
    from secondguess.data.labels import LabelMap
    from secondguess.data.sources import Source
    from secondguess.gates.gate import Gate
    from secondguess.training.output import Training
    from secondguess.training.triplet import TrustModel


@documented(ReadOptions, Settings, TrainingOptions)
def train(
    base: Any,
    data: Source,
    *,
    out: str | Path,
    method: Method = TrainingOptions.method,
    tokenizer: Any = None,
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
    dev: Source | None = None,
    revision: str | None = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    new_head: bool = TrainingOptions.new_head,
    device: str = Settings.device,
    precision: str = Settings.precision,
    max_length: int | None = None,
    long: Long | None = None,
    max_windows: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    patience: int | None = None,
    beta: float | None = None,
    lambda1: float | None = None,
    lambda2: float | None = None,
    gamma: float | None = None,
    as_printed: bool = TrainingOptions.as_printed,
    distilled: bool = TrainingOptions.distilled,
    balance: bool = TrainingOptions.balance,
    seed: int = TrainingOptions.seed,
    progress: bool = True,
) -> Training:
    """Fine-tune a plain or a TATU classifier on a labelled file.

    A base that is already a classifier keeps its head. Repeating a call that was stopped resumes it.

    Parameters
    ----------
    base : str or model
        A Hugging Face name or a folder: a base model, or a classifier. In Python, also a loaded model.
    out : folder
        A new or empty folder, or that of a stopped training.
    dev : file
        The held-out rows. Default: 15% of the data.
    precision : {auto, bf16, fp16, fp32}
        auto takes mixed precision where it is fast.

    Returns
    -------
    Training

    Examples
    --------
    >>> training = secondguess.train("my-model", "reviews.csv", out="tatu-model", epochs=1, progress=False)
    >>> training.summary()["method"], len(training.curves)
    ('tatu', 1)
    """
    options, columns, reading = TrainingOptions.of(locals()), ReadOptions.of(locals()), Truncation.of(locals())
    from secondguess.training.plan import TrainingRequest, plan_training

    request = TrainingRequest(
        base,
        data,
        Path(out).expanduser().resolve(),
        options,
        columns,
        reading,
        dev=dev,
        label_map=label_map,
        tokenizer=tokenizer,
        revision=revision,
        trust_remote_code=trust_remote_code,
        device=device,
        precision=precision,
    )
    plan = plan_training(request)
    from secondguess.training.fine_tuning import run_training  # Mistakes are reported before torch's slow import.

    return run_training(plan, Progress(show=progress))


@documented(Settings)
def load(
    model: Any,
    *,
    tokenizer: Any = None,
    revision: str | None = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    precision: str = Settings.precision,
    max_length: int | None = None,
    long: Long | None = None,
    max_windows: int | None = None,
    head_passes: int = Settings.head_passes,
    mc_dropout: float | None = None,
    temperature: float | None = None,
    seed: int = Settings.seed,
    target: str | None = None,
    positive: str | None = None,
    decision_threshold: float | None = None,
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
    gate_model: Any = None,
) -> TrustModel | Gate:
    """Load a model that gives prediction, uncertainty and saliency from one pass, or a gate that accepts or defers.

    Parameters
    ----------
    model : str or model
        A folder that `train` or `gate` wrote, or any classifier that `analyze` takes.
    temperature : float
        Default: a TATU model's own, and otherwise 1, which makes it the TATU paper's BERT-MCD baseline.
    seed : int
        Seeds the dropout masks of the head.
    gate_model : str or model
        Where a gate's model is, if it has moved.

    Returns
    -------
    TrustModel or Gate

    Examples
    --------
    >>> (answer,) = secondguess.load("my-model").predict("the lamp is lovely")
    >>> answer.prediction
    'positive'
    """
    arguments = dict(locals())
    from secondguess.gates.folder import is_gate
    from secondguess.gates.gate import Gate
    from secondguess.inference.runner import Runner
    from secondguess.models.resolve import find_predictor, settings_of
    from secondguess.training.triplet import TrustModel

    settings = settings_of(arguments)
    if is_gate(model):
        if set(settings.changed()) - {"device", "precision", "trust_remote_code"} or (revision, temperature) != (
            None,
            None,
        ):
            raise UserError("A gate runs as it was certified, so only the device and the precision can be chosen.")
        gate = Gate(model, **vars(Loading(gate_model, tokenizer, device, trust_remote_code)), precision=precision)
        for warning in gate.precision_warnings:
            warnings.warn(str(warning), stacklevel=2)
        return gate
    if gate_model is not None:
        raise UserError("gate_model= goes with a folder that `gate` wrote, which has a gate.json.")
    if temperature is not None and not POSITIVE.holds(temperature):
        raise UserError(f"The temperature must be above 0, not {temperature}.")
    predictor = find_predictor(model, settings, None, tokenizer=tokenizer, revision=revision)
    return TrustModel(Runner(predictor, settings), temperature)
