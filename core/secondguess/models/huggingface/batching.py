"""Batches of rows of similar length, under a budget of tokens."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from secondguess.errors import UserError, is_out_of_memory

T = TypeVar("T")

# A CPU is fastest while a batch's activations fit its cache. A GPU needs far more to be busy.
TOKEN_BUDGETS = {"cpu": 1024, "mps": 8192, "cuda": 32768}
MIN_FILL = 0.75
"""A row shorter than this share of its batch's longest starts a new batch."""
UNPADDED_FILL = 0.4
"""The same where only the embeddings are padded."""
ACTIVATION_SHARE = 0.25
"""Of a GPU's memory. Its total, and not what is free, so that the same card always makes the same batches."""


def token_budget(device: torch.device, width: int, longest: int) -> int:
    """For a model of this `width` that reads up to so many tokens. On CUDA, a power of two that fits the memory."""
    if device.type != "cuda":
        return TOKEN_BUDGETS[device.type]
    # About 24 values of its width are alive for each token, and without a fused kernel its attention twice over.
    token_bytes = 4 * (24 * width + 2 * (width // 64) * longest)
    fitting = ACTIVATION_SHARE * torch.cuda.get_device_properties(device).total_memory / token_bytes
    return int(np.clip(2 ** np.floor(np.log2(fitting)), TOKEN_BUDGETS["cpu"], TOKEN_BUDGETS["cuda"]))


class Batcher:
    """Remembers a budget that has been halved, so that later passes do not run out of memory again."""

    def __init__(self, token_budget: int, *, min_fill: float = MIN_FILL) -> None:
        self.token_budget = token_budget
        self._min_fill = min_fill

    def run(
        self,
        rows: np.ndarray,
        lengths: np.ndarray,
        kinds: np.ndarray,
        work: Callable[[np.ndarray], None],
        *,
        retry: bool = True,
    ) -> None:
        """Call `work` on batches of `rows`, longest first. Rows of different `kinds` never share a batch."""
        order = rows[np.lexsort((-lengths[rows], kinds[rows]))]
        start = 0
        while start < len(order):
            longest = int(lengths[order[start]])
            batch = order[start : start + max(self.token_budget // max(longest, 1), 1)]
            batch = batch[(kinds[batch] == kinds[batch[0]]) & (lengths[batch] >= self._min_fill * longest)]
            if _fits_in_memory(work, batch, retry):
                start += len(batch)
            elif len(batch) > 1:
                self.token_budget = len(batch) // 2 * longest
                torch.cuda.empty_cache()
            else:
                raise UserError(
                    f"The device ran out of memory on a single text of {longest:,} tokens.",
                    "Pass a smaller {max_length}, or {device:cpu}.",
                )


def in_halves_if_need_be(work: Callable[[np.ndarray], T], rows: np.ndarray) -> list[T]:
    """The results of `work` on the rows, or on parts of them in order where the memory runs out."""
    try:
        return [work(rows)]
    except RuntimeError as error:
        if len(rows) < 2 or not is_out_of_memory(error):
            raise
    torch.cuda.empty_cache()
    return [found for half in np.array_split(rows, 2) for found in in_halves_if_need_be(work, half)]


def _fits_in_memory(work: Callable[[np.ndarray], None], batch: np.ndarray, retry: bool) -> bool:
    try:
        work(batch)
    except RuntimeError as error:
        if not (retry and is_out_of_memory(error)):
            raise
        return False
    return True
