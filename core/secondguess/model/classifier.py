"""Logits, embeddings and dropout samples from any transformers sequence classifier."""

import threading
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from secondguess.errors import UserError
from secondguess.model.batching import TOKEN_BUDGETS, Batcher, is_out_of_memory
from secondguess.model.hardware import choose_device, choose_precision
from secondguess.model.network import Network
from secondguess.model.source import classes_of
from secondguess.model.tokens import Tokens, tokenize, usable_length

Pooling = Literal["first", "last", "mean"]
Advance = Callable[[float], None]
"""Told each further share of a pass that is done."""

PROBES = ["A short one.", "This is a rather longer sentence, so that the other one needs padding."]
DRIFT_SAMPLE = 32
DRIFT_SAFETY = 4.0
MIN_SAFE_MARGIN = 0.25


class Prediction(NamedTuple):
    logits: np.ndarray
    embeddings: np.ndarray
    truncated: np.ndarray
    rechecked: int
    """How many distinct texts were done again in fp32."""


class Classifier:
    """A model on a device. Threads may share it: their calls take turns."""

    @torch.inference_mode(False)  # Finding the pooling takes a gradient, whatever mode the caller is in.
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        device: str = "auto",
        precision: str = "auto",
        max_length: int | None = None,
    ) -> None:
        self.classes = classes_of(model.config.to_dict(), model.name_or_path or "The model")
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        self.max_length = usable_length(model, tokenizer, max_length)
        self.batcher = Batcher(TOKEN_BUDGETS[self.device.type])
        self._tokenizer = tokenizer
        self._pad_id = getattr(model.config, "pad_token_id", None)
        self._lock = threading.RLock()
        try:
            self.network = Network(model, self.device, bf16=self.precision == "bf16")
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(f"The model does not fit in the memory of {self.device}. Pass --device cpu.") from error

        probes = self.tokenize(PROBES)
        self.pooling = self._find_pooling(probes)
        with torch.inference_mode():
            alone = self._forward(probes, [0], bf16=False)[0]
            padded = self._forward(probes, [0, 1], bf16=False)[0][:1]
            self._can_pad = torch.allclose(alone, padded, rtol=1e-3, atol=1e-4)
        self.has_dropout = not np.array_equal(self.sample(probes, seed=0), self.sample(probes, seed=1))

    def tokenize(self, texts: list[str], pairs: list[str] | None = None) -> Tokens:
        with self._lock:
            return tokenize(self._tokenizer, texts, pairs, self.max_length)

    def predict(self, tokens: Tokens, advance: Advance | None = None) -> Prediction:
        """One pass with dropout off. In bf16, each row's predicted class is still the fp32 model's."""
        with self._lock:
            bf16 = self.precision == "bf16"
            logits, embeddings = self._pass(tokens, np.arange(len(tokens.ids)), bf16=bf16, advance=advance)
            rechecked = self._recheck_close_calls(tokens, logits, embeddings) if bf16 else 0
        if not (np.isfinite(logits).all() and np.isfinite(embeddings).all()):
            raise UserError("The model gives NaN or infinity, so its weights are damaged. Use another checkpoint.")
        rows = tokens.distinct_of_row
        return Prediction(logits[rows], embeddings[rows], tokens.truncated[rows], rechecked)

    def sample(
        self, tokens: Tokens, *, seed: int, rate: float | None = None, advance: Advance | None = None
    ) -> np.ndarray:
        """The logits of one pass with dropout on in every layer."""
        with self._lock, self.network.dropout_on(seed, rate):
            rows = np.arange(len(tokens.ids))
            logits, _ = self._pass(tokens, rows, bf16=self.precision == "bf16", advance=advance, embed=False)
        return logits[tokens.distinct_of_row]

    def _recheck_close_calls(self, tokens: Tokens, logits: np.ndarray, embeddings: np.ndarray) -> int:
        """Redo in fp32 each row whose top two logits are within a few times bf16's largest measured drift.

        The drift is measured on a sample and on every row that is redone, so the margin widens as needed.
        """
        top_two = np.sort(logits, axis=1)[:, -2:]
        margins = np.nan_to_num(top_two[:, 1] - top_two[:, 0], nan=0.0, posinf=0.0)
        exact = np.zeros(len(logits), dtype=bool)
        due = margins < MIN_SAFE_MARGIN
        due[np.random.default_rng(0).permutation(len(logits))[:DRIFT_SAMPLE]] = True
        while due.any():
            rows = np.flatnonzero(due)
            redone, embeddings[rows] = self._pass(tokens, rows, bf16=False)
            drift = np.nan_to_num(np.ptp(redone - logits[rows], axis=1), nan=np.inf).max()
            logits[rows], exact[rows] = redone, True
            due = ~exact & (margins < DRIFT_SAFETY * float(drift))
        return int(exact.sum())

    @torch.inference_mode()
    def _pass(
        self,
        tokens: Tokens,
        rows: np.ndarray,
        *,
        bf16: bool,
        advance: Advance | None = None,
        embed: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits and embeddings for `rows`, which must be in rising order."""
        lengths = tokens.lengths
        total = lengths[rows].sum()
        logits = np.empty((len(rows), len(self.classes)), dtype=np.float32)
        embeddings = np.empty((len(rows), self._width if embed else 0), dtype=np.float32)

        def work(batch: np.ndarray) -> None:
            batch_logits, hidden, mask = self._forward(tokens, batch.tolist(), bf16=bf16)
            places = np.searchsorted(rows, batch)
            logits[places] = batch_logits.float().cpu().numpy()
            if embed:
                embeddings[places] = _pool(hidden.float(), mask, self.pooling).cpu().numpy()
            if advance:
                advance(lengths[batch].sum() / total)

        self.batcher.run(rows, lengths, self._kinds(tokens), work)
        return logits, embeddings

    def _kinds(self, tokens: Tokens) -> np.ndarray:
        config = self.network.model.config
        kinds = np.zeros(len(tokens.ids), dtype=np.int64) if self._can_pad else tokens.lengths
        if config.is_encoder_decoder:
            # BART refuses a batch whose rows differ in their number of end tokens, which a text can spell out.
            kinds += (self.max_length + 1) * np.array([(ids == config.eos_token_id).sum() for ids in tokens.ids])
        return kinds

    def _forward(
        self, tokens: Tokens, batch: list[int], *, bf16: bool
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The logits, the last hidden state and the attention mask of one batch, padded on the right."""
        lengths = np.array([len(tokens.ids[row]) for row in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        pad_id = self._pad_id
        if pad_id is None:
            # GPT-2 has no padding token and reads the last token that is not one: borrow an id that ends no row.
            last_ids = {int(tokens.ids[row][-1]) for row in batch}
            pad_id = self.network.model.config.pad_token_id = min(set(range(len(batch) + 1)) - last_ids)
        arrays = {"attention_mask": mask.astype(np.int64)}
        for name, sequences in tokens.inputs.items():
            arrays[name] = np.full(mask.shape, pad_id if name == "input_ids" else 0, dtype=np.int64)
            arrays[name][mask] = np.concatenate([sequences[row] for row in batch])
        inputs = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
        return *self.network(inputs, bf16=bf16), inputs["attention_mask"]

    @torch.enable_grad()
    def _find_pooling(self, probes: Tokens) -> Pooling:
        """The gradient of a logit shows which positions the head reads, whatever the architecture."""
        logits, hidden, _ = self._forward(probes, [1], bf16=False)
        if logits.shape != (1, len(self.classes)):
            raise UserError("This model does not give one set of logits for each text. Use a sequence classifier.")
        self._width = hidden.shape[-1]
        (gradient,) = torch.autograd.grad(logits[0, 0], hidden, allow_unused=True)
        read = [0] if gradient is None else gradient[0].abs().sum(dim=-1).nonzero()[:, 0].tolist()
        return "first" if read in ([], [0]) else "last" if len(read) == 1 else "mean"


def _pool(hidden: torch.Tensor, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
    if pooling == "first":
        return hidden[:, 0]
    if pooling == "last":
        return hidden[torch.arange(len(hidden), device=hidden.device), mask.sum(dim=1) - 1]
    return (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
