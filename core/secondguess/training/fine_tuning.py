"""Carrying out a training: from the base model to the finished folder."""

import time
from contextlib import nullcontext
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import torch

from secondguess.data.dataset import pairs_of
from secondguess.data.label_checks import check_matching
from secondguess.data.labels import find_matching, label_key, parse_label_map
from secondguess.errors import UserError, is_out_of_memory
from secondguess.messages import Message
from secondguess.models.card import CHECKPOINT, hash_rows
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.load_errors import quietly
from secondguess.models.huggingface.predictor import TokenBatch
from secondguess.models.long_texts import cut_warning
from secondguess.models.word_head import WordHead
from secondguess.phrasing import count, percent
from secondguess.progress import Progress
from secondguess.saliency.teaching import MOST_TEXTS, affordable, teach
from secondguess.training.bases import build_model
from secondguess.training.checkpoint import State
from secondguess.training.distributed import start_accelerator
from secondguess.training.losses import Examples
from secondguess.training.options import Schedule
from secondguess.training.output import Training, claimed, state_for, write_model
from secondguess.training.plan import TrainingPlan
from secondguess.training.trainer import Trainer

LIBRARIES = ("secondguess", "torch", "transformers", "accelerate")
SPARSE_MAP = 0.5


@torch.inference_mode(False)
def run_training(plan: TrainingPlan, progress: Progress) -> Training:
    request, options, started = plan.request, plan.request.options, time.perf_counter()
    accelerator, device, precision = start_accelerator(request.device, request.precision)
    if not accelerator.is_main_process:
        progress = Progress(show=False)
    progress.say(f"Loading {plan.source.name}")
    new_classes = plan.classes if plan.has_new_head else None
    model, tokenizer = build_model(
        plan.source, new_classes, seed=options.seed, trust_remote_code=request.trust_remote_code
    )
    classifier = _classifier(plan, model, tokenizer, device, precision)
    training, held_out = (_examples(plan, classifier, rows) for rows in (plan.rows.training, plan.rows.held_out))
    schedule = options.schedule(len(training.labels), classifier.anatomy.width)
    cut = sum(int(part.tokens.truncated[part.tokens.distinct_of_row].sum()) for part in (training, held_out))
    warnings = [
        *plan.warnings,
        *cut_warning(classifier.reading, cut, plan.dataset.name),
        *_mapping_warnings(plan, classifier, held_out),
    ]
    for warning in warnings:  # Said now as well as at the end, which may be hours away.
        progress.say(f"Note: {warning}")

    with claimed(request.out) if accelerator.is_main_process else nullcontext():
        state = state_for(request.out, plan.recipe)
        if state.step:
            progress.say(f"Resuming after step {state.step:,} of {schedule.steps:,}")
        checkpoint = request.out / CHECKPOINT
        trainer = Trainer(classifier, accelerator, options, schedule, state, checkpoint, has_new_head=plan.has_new_head)
        try:
            with progress.task("Training TATU" if options.method == "tatu" else "Training a plain model") as advance:
                trainer.run(training, held_out, advance, progress.say)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(
                f"Training ran out of memory on {device}.",
                "Pass a smaller {batch_size}, {max_length} or {max_windows}.",
            ) from error
        if accelerator.is_main_process:
            word_head = _word_head(plan, classifier, progress) if options.distilled else None
            record = _record(plan, classifier, schedule, state, cut, warnings)
            hardware = {"device": str(device), "precision": precision, "processes": accelerator.num_processes}
            record |= hardware | {"seconds": round(time.perf_counter() - started, 1)}
            model.load_state_dict(classifier.network.model.state_dict())
            with quietly():
                write_model(request.out, model, tokenizer, record, state, _seen_rows(plan), word_head)
    accelerator.wait_for_everyone()
    return Training(request.out)


def _classifier(plan: TrainingPlan, model: Any, tokenizer: Any, device: torch.device, precision: str) -> Classifier:
    reading = asdict(plan.source.reading(plan.request.reading))
    classifier = Classifier(
        model, tokenizer, device=str(device), precision="fp32" if precision == "fp32" else "bf16", **reading
    )
    if precision == "fp16":
        classifier.network.half_precision = torch.float16
    options = plan.request.options
    if options.distilled and (reason := classifier.why_no_states or classifier.why_no_gradients):
        raise UserError(f"No head can be distilled for {plan.source.name}: {reason}.", "Leave out {distilled}.")
    if options.method == "tatu" and (reason := classifier.why_no_attention):
        raise UserError(
            f"The attention of {plan.source.name} cannot be read: {reason}.",
            "TATU needs it, so use a base such as BERT, RoBERTa, DistilBERT or MiniLM, or pass {method:plain}.",
        )
    return classifier


def _examples(plan: TrainingPlan, classifier: Classifier, rows: pd.DataFrame) -> Examples:
    options, labels = plan.request.options, rows["label"].to_numpy(dtype=np.int64)
    tokens = classifier.tokenize(
        rows["text"].tolist(), pairs_of(rows), words=options.method == "tatu" and not options.distilled
    )
    spent = rows["spent"].to_numpy() if "spent" in rows else np.zeros(len(rows), dtype=bool)
    weights = 1 / np.bincount(labels)[labels] if options.balance else np.ones(len(rows))
    return Examples(tokens, labels, spent, weights / weights.mean())


def _word_head(plan: TrainingPlan, classifier: Classifier, progress: Progress) -> WordHead:
    """The held-out rows come first, since the model reads them as it will read new texts."""
    seed, reading = plan.request.options.seed, classifier.reading
    rows = pd.concat([part.sample(frac=1, random_state=seed) for part in (plan.rows.held_out, plan.rows.training)])
    rows = rows.head(affordable(list(zip(rows["text"], rows["text_pair"], strict=True)), MOST_TEXTS, reading))
    batch = TokenBatch(classifier, rows["text"].tolist(), pairs_of(rows), words=True)
    with progress.task("Teaching the distilled head") as advance:
        return teach(batch, batch.predict().logits[batch.first_rows].argmax(axis=1), seed, advance)


def _mapping_warnings(plan: TrainingPlan, classifier: Classifier, held_out: Examples) -> list[Message]:
    """Training would quietly turn a kept head round if the file numbered its classes in another order."""
    if plan.has_new_head:
        return []
    labels = plan.dataset.rows["file_label"].unique()
    matching = find_matching(labels, plan.classes, _label_map(plan))
    predictions = classifier.logits(held_out.tokens).argmax(axis=1)
    return check_matching(matching, held_out.labels, predictions, plan.classes)


def _label_map(plan: TrainingPlan) -> dict[str, str]:
    """Only what names one of the classes, since an analysis would refuse anything else."""
    given = parse_label_map(plan.request.label_map)
    if not plan.has_new_head:
        return plan.source.label_map(given)
    return {label: name for label, name in given.items() if label_key(name) in map(label_key, plan.classes)}


def _seen_rows(plan: TrainingPlan) -> np.ndarray:
    own = hash_rows(plan.dataset.rows["text"], plan.dataset.rows["text_pair"])
    return np.concatenate([own, plan.source.card.row_hashes]) if plan.source.card else own


def _record(
    plan: TrainingPlan, classifier: Classifier, schedule: Schedule, state: State, cut: int, warnings: list[str]
) -> dict[str, Any]:
    rows, options = plan.rows, plan.request.options
    best = state.curves[(state.best_epoch or 0) - 1]
    figures = {name.removeprefix("held_out_"): value for name, value in best.items() if name.startswith("held_out_")}
    figures["majority_accuracy"] = float(rows.held_out["label"].value_counts(normalize=True).max())
    spent = int(rows.training["spent"].sum())
    return {
        "method": options.method,
        "temperature": figures.pop("temperature"),
        "reading": asdict(classifier.reading),
        "classes": plan.classes,
        "label_map": _label_map(plan),
        "base": {"name": plan.source.name, "revision": plan.source.revision, "head_kept": not plan.has_new_head},
        "data": {"name": plan.dataset.name, "columns": plan.dataset.columns._asdict()},
        "rows": {"training": len(rows.training) - spent, "calibration": spent, "held_out": len(rows.held_out)},
        "rows_cut": cut,
        "options": asdict(options) | asdict(schedule),
        "epochs_run": len(state.curves),
        "best_epoch": state.best_epoch,
        "held_out": figures,
        "warnings": warnings + _outcome_warnings(plan, figures),
        "versions": {name: version(name) for name in LIBRARIES},
    }


def _outcome_warnings(plan: TrainingPlan, figures: dict[str, float]) -> list[str]:
    options, warnings = plan.request.options, list[str]()
    if figures["accuracy"] <= figures["majority_accuracy"] and not options.balance:
        warnings.append(
            Message(
                f"On the held-out rows the model is no better than always answering the commonest class "
                f"({percent(figures['majority_accuracy'])}).",
                "It may need {balance}, more rows, more {epochs} or another base.",
                code="weak_model",
            )
        )
    if figures["accuracy"] == 1 and options.method == "tatu":
        rows = count(len(plan.rows.held_out), "held-out row")
        warnings.append(f"The model is right on all {rows}, so no temperature can be fitted and it stays at 1.")
    wants_sparse = options.beta and options.lambda1 and not options.as_printed
    if wants_sparse and figures["map_entropy"] > SPARSE_MAP:
        warnings.append(
            Message(
                f"The maps are not very sparse: their entropy is {figures['map_entropy']:.2f}.",
                "For sparser ones, raise {lambda1} or {epochs}.",
                code="dense_maps",
            )
        )
    return warnings
