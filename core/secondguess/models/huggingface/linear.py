"""Linear layers whose weights are converted and laid out once, and not in every call."""

import os
from typing import Any

import torch
from torch import nn
from torch.nn import functional

# oneDNN and torch's wrapper of it each keep kernels for 1,024 shapes. Ours keep changing, so that costs a gigabyte in
# training and gains nothing. Both read their limit when they are first used.
for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(variable, "64")

# With AVX-512, oneDNN is far ahead on some processors. Without it, MKL is a little ahead on full batches.
MKL_IS_QUICKER = torch.backends.mkl.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX2"
MKL_FROM_ROWS = 256


class PackedLinear(nn.Linear):
    """Keeps a copy of its weight in `packed_dtype` for the passes that take no gradient."""

    packed_dtype: torch.dtype
    packed: torch.Tensor | None = None
    on_onednn: bool

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        kind = input.device.type
        if torch.is_grad_enabled():
            is_frozen = self.on_onednn and not (self.weight.requires_grad or torch.is_autocast_enabled(kind))
            return _FrozenProduct.apply(input, self) if is_frozen and not MKL_IS_QUICKER else super().forward(input)
        return self.product(
            input.to(torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float)
        )

    def product(self, values: torch.Tensor, *, gelu: bool = False) -> torch.Tensor:
        """In the precision of the `values`."""
        dtype, is_full = values.dtype, values.numel() >= MKL_FROM_ROWS * self.in_features
        bias = None if self.bias is None else self.bias.to(dtype)
        if dtype == torch.float32 and MKL_IS_QUICKER and is_full:
            found = functional.linear(values, self.weight, bias)
        elif self.on_onednn:
            after: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(values, self._weight_in(dtype), bias, *after)
        else:
            found = functional.linear(values, self._weight_in(dtype), bias)
        return torch.ops.aten.gelu_(found) if gelu else found

    def _weight_in(self, dtype: torch.dtype) -> torch.Tensor:
        if dtype != self.packed_dtype or (dtype == self.weight.dtype and not self.on_onednn):
            return self.weight.to(dtype)
        if self.packed is None:
            weight = self.weight.detach().to(dtype)
            self.packed = torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if self.on_onednn else weight
        return self.packed


class _FrozenProduct(torch.autograd.Function):
    """A layer on oneDNN in both directions, with a gradient for its input alone."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, layer: PackedLinear) -> torch.Tensor:
        context.layer = layer
        return layer.product(values)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        transposed = context.layer.weight.detach().T
        return torch.ops.mkldnn._linear_pointwise(gradient.contiguous(), transposed, None, "none", [], ""), None


def use_packed_layers(encoder: nn.Module, dtype: torch.dtype, *, on_onednn: bool) -> None:
    for module in encoder.modules():
        if type(module) is nn.Linear:
            module.__class__ = PackedLinear
            vars(module).update(packed_dtype=dtype, on_onednn=on_onednn)


def has_onednn(dtype: torch.dtype) -> bool:
    """Its operators are those that torch.compile emits. They are not public, so they are tried first."""
    layer = PackedLinear(8, 8, device="meta").to_empty(device="cpu")
    layer.packed_dtype, layer.on_onednn = dtype, True
    nn.init.eye_(layer.weight)
    nn.init.constant_(layer.bias, 7.0)
    try:
        with torch.no_grad():
            return bool((layer.product(torch.ones(1, 2, 8, dtype=dtype), gelu=True) == 8).all())
    except (AttributeError, RuntimeError):
        return False
