"""A private copy of the user's model, set up for fast inference."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

DROPOUT_RATE_NAMES = ("dropout", "attention_dropout", "activation_dropout")
"""Attributes in which models keep the rates that they pass to functional dropout."""


class Network:
    """Runs the encoder in bf16 or fp32 and the head always in fp32, where rounding would make ties.

    The copy shares its weights with the original wherever they are already in fp32 on the device, and
    the original is never changed.
    """

    def __init__(self, model: Any, device: torch.device, *, bf16: bool) -> None:
        shared = {
            id(p): nn.Parameter(p.detach().to(device, torch.float32))
            for p in model.parameters()
            if p.is_floating_point()
        }
        self.model = copy.deepcopy(model, shared).to(device).eval()
        self.model.config.use_cache = False
        self.device = device
        self._in_bf16 = False
        self._hidden: torch.Tensor | None = None

        encoder = self.model.base_model
        if encoder is self.model:  # Custom code may not say where its encoder is.
            encoder = max(self.model.children(), key=lambda child: sum(p.numel() for p in child.parameters()))
        self._wrap_encoder(encoder)
        for module in self.model.modules():
            if isinstance(getattr(module, "layerdrop", None), float):
                module.layerdrop = 0.0  # Skipping whole layers is a training trick, not dropout.
        if device.type == "cpu":
            _use_fast_cpu_layers(self.model, encoder, torch.bfloat16 if bf16 else torch.float32)

    def __call__(self, inputs: dict[str, torch.Tensor], *, bf16: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits and the last hidden state."""
        self._in_bf16 = bf16
        logits = self.model(**inputs, return_dict=True).logits
        hidden, self._hidden = self._hidden, None
        assert hidden is not None
        return logits, hidden

    @contextmanager
    def dropout_on(self, seed: int, rate: float | None = None) -> Iterator[None]:
        """Seeded dropout in every layer, at the model's own rates or all at `rate`."""
        own_rates = [
            (module, name, getattr(module, name))
            for module in self.model.modules()
            for name in (("p",) if isinstance(module, nn.Dropout) else DROPOUT_RATE_NAMES)
            if rate is not None and isinstance(getattr(module, name, None), int | float)
        ]
        accelerators = [] if self.device.type == "cpu" else [self.device]
        with torch.random.fork_rng(accelerators, device_type=self.device.type):
            try:
                torch.manual_seed(seed)
                for module, name, _ in own_rates:
                    setattr(module, name, rate)
                # Attention dropout follows its own module's flag, so nn.Dropout alone is not enough.
                for module in self.model.modules():
                    module.training = not isinstance(module, nn.modules.batchnorm._BatchNorm)
                yield
            finally:
                self.model.eval()
                for module, name, own in own_rates:
                    setattr(module, name, own)

    def _wrap_encoder(self, encoder: Any) -> None:
        encode = encoder.forward

        def forward(*args: Any, **kwargs: Any) -> Any:
            with self._autocast(self._in_bf16):
                output = encode(*args, **kwargs)
            if getattr(output, "last_hidden_state", None) is not None:
                output.last_hidden_state = output.last_hidden_state.float()
            self._hidden = output[0]
            return output

        encoder.forward = forward
        # BERT keeps the first layer of its head inside the encoder.
        if isinstance(pooler := getattr(encoder, "pooler", None), nn.Module):
            pool = pooler.forward

            def pool_in_fp32(hidden: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
                with self._autocast(False):
                    return pool(hidden.float(), *args, **kwargs)

            pooler.forward = pool_in_fp32

    def _autocast(self, enabled: bool) -> torch.autocast:
        return torch.autocast(self.device.type, dtype=torch.bfloat16, enabled=enabled)


class _PackedLinear(nn.Linear):
    """A linear layer that runs on oneDNN, with its weight converted and laid out once, not in every call."""

    packed_dtype: torch.dtype
    packed: torch.Tensor | None = None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():
            return super().forward(input)
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        if dtype == self.packed_dtype and self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(dtype), 1024)
        weight = self.packed if dtype == self.packed_dtype else self.weight.to(dtype)
        bias = None if self.bias is None else self.bias.to(dtype)
        return torch.ops.mkldnn._linear_pointwise(input.to(dtype), weight, bias, "none", [], "")


class _FastDropout(nn.Dropout):
    """Dropout that cuts four masks from each 64-bit draw. On a CPU, bernoulli_ takes a fifth of a pass."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        dropped = round(self.p * 2**16)
        if not self.training or not 0 < dropped < 2**16:
            return super().forward(input)
        draws = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - 2**15
        return (input * kept.view(torch.uint8)).mul_(2**16 / (2**16 - dropped))


def _use_fast_cpu_layers(model: nn.Module, encoder: nn.Module, dtype: torch.dtype) -> None:
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.__class__ = _FastDropout
    if _can_pack(dtype):
        for module in encoder.modules():
            if type(module) is nn.Linear:
                module.__class__ = _PackedLinear
                module.packed_dtype = dtype  # type: ignore[assignment]


def _can_pack(dtype: torch.dtype) -> bool:
    """The oneDNN operators are those that torch.compile emits. They are not public, so try them first."""
    layer = _PackedLinear(8, 8, device="meta").to_empty(device="cpu")
    layer.packed_dtype = dtype
    nn.init.eye_(layer.weight)
    nn.init.ones_(layer.bias)
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            return bool((layer(torch.ones(1, 2, 8)) == 2).all())
    except (AttributeError, RuntimeError):
        return False
