"""Whether int8 may do a job, by a trial on some of the job's own texts."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
import torch

from secondguess.models.huggingface.tokens import Tokens
from secondguess.models.huggingface.unpadded import Block, Layers

LEAST_WIDTH = 256
"""A narrower model spends little of its time in linear layers."""
SAMPLED_TEXTS, VARIANTS = 32, 8
"""How many are tried. A job is worth the trial if it has four times as many texts, or twice as many variants."""
MOST_NOISE = 0.3
"""Of the signal that a job measures, both as root mean squares. The noise then adds at most 9% to its variance."""


class Logits(Protocol):
    def __call__(self, tokens: Tokens, *, int8: Layers | None = None) -> np.ndarray: ...


class Int8Guard:
    """Each check gives the int8 layers, or None where the model's own precision must do the job."""

    def __init__(self, logits: Logits, blocks: list[Block]) -> None:
        """With no `blocks`, nothing suits it."""
        features, is_large = torch.cpu.get_capabilities(), len(blocks) > 1 and blocks[0].up.in_features >= LEAST_WIDTH
        # With AMX, bf16's products are so quick that rounding each token would cost more than it saves.
        self._may_pay = is_large and features.get("avx2") and not features.get("amx_bf16")
        self._logits, self._blocks = logits, blocks

    def suits_dropout(self, tokens: Tokens) -> bool:
        return bool(self._may_pay) and len(tokens) >= 4 * SAMPLED_TEXTS

    def suits_variants(self, tokens: Tokens) -> bool:
        return bool(self._may_pay) and len(tokens) >= 2 * VARIANTS

    def for_dropout(self, tokens: Tokens, sample: Callable[[Tokens], np.ndarray]) -> Layers | None:
        """The signal is how far a `sample` of some tokens, with dropout on, moves their logits."""
        exact = self._logits(tried := _spread_over(tokens, SAMPLED_TEXTS))
        return self._judge(tried, exact, signal=sample(tried) - exact)

    def for_variants(self, tokens: Tokens) -> Layers | None:
        """The signal is how far the variants of a text differ from each other."""
        exact = self._logits(tried := _spread_over(tokens, VARIANTS))
        return self._judge(tried, exact, signal=exact - exact.mean(axis=0))

    def _judge(self, tried: Tokens, exact: np.ndarray, signal: np.ndarray) -> Layers | None:
        if self._layers is None:
            return None
        noise = self._logits(tried, int8=self._layers) - exact
        return self._layers if np.linalg.norm(noise) <= MOST_NOISE * np.linalg.norm(signal) else None

    @cached_property
    def _layers(self) -> Layers | None:
        from secondguess.models.huggingface.int8 import Int8, is_available  # Importing numba takes a moment.

        return Int8(self._blocks[:-1]) if is_available() else None


def _spread_over(tokens: Tokens, count: int) -> Tokens:
    texts = np.linspace(0, len(tokens) - 1, count).astype(int)
    return Tokens(
        tokens.inputs, [tokens.windows[text] for text in texts], np.zeros(count, dtype=bool), np.arange(count)
    )
