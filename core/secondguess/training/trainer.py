"""The training loop."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from safetensors.torch import load_file

from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.metrics import map_entropy
from secondguess.models.huggingface.classifier import Classifier
from secondguess.progress import Advance
from secondguess.training.batches import TOKEN_BUDGETS, epoch_batches, with_few_windows, within_budget
from secondguess.training.checkpoint import State, save_checkpoint
from secondguess.training.distributed import add_up_gradients
from secondguess.training.held_out import held_out_figures
from secondguess.training.losses import Examples, Losses, Objective
from secondguess.training.options import Schedule, TrainingOptions

WEIGHT_DECAY = 0.01
NEW_LAYER_FACTOR, NEW_LAYER_RATE = 50, 5e-3
"""A random output layer must move much further than the pretrained weights."""
TEMPERATURE_RATE = 0.01
CHECKPOINT_SECONDS = 120
CHECKPOINT_TIME_SHARE = 0.02


class Trainer:
    """Trains the classifier's own network, and leaves it with the weights of the best epoch."""

    def __init__(
        self,
        classifier: Classifier,
        accelerator: Accelerator,
        options: TrainingOptions,
        schedule: Schedule,
        state: State,
        checkpoint: Path,
        *,
        has_new_head: bool,
    ) -> None:
        self.state = state
        self._classifier, self._accelerator, self._schedule = classifier, accelerator, schedule
        self._seed, self._checkpoint = options.seed, checkpoint
        self._objective = Objective(classifier, options)
        self._weights = dict(classifier.network.model.named_parameters())
        self._weights["log_temperature"] = self._objective.log_temperature
        self._best: dict[str, torch.Tensor] = {}
        self._adam = torch.optim.AdamW(self._groups(has_new_head), fused=classifier.device.type != "mps")
        self._optimizer = accelerator.prepare_optimizer(self._adam)
        self._budget = TOKEN_BUDGETS[classifier.device.type]
        self._saved_at, self._save_seconds, self._is_whole = time.monotonic(), 0.0, True
        table = classifier.network.model.get_input_embeddings()
        if classifier.device.type == "cpu" and isinstance(table, torch.nn.Embedding):
            # Each pass adds its few rows to one lasting gradient. Making a whole new one took a fifth of a step.
            table.sparse, table.weight.grad = True, torch.zeros_like(table.weight)
        if state.step:
            self._restore()

    def run(self, training: Examples, held_out: Examples, advance: Advance, report: Callable[[str], None]) -> None:
        state, schedule, device = self.state, self._schedule, self._classifier.device
        advance(state.step / schedule.steps)
        try:
            with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
                while not self._is_done():
                    self._train_epoch(training, advance)
                    self._judge_epoch(len(training.labels), held_out)
                    report(_epoch_line(state.curves[-1], schedule.epochs))
                    if time.monotonic() - self._saved_at > self._save_seconds / CHECKPOINT_TIME_SHARE:
                        self._save()
        except KeyboardInterrupt:
            if self._is_whole and state.step:
                self._save()
            raise
        advance(1 - state.step / schedule.steps)
        self._set_weights(self._best)

    def _is_done(self) -> bool:
        epochs, best = len(self.state.curves), self.state.best_epoch
        return epochs == self._schedule.epochs or (best is not None and epochs - best >= self._schedule.patience)

    def _train_epoch(self, examples: Examples, advance: Advance) -> None:
        state, schedule, epoch = self.state, self._schedule, len(self.state.curves)
        if not self._objective.beta:  # The paper's attention term is over a text's whole map.
            drawn = with_few_windows(examples.tokens, np.random.default_rng([self._seed, epoch, 0]))
            examples = examples._replace(tokens=drawn)
        sizes = examples.tokens.sizes[examples.tokens.distinct_of_row]
        batches = epoch_batches(sizes, schedule.batch_size, np.random.default_rng([self._seed, epoch]))
        self._classifier.network.model.train()
        for batch in batches[state.step - epoch * schedule.steps_per_epoch :]:
            self._step(examples, batch, sizes)
            advance(1 / schedule.steps)
            if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                self._save()

    @torch.enable_grad()
    def _step(self, examples: Examples, batch: np.ndarray, sizes: np.ndarray) -> None:
        accelerator, state, parameters = self._accelerator, self.state, list(self._weights.values())
        generator = np.random.default_rng([self._seed, state.step, accelerator.process_index + 1])
        torch.manual_seed(int(generator.integers(2**63)))
        attention = self._schedule.shapes_attention(state.step)
        sums = torch.zeros(len(Losses._fields), device=self._classifier.device)
        self._optimizer.zero_grad(set_to_none=False)
        for part in within_budget(batch[accelerator.process_index :: accelerator.num_processes], sizes, self._budget):
            losses, _ = self._objective(examples, part, generator, attention=attention)
            accelerator.backward(self._objective.total(losses) / len(batch))
            sums += torch.stack(losses).detach()
        add_up_gradients(accelerator, parameters)
        found = accelerator.reduce(sums, reduction="sum").tolist()
        norm = accelerator.clip_grad_norm_(parameters, 1.0)
        # Under fp16 an overflowing gradient is routine: the scaler skips that step.
        if not math.isfinite(sum(found) + (0.0 if accelerator.scaler else float(norm))):
            raise UserError(_diverged(state.step, self._schedule))

        self._is_whole = False
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * self._schedule.rate_factor(state.step)
        self._optimizer.step()
        state.step, state.sums = state.step + 1, [old + new for old, new in zip(state.sums, found, strict=True)]
        self._is_whole = True

    @torch.no_grad()
    def _judge_epoch(self, rows: int, examples: Examples) -> None:
        """The best epoch has the lowest held-out loss: the scaled NLL, plus TATU's attention term."""
        state, classifier, objective, tokens = self.state, self._classifier, self._objective, examples.tokens
        classifier.network.after_training()
        logits, attention = np.empty((len(examples.labels), len(classifier.classes))), 0.0
        generator = np.random.default_rng(self._seed)
        for part in within_budget(np.arange(len(logits)), tokens.sizes[tokens.distinct_of_row], self._budget):
            losses, part_logits = objective(examples, part, generator, attention=True)
            logits[part], attention = part_logits.cpu().numpy(), attention + float(losses.attention) / len(logits)
        if not (np.isfinite(logits).all() and math.isfinite(attention)):
            raise UserError(_diverged(state.step, self._schedule))
        figures = held_out_figures(logits, examples.labels, examples.weights)
        if tokens.words and (maps := classifier.predict(tokens, attention=True).attention):
            entropies = [entropy for entropy in map(map_entropy, maps) if not math.isnan(entropy)]
            figures["map_entropy"] = float(np.mean(entropies or [0.0]))
        line: dict[str, Any] = {"epoch": len(state.curves) + 1, "step": state.step}
        line |= {f"{name}_loss": total / rows for name, total in zip(Losses._fields, state.sums, strict=True)}
        line["learned_temperature"] = float(objective.log_temperature.exp())
        line["held_out_loss"] = figures["nll"] + objective.beta * attention
        line |= {f"held_out_{name}": value for name, value in figures.items()}
        (line,) = broadcast_object_list([line])  # Every process must stop at the same epoch.

        self._is_whole = False
        state.curves, state.sums = [*state.curves, line], [0.0] * len(state.sums)
        may_be_kept = not objective.beta or self._schedule.shapes_attention(state.step - 1)
        lowest = state.curves[state.best_epoch - 1]["held_out_loss"] if state.best_epoch else math.inf
        if may_be_kept and line["held_out_loss"] < lowest:
            state.best_epoch = line["epoch"]
            self._best = {name: weight.detach().to("cpu", copy=True) for name, weight in self._weights.items()}
        self._is_whole = True

    def _groups(self, has_new_head: bool) -> list[dict[str, Any]]:
        rate, network = self._schedule.learning_rate, self._classifier.network
        in_encoder = {id(weight) for weight in network.encoder.parameters()}
        groups: dict[tuple[float, float], list[torch.Tensor]] = {}
        for weight in self._weights.values():
            peak = rate
            if weight is self._objective.log_temperature:
                peak = TEMPERATURE_RATE
            elif has_new_head and id(weight) not in in_encoder and len(weight) == len(self._classifier.classes):
                peak = min(NEW_LAYER_FACTOR * rate, max(NEW_LAYER_RATE, rate))
            groups.setdefault((peak, WEIGHT_DECAY * (weight.ndim > 1)), []).append(weight)
        return [{"params": weights, "peak": peak, "weight_decay": decay} for (peak, decay), weights in groups.items()]

    @torch.no_grad()
    def _set_weights(self, weights: dict[str, torch.Tensor]) -> None:
        for name, weight in self._weights.items():
            weight.copy_(weights[name])
        self._classifier.network.after_training()

    def _save(self) -> None:
        started = time.monotonic()
        if self._accelerator.is_main_process:
            tensors = {f"best/{name}": weight for name, weight in self._best.items()}
            for name, weight in self._weights.items():
                kinds = {"now": weight, **self._adam.state.get(weight, {})}
                tensors |= {f"{kind}/{name}": tensor for kind, tensor in kinds.items()}
            self.state.scaler = self._accelerator.scaler.state_dict() if self._accelerator.scaler else {}
            save_checkpoint(self._checkpoint, self.state, tensors)
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - started

    def _restore(self) -> None:
        kinds: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in load_file(self._checkpoint).items():
            kind, _, name = key.partition("/")
            kinds.setdefault(kind, {})[name] = tensor.clone()  # The file is mapped, and will be replaced.
        self._best = kinds.pop("best", {})
        self._set_weights(kinds.pop("now"))
        names = {id(weight): name for name, weight in self._weights.items()}
        order = [names[id(weight)] for group in self._adam.param_groups for weight in group["params"]]
        moments = {
            position: {kind: tensors[name] for kind, tensors in kinds.items()}
            for position, name in enumerate(order)
            if name in kinds.get("step", {})
        }
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
        if self._accelerator.scaler and self.state.scaler:
            self._accelerator.scaler.load_state_dict(self.state.scaler)


def _diverged(step: int, schedule: Schedule) -> Message:
    return Message(
        f"The loss became NaN or infinite at step {step + 1:,} of {schedule.steps:,}, and no model was written.",
        "Try a {learning_rate} below {}, smaller loss weights, or {precision:fp32}.",
        f"{schedule.learning_rate:g}",
    )


def _epoch_line(line: dict[str, Any], epochs: int) -> str:
    entropy = f", map entropy {line['held_out_map_entropy']:.2f}" if "held_out_map_entropy" in line else ""
    return (
        f"Epoch {line['epoch']} of {epochs}: held-out accuracy {line['held_out_accuracy']:.1%}, "
        f"NLL {line['held_out_nll']:.3f}{entropy}"
    )
