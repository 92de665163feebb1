"""Batches of rows of similar length, under a budget of tokens."""

from collections.abc import Callable

import numpy as np
import torch

from secondguess.errors import UserError, is_out_of_memory

# A CPU is fastest while a batch's activations fit its cache. A GPU needs far more to be busy.
TOKEN_BUDGETS = {"cpu": 1024, "mps": 8192, "cuda": 32768}
MIN_FILL = 0.75
"""A row shorter than this share of its batch's longest starts a new batch."""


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


def _fits_in_memory(work: Callable[[np.ndarray], None], batch: np.ndarray, retry: bool) -> bool:
    try:
        work(batch)
    except RuntimeError as error:
        if not (retry and is_out_of_memory(error)):
            raise
        return False
    return True
