"""Dropout where torch's own will not do: on a CPU its masks can cost as much as the layer that they follow, and on MPS
its attention kernel has none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from secondguess.models.huggingface.attention import ARGUMENTS, AttentionCall

STEPS = 2**16
"""Rates are rounded to so many steps, so that each 64-bit draw serves four values."""


class FastDropout(nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return fast_dropout(input, self.p) if self.training else input


class FastFunctionalDropout(TorchFunctionMode):
    """Takes over the dropout that no module does: inside the attention kernel, and by the plain function."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.scaled_dot_product_attention:
            given = dict(zip(ARGUMENTS, args, strict=False)) | kwargs
            if given.get("dropout_p") and not given.pop("enable_gqa", False):
                return attend_with_dropout(**given)
        elif func is functional.dropout and kwargs["training"] and not kwargs["inplace"] and _is_usable(kwargs["p"]):
            return fast_dropout(args[0], kwargs["p"])
        return func(*args, **kwargs)


class UnfusedAttentionDropout(TorchFunctionMode):
    """Does attention with dropout step by step. Without gradients, MPS's fused kernel refuses a rate above 0."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.scaled_dot_product_attention:
            given = dict(zip(ARGUMENTS, args, strict=False)) | kwargs
            if rate := given.get("dropout_p"):
                weights, value = AttentionCall.of(given).weights(), given["value"]
                value = value.repeat_interleave(weights.shape[1] // value.shape[1], dim=1)
                return functional.dropout(weights, rate).to(value.dtype) @ value
        return func(*args, **kwargs)


def fast_dropout(values: torch.Tensor, rate: float) -> torch.Tensor:
    if not _is_usable(rate):
        return functional.dropout(values, rate)
    kept, scale = _draw(values, rate)
    return (values * kept).mul_(scale)


def attend_with_dropout(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    dropout_p: float,
    attn_mask: torch.Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
) -> torch.Tensor:
    """The fused kernel has no dropout on a CPU. Both scalings are done on the small tensors."""
    scores = (query * (scale or query.shape[-1] ** -0.5)) @ key.mT
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if attn_mask is not None:
        scores += torch.where(attn_mask, 0.0, -1e30).to(scores.dtype) if attn_mask.dtype == torch.bool else attn_mask
    if not _is_usable(dropout_p):
        return functional.dropout(scores.softmax(dim=-1), dropout_p) @ value
    kept, gain = _draw(scores, dropout_p)
    return (scores.softmax(dim=-1).mul_(kept) @ value).mul_(gain)


def _is_usable(rate: float) -> bool:
    return 0 < round(rate * STEPS) < STEPS


def _draw(values: torch.Tensor, rate: float) -> tuple[torch.Tensor, float]:
    """A mask, and the factor that keeps the mean. torch's generator seeds one that is several times as fast."""
    dropped, size = round(rate * STEPS), values.numel()
    draws = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(size // 4 + 1).view(np.uint16)[:size]
    return torch.from_numpy((draws >= dropped).view(np.uint8)).view(values.shape), STEPS / (STEPS - dropped)
