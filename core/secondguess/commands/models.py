"""The commands that make or load a model."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from secondguess.data.columns import Column
from secondguess.data.labels import LabelMap
from secondguess.data.options import Labels, ReadOptions, Source, ignored
from secondguess.data.separators import Quoting
from secondguess.errors import UserError
from secondguess.gating.folder import is_gate
from secondguess.model.long_texts import Long, Reading
from secondguess.model.source import find_model
from secondguess.pipeline.gate import Gate
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.settings import Settings
from secondguess.pipeline.training_plan import TrainingRequest, plan_training
from secondguess.progress import Progress
from secondguess.tatu.options import Method, TrainingOptions
from secondguess.tatu.output import Training
from secondguess.tatu.triplet import TrustModel


def train(
    base: Any,
    data: Source,
    *,
    out: str | Path,
    method: Method = "tatu",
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
    trust_remote_code: bool = False,
    new_head: bool = False,
    device: str = "auto",
    precision: str = "auto",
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
    as_printed: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> Training:
    """Fine-tune a plain or a TATU classifier, and write it to the new or empty folder `out`.

    `base` is a Hugging Face name, a folder, or a loaded model, which is left unchanged; so is `tokenizer`, for a base
    that has none. A base that is already a classifier keeps its head. The other arguments are the options of
    `secondguess train`. Repeating a call that was stopped resumes it.
    """
    options = TrainingOptions(
        method, epochs, batch_size, learning_rate, patience, beta, lambda1, lambda2, gamma, as_printed, new_head, seed
    )
    request = TrainingRequest(
        base,
        data,
        Path(out).expanduser().resolve(),
        options,
        ReadOptions(text, pair, label, group, encoding, quoting, header, separator, sheet, ignored(ignore_label)),
        Reading(max_length, long, max_windows),
        dev=dev,
        label_map=label_map,
        tokenizer=tokenizer,
        revision=revision,
        trust_remote_code=trust_remote_code,
        device=device,
        precision=precision,
    )
    plan = plan_training(request)
    from secondguess.pipeline.training import run_training  # Mistakes are reported before torch's slow import.

    return run_training(plan, Progress(show=progress))


def load(
    model: Any,
    *,
    tokenizer: Any = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    precision: str = "auto",
    max_length: int | None = None,
    long: Long | None = None,
    max_windows: int | None = None,
    head_passes: int = 50,
    mc_dropout: float | None = None,
    temperature: float | None = None,
    seed: int = 0,
    target: str | None = None,
    positive: str | None = None,
    decision_threshold: float | None = None,
    gate_model: Any = None,
) -> TrustModel | Gate:
    """A model whose `predict(texts)` gives class, probabilities, uncertainty and saliency from one encoder pass.

    `model` is a folder that `train` wrote, or any classifier that `analyze` takes. A TATU model brings its
    temperature. Any other has 1 unless you give `temperature`, and is then the TATU paper's BERT-MCD baseline.

    A folder that `gate` wrote gives a `Gate`, whose `predict(texts)` accepts or defers. `gate_model` says where its
    model is, if that has moved.
    """
    if is_gate(model):
        fixed = (revision, max_length, long, max_windows, mc_dropout, temperature, target, positive, decision_threshold)
        if any(value is not None for value in fixed) or (head_passes, seed) != (50, 0):
            raise UserError("A gate runs as it was certified, so only the device and the precision can be chosen.")
        loading: dict[str, Any] = {"trust_remote_code": trust_remote_code, "device": device, "precision": precision}
        gate = Gate(model, model=gate_model, tokenizer=tokenizer, **loading)
        for warning in gate.precision_warnings:
            warnings.warn(warning, stacklevel=2)
        return gate
    if gate_model is not None:
        raise UserError("gate_model= goes with a folder that `gate` wrote, which has a gate.json.")
    if temperature is not None and not 0 < temperature < float("inf"):
        raise UserError(f"The temperature must be above 0, not {temperature}.")
    settings = Settings(
        mc_dropout=mc_dropout,
        seed=seed,
        device=device,
        precision=precision,
        trust_remote_code=trust_remote_code,
        head_passes=head_passes,
        target=target,
        positive=positive,
        decision_threshold=decision_threshold,
        **asdict(Reading(max_length, long, max_windows)),
    )
    source = find_model(model, tokenizer=tokenizer, revision=revision, target=target)
    return TrustModel(
        ModelWork(source, settings, Progress(show=False)).classifier,
        is_tatu=source.is_tatu,
        temperature=temperature or source.temperature,
        passes=settings.head_passes,
        seed=settings.seed,
        rate=mc_dropout,
    )
