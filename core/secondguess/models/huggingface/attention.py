"""Reading attention weights from a pass that runs on the fused kernel, which returns none."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

Pooling = Literal["first", "last", "mean"]

ARGUMENTS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


class AttentionCall(NamedTuple):
    """What one layer gave the kernel. The weights follow from it at the cost of the rows that are wanted."""

    query: torch.Tensor
    key: torch.Tensor
    mask: torch.Tensor | None
    causal: bool
    scale: float | None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "AttentionCall":
        """From the kernel's arguments, by name."""
        return cls(
            given["query"], given["key"], given.get("attn_mask"), given.get("is_causal", False), given.get("scale")
        )

    def weights(self, rows: torch.Tensor | None = None) -> torch.Tensor:
        """In fp32, shaped (batch, heads, queries, keys). `rows` picks one query in each sequence."""
        query, key, mask = self.query, self.key, self.mask
        if self.causal:
            mask = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool, device=key.device).tril()
        if rows is not None:
            batch = torch.arange(len(query), device=query.device)
            if mask is not None:
                mask = mask.expand(*query.shape[:3], key.shape[2])[batch, :, rows, None]
            query = query[batch, :, rows, None]
        if key.shape[1] != query.shape[1]:  # Several heads may share their keys.
            key = key.repeat_interleave(query.shape[1] // key.shape[1], dim=1)
        with torch.autocast(key.device.type, enabled=False):
            scores = query.float() @ key.float().mT * (self.scale or query.shape[-1] ** -0.5)
        if mask is not None:
            scores = scores.masked_fill(~mask, -1e30) if mask.dtype == torch.bool else scores + mask
        return scores.softmax(dim=-1)


class AttentionRecorder(TorchFunctionMode):
    """Keeps the last call of the kernel in this thread, or all of them, and leaves the model as it is."""

    def __init__(self, *, every_layer: bool = False) -> None:
        super().__init__()
        self.calls: list[AttentionCall] = []
        self._every_layer = every_layer

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is scaled_dot_product_attention:
            call = AttentionCall.of(dict(zip(ARGUMENTS, args, strict=False)) | kwargs)
            self.calls = [*self.calls, call] if self._every_layer else [call]
        return func(*args, **kwargs)


def all_weights(layer: AttentionCall | torch.Tensor) -> torch.Tensor:
    return layer.weights() if isinstance(layer, AttentionCall) else layer.float()


def pooled_attention(layer: AttentionCall | torch.Tensor, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
    """Each head's attention from the position that the head reads, shaped (batch, heads, keys)."""
    if pooling == "mean":
        return (all_weights(layer) * mask[:, None, :, None]).sum(dim=2) / mask.sum(dim=1)[:, None, None]
    rows = (mask.sum(dim=1) - 1) * (pooling == "last")
    if isinstance(layer, AttentionCall):
        return layer.weights(rows)[:, :, 0]
    return layer[torch.arange(len(rows), device=rows.device), :, rows].float()


def pool(hidden: torch.Tensor, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
    """The last hidden state as the head reads it."""
    if pooling == "first":
        return hidden[:, 0]
    if pooling == "last":
        return hidden[torch.arange(len(hidden), device=hidden.device), mask.sum(dim=1) - 1]
    return (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
