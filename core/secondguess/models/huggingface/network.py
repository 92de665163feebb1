"""A private copy of the user's model, set up for fast inference."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Literal, NamedTuple

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from secondguess.models.huggingface.attention import AttentionCall, AttentionRecorder
from secondguess.models.huggingface.dropout import FastDropout, FastFunctionalDropout, UnfusedAttentionDropout
from secondguess.models.huggingface.linear import MKL_IS_QUICKER, PackedLinear, has_onednn, use_packed_layers
from secondguess.models.huggingface.tokens import Tokens
from secondguess.models.huggingface.unpadded import Layers, Unpadded, Work

AttentionSource = Literal["kernel", "output"]
"""The fused kernel's arguments, or `output_attentions` for a model that does not use the kernel."""

# Not cuDNN, which builds a plan for each new shape, and batches sorted by length seldom repeat one.
CUDA_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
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
        is_cpu, dtype = device.type == "cpu", torch.bfloat16 if bf16 else torch.float32
        if is_cpu:
            _use_fast_dropout(self.model)
        if is_cpu or bf16:
            on_onednn = is_cpu and (bf16 or small_batches or not MKL_IS_QUICKER) and has_onednn(dtype)
            use_packed_layers(encoder, dtype, on_onednn=on_onednn)
        self.unpadded = Unpadded.of(encoder) if is_cpu else None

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

    def without_padding(
        self,
        inputs: dict[str, torch.Tensor],
        *,
        bf16: bool,
        first_only: bool = False,
        attention: bool = False,
        inside: bool = False,
        int8: Layers | None = None,
    ) -> Pass:
        """The same by the `unpadded` layers, which take no gradient, and give attention only with `first_only`."""
        assert self.unpadded is not None
        dtype, mask = torch.bfloat16 if bf16 else torch.float32, inputs["attention_mask"]
        work = Work(mask, dtype, first_only, int8, [] if attention or inside else None, [] if inside else None)
        self.unpadded.work, self._in_bf16 = work, False
        try:
            output = self.model(**{name: inputs[name] for name in inputs if name != "attention_mask"}, return_dict=True)
        finally:
            self.unpadded.work = None
        encoded, self._encoded = self._encoded, None
        found = Pass(output.logits, encoded, work.layers[-1] if work.layers else None)
        return found._replace(layers=work.layers or (), states=[*work.states, encoded[0]]) if work.states else found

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
            if isinstance(module, PackedLinear):
                module.packed = None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """For a pass whose gradient is wanted for something else than the weights."""
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        try:
            for weight in weights:
                weight.requires_grad = False
            yield
        finally:
            for weight in weights:
                weight.requires_grad = True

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


def _use_fast_dropout(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.__class__ = FastDropout
