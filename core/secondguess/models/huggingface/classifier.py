"""Logits, embeddings, attention and dropout samples from any transformers sequence classifier."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch

from secondguess.arrays import in_pieces
from secondguess.errors import UserError, is_out_of_memory
from secondguess.models.batch import Meanwhile, Prediction
from secondguess.models.huggingface.anatomy import PROBES, UNSUPPORTED, examine
from secondguess.models.huggingface.attention import pool
from secondguess.models.huggingface.batching import MIN_FILL, UNPADDED_FILL, Batcher, in_halves_if_need_be, token_budget
from secondguess.models.huggingface.close_calls import DRIFT_SAMPLE, margins_of, recheck
from secondguess.models.huggingface.gradients import EmbeddingPath
from secondguess.models.huggingface.hardware import MPS_LOCK, choose_device, choose_precision, exclusive_use
from secondguess.models.huggingface.heads import classes_of, is_multi_label
from secondguess.models.huggingface.int8_guard import Int8Guard
from secondguess.models.huggingface.network import Network
from secondguess.models.huggingface.readers import AttentionReader, FeatureReader, Reader, WordHeadReader
from secondguess.models.huggingface.shortcuts import Shortcuts
from secondguess.models.huggingface.tokenizing import settle_reading, tokenize
from secondguess.models.huggingface.tokens import NO_OFFSETS, Tokens
from secondguess.models.huggingface.unpadded import Layers
from secondguess.models.tasks import task_of
from secondguess.models.word_head import WordFeatures, WordHead
from secondguess.options import Long, Settings, Truncation
from secondguess.phrasing import shorten
from secondguess.progress import Advance, say_once

INT8_BATCHES = 8
"""So many are joined, since its threads share out whole texts."""
ENTANGLED_HEAD = "this model's head cannot be run apart from its encoder"


_sampling = threading.Lock()
"""All models draw their dropout from torch's one generator."""


class Classifier:
    """A model on a device. Threads may share it: their batches take turns."""

    @torch.inference_mode(False)  # Finding the pooling takes a gradient, whatever mode the caller is in.
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        device: str = "auto",
        precision: str = "auto",
        max_length: int | None = None,
        long: Long | None = None,
        max_windows: int | None = None,
    ) -> None:
        self.classes = classes_of(model.config.to_dict(), model.name_or_path or "The model")
        self.task = task_of(self.classes, Settings(), multi_label=is_multi_label(model.config.to_dict()))
        chosen = choose_device(device)
        self.reading = settle_reading(model, tokenizer, Truncation(max_length, long, max_windows))
        self.max_length = self.reading.max_length or 0
        self.filler = tokenizer.unk_token_id or tokenizer.eos_token_id or 0
        self.mask: int | None = tokenizer.mask_token_id
        self.has_offsets: bool = tokenizer.is_fast
        self._tokenizer = tokenizer
        try:
            self._place(model, chosen, precision)
        except (RuntimeError, TypeError) as error:
            # MPS lacks some operators and float64, and only running the model shows whether it needs them.
            if chosen.type != "mps" or "MPS" not in str(error):
                raise
            problem = f"This model cannot run on Apple's MPS: {shorten(str(error), 200)}"
            if device != "auto":
                raise UserError(problem, "Pass {device:cpu}.") from error
            say_once(f"{problem}\nUsing the CPU instead.")
            self._place(model, torch.device("cpu"), precision)

    def _place(self, model: Any, device: torch.device, precision: str) -> None:
        """Copy the model to the device, and try it there."""
        self.device, self.precision = device, choose_precision(precision, device)
        self._lock = MPS_LOCK if device.type == "mps" else threading.RLock()
        probes = tokenize(self._tokenizer, PROBES, None, Truncation(self.max_length, "start"))
        try:
            with self._lock:
                self.network = Network(model, device, bf16=self.precision == "bf16")
                self.anatomy = examine(self.network, probes, len(self.classes))
                self.shortcuts = Shortcuts(self.network, probes, self.anatomy.pooling)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(f"The model does not fit in the memory of {device}.", "Pass {device:cpu}.") from error
        if self.reading.long == "windows" and self.anatomy.head is None:
            raise UserError(f"Windows cannot be pooled, since {ENTANGLED_HEAD}.", "Pass {long:ends} or {long:start}.")
        fill = UNPADDED_FILL if self.shortcuts.skips_padding else MIN_FILL
        self.batcher = Batcher(token_budget(device, self.anatomy.width, self.max_length), min_fill=fill)
        unpadded = self.network.unpadded if precision == "auto" and self.shortcuts.skips_padding else None
        self.int8_guard = Int8Guard(self.logits, unpadded.blocks if unpadded else [])
        self.has_dropout = not np.array_equal(self.sample(probes, seed=0), self.sample(probes, seed=1))

    @property
    def why_no_attention(self) -> str | None:
        if not self.has_offsets:
            return NO_OFFSETS
        return None if self.anatomy.attention else "its last layer gives no attention weights over the tokens"

    @cached_property
    def why_no_gradients(self) -> str | None:
        try:
            with self.embedding_path(self.tokenize(PROBES[:1], words=True), 0) as path:
                gates = path.present.repeat(2, 1).requires_grad_()
                is_finite = bool(torch.autograd.grad(path.log_odds(gates, 0).sum(), gates)[0].isfinite().all())
        except UNSUPPORTED as error:
            return f"no gradient reaches its word embeddings ({shorten(str(error), 120)})"
        return None if is_finite else "its gradients are not finite"

    @cached_property
    def why_no_states(self) -> str | None:
        if self.why_no_attention:
            return self.why_no_attention
        try:
            self.word_features(self.tokenize(PROBES, words=True))
        except UNSUPPORTED:
            return "its layers do not each give a state for every token"
        return None

    def word_features(self, tokens: Tokens, advance: Advance | None = None) -> list[WordFeatures]:
        reader, texts = FeatureReader(tokens), np.arange(len(tokens))
        self._pass(tokens, texts, bf16=self.precision == "bf16", advance=advance, reader=reader)
        return list(map(reader.features, texts.tolist()))

    @contextmanager
    def embedding_path(self, tokens: Tokens, text: int, *, in_attention: bool = False) -> Iterator[EmbeddingPath]:
        """One distinct text of `tokens`, which has words. Gradients are on, whatever mode the caller is in."""
        # On MPS the lock is held throughout, and autograd's own thread, which runs windows again, must not wait for it.
        lock = nullcontext() if self.device.type == "mps" else self._lock
        try:
            with exclusive_use(self.device), torch.inference_mode(False), torch.enable_grad():
                parts = self.network, self.anatomy, lock, tokens, text, self.mask, self.batcher.token_budget
                yield EmbeddingPath(*parts, in_attention=in_attention)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(
                f"The gradients do not fit in the memory of {self.device}.", "Pass {device:cpu}."
            ) from error

    def why_no_head_dropout(self, rate: float | None) -> str | None:
        if self.anatomy.head is None:
            return ENTANGLED_HEAD
        return None if rate or self.anatomy.head.has_dropout else "this model's head has no dropout to sample"

    def tokenize(self, texts: list[str], pairs: list[str] | None = None, *, words: bool = False) -> Tokens:
        with self._lock:
            return tokenize(self._tokenizer, texts, pairs, self.reading, words=words)

    def predict(
        self,
        tokens: Tokens,
        advance: Advance | None = None,
        *,
        attention: bool = False,
        heads: bool = False,
        word_head: WordHead | None = None,
        safe_margin: float | None = None,
        meanwhile: Meanwhile = None,
        on_recheck: Callable[[int], None] = lambda texts: None,
    ) -> Prediction:
        """One pass with dropout off. In bf16, each row's predicted class is still the fp32 model's.

        `attention` needs tokens with words, and `heads` needs `attention`. A `word_head`'s map takes the place of
        attention's. With a known `safe_margin`, the precision that a row gets does not depend on the other rows.
        """
        if attention and (reason := self.why_no_attention):
            raise UserError(f"This model has no attention saliency: {reason}.")
        by_attention = AttentionReader(tokens, heads=heads) if attention and not word_head else None
        reader = WordHeadReader(tokens, word_head, self.device) if word_head else by_attention
        # So few texts would all be done again to measure the drift.
        bf16 = self.precision == "bf16" and (len(tokens) > DRIFT_SAMPLE or safe_margin is not None)
        texts, rechecked = np.arange(len(tokens)), 0
        logits, embeddings = self._pass(tokens, texts, bf16=bf16, advance=advance, reader=reader, meanwhile=meanwhile)

        def redo(close: np.ndarray) -> np.ndarray:
            on_recheck(len(close))
            before = logits[close]
            logits[close], embeddings[close] = self._pass(tokens, close, bf16=False)
            return logits[close] - before

        if bf16:
            margins = margins_of(self.task.thresholded_logits(logits))
            if safe_margin is None:
                rechecked, safe_margin = recheck(margins, redo)
            elif rechecked := len(close := np.flatnonzero(margins < safe_margin)):
                redo(close)
        if not (np.isfinite(logits).all() and np.isfinite(embeddings).all()):
            raise UserError("The model gives NaN or infinity, so its weights are damaged. Use another checkpoint.")
        maps = list(map(reader.shares, texts.tolist())) if reader else None
        by_head = list(map(by_attention.by_head, texts.tolist())) if heads and by_attention else None
        rows = tokens.distinct_of_row
        return Prediction(logits[rows], embeddings[rows], tokens.truncated[rows], rechecked, maps, by_head, safe_margin)

    def logits(
        self,
        tokens: Tokens,
        advance: Advance | None = None,
        meanwhile: Meanwhile = None,
        *,
        int8: Layers | None = None,
    ) -> np.ndarray:
        """Each row's, with no recheck of close calls: for the many variants that explain or attack a text."""
        texts, bf16 = np.arange(len(tokens)), self.precision == "bf16"
        logits, _ = self._pass(tokens, texts, bf16=bf16, advance=advance, embed=False, meanwhile=meanwhile, int8=int8)
        return logits[tokens.distinct_of_row]

    def sample(
        self, tokens: Tokens, *, seed: int, rate: float | None = None, advance: Advance | None = None
    ) -> np.ndarray:
        """The logits of one pass with dropout on in every layer."""
        return self.samples(tokens, passes=1, seed=seed, rate=rate, advance=advance)[:, 0]

    def samples(
        self,
        tokens: Tokens,
        *,
        passes: int,
        seed: int,
        rate: float | None = None,
        advance: Advance | None = None,
        meanwhile: Meanwhile = None,
        int8: Layers | None = None,
    ) -> np.ndarray:
        """Shaped (rows, passes, classes). The passes share batches, so that few texts still fill them."""
        with _sampling, self._lock, self.network.dropout_on(seed, rate):
            logits = self.logits(tokens.repeated(passes), advance, meanwhile, int8=int8)
        return logits.reshape(passes, -1, len(self.classes)).swapaxes(0, 1)

    @torch.inference_mode()
    def head_probabilities(
        self, embeddings: np.ndarray, temperatures: list[float], *, passes: int, seed: int, rate: float | None
    ) -> np.ndarray:
        """For each temperature, the mean probabilities of `passes` runs of the head with dropout on."""
        assert self.anatomy.head is not None
        head = self.anatomy.head

        def means(piece: np.ndarray) -> np.ndarray:
            with self._lock:
                rows = torch.tensor(piece, device=self.device)
                return head.mean_probabilities(rows, temperatures, passes=passes, seed=seed, rate=rate)

        return np.hstack([one for piece in in_pieces(embeddings) for one in in_halves_if_need_be(means, piece)])

    @torch.inference_mode()
    def _pass(
        self,
        tokens: Tokens,
        texts: np.ndarray,
        *,
        bf16: bool,
        advance: Advance | None = None,
        embed: bool = True,
        reader: Reader | None = None,
        meanwhile: Meanwhile = None,
        int8: Layers | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits and embeddings for these distinct texts. The `reader` keeps what it reads of each window."""
        listed, owners = tokens.windows_of(texts)
        windows, place_of_listed = np.unique(listed, return_inverse=True)
        embed = embed or len(listed) > len(texts)
        lengths, pooling = tokens.lengths, self.anatomy.pooling
        total = lengths[windows].sum()
        logits = np.empty((len(windows), len(self.classes)), dtype=np.float32)
        embeddings = np.empty((len(windows), self.anatomy.width if embed else 0), dtype=np.float32)

        source, is_cuda = self.anatomy.attention if reader else None, self.device.type == "cuda"
        inside = bool(reader and reader.looks_inside)
        waiting: list[tuple[np.ndarray, dict[str, torch.Tensor]]] = []

        def work(batch: np.ndarray) -> None:
            with exclusive_use(self.device):
                with self._lock:
                    found, mask = self.shortcuts(
                        tokens, batch.tolist(), bf16=bf16, attention=source, inside=inside, int8=int8
                    )
                results = {"logits": found.logits.float()}
                if embed:
                    results["embeddings"] = pool(found.encoded[0].float(), mask, pooling)
                if reader:
                    results["lines"] = reader(found, mask, pooling)
                waiting.append((batch, {name: part.to("cpu", non_blocking=is_cuda) for name, part in results.items()}))
            if not is_cuda:
                collect()
            if advance:
                advance(lengths[batch].sum() / total)

        def collect() -> None:
            for batch, results in waiting:
                places = np.searchsorted(windows, batch)
                logits[places] = results["logits"].numpy()
                if embed:
                    embeddings[places] = results["embeddings"].numpy()
                if reader:
                    reader.lines.update(zip(batch.tolist(), results["lines"].numpy(), strict=True))
            waiting.clear()

        batcher = Batcher(INT8_BATCHES * self.batcher.token_budget, min_fill=UNPADDED_FILL) if int8 else self.batcher
        batcher.run(windows, lengths, self.kinds(tokens), work)
        if meanwhile:
            meanwhile()
        if is_cuda:
            torch.cuda.current_stream(self.device).synchronize()
            collect()
        if np.array_equal(listed, windows) and len(listed) == len(texts):
            return logits, embeddings
        return self._pool_windows(logits[place_of_listed], embeddings[place_of_listed], owners)

    def _pool_windows(
        self, logits: np.ndarray, embeddings: np.ndarray, owners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The head reads the mean of a text's windows' embeddings."""
        _, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
        logits, embeddings = logits[firsts], np.add.reduceat(embeddings, firsts) / counts[:, None].astype(np.float32)
        if self.anatomy.head and (several := counts > 1).any():
            with self._lock:
                logits[several] = self.anatomy.head(torch.from_numpy(embeddings[several]).to(self.device)).cpu().numpy()
        return logits, embeddings

    def kinds(self, tokens: Tokens) -> np.ndarray:
        """Windows of different kinds cannot share a batch."""
        config = self.network.model.config
        kinds = np.zeros(len(tokens.ids), dtype=np.int64) if self.anatomy.can_pad else tokens.lengths
        if not config.is_encoder_decoder:
            return kinds
        # BART refuses a batch whose rows differ in their number of end tokens, which a text can spell out.
        return kinds + (self.max_length + 1) * np.array([(ids == config.eos_token_id).sum() for ids in tokens.ids])
