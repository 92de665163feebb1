"""A private copy of the user's model, set up for fast inference."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, NamedTuple

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from secondguess.models.huggingface.attention import AttentionCall, AttentionRecorder
from secondguess.models.huggingface.dropout import FastDropout, FastFunctionalDropout, UnfusedAttentionDropout
from secondguess.models.huggingface.tokens import Tokens

# oneDNN and torch's wrapper of it each keep kernels for 1,024 shapes. Ours keep changing, so that costs a gigabyte in
# training and gains nothing. Both read their limit when they are first used.
for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(variable, "64")

AttentionSource = Literal["kernel", "output"]
"""The fused kernel's arguments, or `output_attentions` for a model that does not use the kernel."""

# Not cuDNN, which builds a plan for each new shape, and batches sorted by length seldom repeat one.
CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# With AVX-512, oneDNN is far ahead on some processors. Without it, MKL is a little ahead on full batches.
MKL_IS_QUICKER = torch.backends.mkl.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX2"
MKL_FROM_ROWS = 256
SAMPLING_MODES = {"cpu": FastFunctionalDropout, "mps": UnfusedAttentionDropout, "cuda": nullcontext}
DROPOUT_RATE_NAMES = ("dropout", "attention_dropout", "activation_dropout")
"""Attributes in which models keep the rates that they pass to functional dropout."""


class Pass(NamedTuple):
    logits: torch.Tensor
    encoded: Any
    """The encoder's output, whose first item is the last hidden state."""
    attention: AttentionCall | torch.Tensor | None
    """Of the last layer."""
    layers: Sequence[AttentionCall | torch.Tensor] = ()
    """Every layer's attention, on request."""
    states: Sequence[torch.Tensor] = ()
    """The embeddings and every layer's output, on the same request."""


class Network:
    """Runs the encoder in bf16 or fp32 and the head always in fp32, where rounding would make ties.

    The copy shares its weights with the original wherever they are already in fp32 on the device, and
    the original is never changed. Without `small_batches`, no second copy is kept only to speed those up.
    """

    def __init__(self, model: Any, device: torch.device, *, bf16: bool, small_batches: bool = True) -> None:
        shared: dict[int, Any] = {
            id(p): nn.Parameter(p.detach().to(device, torch.float32))
            for p in model.parameters()
            if p.is_floating_point()
        }
        if device.type == "mps":  # It has no float64, in which a loss's class weights often come.
            shared |= {id(buffer): buffer.float() for buffer in model.buffers() if buffer.dtype == torch.float64}
        self.model = copy.deepcopy(model, shared).to(device).eval()
        self.model.config.use_cache = False
        self.device = device
        self.half_precision = torch.bfloat16
        """Training on a GPU that lacks bf16 sets it to fp16."""
        self._in_bf16 = self._is_sampling = False
        self._encoded: Any = None
        self._pad_id = getattr(model.config, "pad_token_id", None)

        self.encoder = encoder = find_encoder(self.model)
        self._wrap_encoder(encoder)
        for module in self.model.modules():
            if isinstance(getattr(module, "layerdrop", None), float):
                module.layerdrop = 0.0  # Skipping whole layers is a training trick, not dropout.
        if device.type == "cpu":
            _use_fast_dropout(self.model)
            if bf16 or small_batches or not MKL_IS_QUICKER:
                _use_packed_layers(encoder, torch.bfloat16 if bf16 else torch.float32)

    def __call__(
        self,
        inputs: dict[str, torch.Tensor],
        *,
        bf16: bool,
        attention: AttentionSource | None = None,
        inside: bool = False,
    ) -> Pass:
        """`inside` asks for the `layers` and the `states`."""
        self._in_bf16 = bf16
        recorder = AttentionRecorder(every_layer=inside)
        options = {"output_attentions": True} if attention == "output" else {}
        options |= {"output_hidden_states": True} if inside else {}
        kernels = sdpa_kernel(CUDA_KERNELS) if self.device.type == "cuda" else nullcontext()
        masks = SAMPLING_MODES[self.device.type]() if self._is_sampling else nullcontext()
        with kernels, masks, recorder if attention == "kernel" else nullcontext():
            output = self.model(**inputs, **options, return_dict=True)
        encoded, self._encoded = self._encoded, None
        layers = recorder.calls or output.get("cross_attentions") or output.get("attentions")
        found = Pass(output.logits, encoded, layers[-1] if attention and layers else None)
        states = output.get("hidden_states") or output.get("encoder_hidden_states")
        return found._replace(layers=layers or (), states=states or ()) if inside else found

    def inputs(self, tokens: Tokens, windows: list[int]) -> dict[str, torch.Tensor]:
        """One batch, on the device."""
        pad_id = self._pad_id
        if pad_id is None:
            # GPT-2 has no padding token and reads the last token that is not one: borrow an id that ends no row.
            last_ids = {int(tokens.ids[window][-1]) for window in windows}
            pad_id = self.model.config.pad_token_id = min(set(range(len(windows) + 1)) - last_ids)
        arrays = {name: torch.from_numpy(array) for name, array in tokens.padded(windows, pad_id).items()}
        if self.device.type == "cuda":  # From pinned memory, a copy does not wait for the batches before it.
            return {name: array.pin_memory().to(self.device, non_blocking=True) for name, array in arrays.items()}
        return {name: array.to(self.device) for name, array in arrays.items()}

    def after_training(self) -> None:
        """Switch dropout off, and drop the packed copies of weights that have changed."""
        for module in self.model.eval().modules():
            if isinstance(module, _PackedLinear):
                module.packed = None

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
                self._is_sampling = True
                yield
            finally:
                self._is_sampling = False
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
            self._encoded = output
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
        return torch.autocast(self.device.type, dtype=self.half_precision, enabled=enabled)


def find_encoder(model: Any) -> Any:
    if model.base_model is model:  # Custom code may not say where its encoder is.
        return max(model.children(), key=lambda child: sum(p.numel() for p in child.parameters()))
    return model.base_model


class _PackedLinear(nn.Linear):
    """A linear layer that runs on oneDNN, with its weight converted and laid out once, not in every call."""

    packed_dtype: torch.dtype
    packed: torch.Tensor | None = None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():
            return super().forward(input)
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        if dtype == torch.float32 and MKL_IS_QUICKER and input.numel() >= MKL_FROM_ROWS * self.in_features:
            return super().forward(input)
        if dtype == self.packed_dtype and self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(dtype), 1024)
        weight = self.packed if dtype == self.packed_dtype else self.weight.to(dtype)
        bias = None if self.bias is None else self.bias.to(dtype)
        return torch.ops.mkldnn._linear_pointwise(input.to(dtype), weight, bias, "none", [], "")


def _use_fast_dropout(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.__class__ = FastDropout


def _use_packed_layers(encoder: nn.Module, dtype: torch.dtype) -> None:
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
