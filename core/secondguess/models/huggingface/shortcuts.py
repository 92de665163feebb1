"""Work that a pass can leave out. Each shortcut is tried against the whole pass before it is used."""

from contextlib import suppress
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from secondguess.models.huggingface.anatomy import UNSUPPORTED, agree
from secondguess.models.huggingface.attention import Pooling, pool
from secondguess.models.huggingface.network import AttentionSource, Network, Pass
from secondguess.models.huggingface.tokens import Tokens
from secondguess.models.huggingface.unpadded import Layers

FULL_ATTENTION = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")
"""Their mask hides padding and nothing else. Short probes could not show that of a model with local attention."""


class Shortcuts:
    """Passes of which only the logits and the pooled position are right. The caller holds the model's lock.

    `skips_positions`: the linear layers that only the pooled position needs, most of the last block, run there alone.
    `prepares_mask`: transformers gets a finished mask, since to make one it waits for the GPU in every batch.
    `skips_padding`: on a CPU, the layers of the BERT family run as `Unpadded`, which needs neither of those.
    """

    def __init__(self, network: Network, probes: Tokens, pooling: Pooling) -> None:
        self._network, self._pooling = network, pooling
        self._mask: torch.Tensor | None = None
        self.skips_positions = self.prepares_mask = self.skips_padding = False
        self.pooled_layers = [] if pooling == "mean" else self._find_pooled_layers(probes)
        for layer in self.pooled_layers:
            self._wrap(layer)
        whole, model = self._probe(probes), network.model
        self.skips_positions = bool(self.pooled_layers)
        self.skips_positions &= self._changes_nothing(probes, whole)
        is_stock = type(model).__module__.startswith("transformers.") and not getattr(model.config, "is_decoder", False)
        self.prepares_mask = is_stock and model.config.model_type in FULL_ATTENTION
        self.prepares_mask &= self._changes_nothing(probes, whole)
        self.skips_padding = network.unpadded is not None and pooling == "first"
        self.skips_padding = self.skips_padding and self._changes_nothing(probes, whole)

    def __call__(
        self,
        tokens: Tokens,
        windows: list[int],
        *,
        bf16: bool,
        attention: AttentionSource | None = None,
        inside: bool = False,
        int8: Layers | None = None,
    ) -> tuple[Pass, torch.Tensor]:
        """It also gives the batch's padding mask. `int8` needs `skips_padding`."""
        inputs = self._network.inputs(tokens, windows)
        mask, lengths = inputs["attention_mask"], tokens.lengths[windows]
        if self.skips_padding:
            options: dict[str, Any] = {"attention": attention is not None, "inside": inside, "int8": int8}
            return self._network.without_padding(inputs, bf16=bf16, first_only=True, **options), mask
        if self.prepares_mask and attention != "output":
            inputs["attention_mask"] = mask[:, None, None].bool()
            if lengths.min() == lengths.max():
                del inputs["attention_mask"]
        if self.skips_positions and (self._pooling == "first" or self._reads_last(tokens, windows)):
            self._mask = mask
        try:
            return self._network(inputs, bf16=bf16, attention=attention, inside=inside), mask
        finally:
            self._mask = None

    def _reads_last(self, tokens: Tokens, windows: list[int]) -> bool:
        """A text can end by spelling out the padding token, and GPT-2 then reads the one before."""
        config, ends = self._network.model.config, {int(tokens.ids[window][-1]) for window in windows}
        return ends == {config.eos_token_id} if config.is_encoder_decoder else config.pad_token_id not in ends

    def _wrap(self, layer: Any) -> None:
        whole = layer.forward

        def forward(values: torch.Tensor) -> torch.Tensor:
            if self._mask is None or values.shape[:-1] != self._mask.shape:
                return whole(values)
            pooled = whole(pool(values, self._mask, self._pooling).contiguous())
            return pooled[:, None].repeat(1, values.shape[1], 1)

        layer.forward = forward

    @torch.enable_grad()
    def _find_pooled_layers(self, probes: Tokens) -> list[nn.Module]:
        """Those that run once, and whose output gets a gradient at the pooled position alone."""
        network, calls = self._network, dict[nn.Module, list[torch.Tensor]]()
        layers = [module for module in network.encoder.modules() if isinstance(module, nn.Linear | Conv1D)]
        hooks = [one.register_forward_hook(lambda m, _, out: calls.setdefault(m, []).append(out)) for one in layers]
        inputs = network.inputs(probes, [1])
        try:
            found, mask = network(inputs, bf16=False), inputs["attention_mask"]
            once = {layer: out[0] for layer, out in calls.items() if len(out) == 1 and out[0].shape[:-1] == mask.shape}
            read = torch.cat([found.logits, pool(found.encoded[0], mask, self._pooling)], dim=1)
            # A plain sum would be constant after a LayerNorm.
            total = (read * torch.arange(read.shape[1], device=read.device).cos()).sum()
            gradients = torch.autograd.grad(total, list(once.values()), materialize_grads=True)
        except UNSUPPORTED:
            return []
        finally:
            for hook in hooks:
                hook.remove()
        position = 0 if self._pooling == "first" else mask.shape[1] - 1
        reached = (gradient[0].any(dim=-1).nonzero()[:, 0].tolist() for gradient in gradients)
        return [layer for layer, positions in zip(once, reached, strict=True) if positions == [position]]

    def _changes_nothing(self, probes: Tokens, whole: torch.Tensor) -> bool:
        with suppress(*UNSUPPORTED):
            return agree(self._probe(probes), whole)
        return False

    @torch.inference_mode()
    def _probe(self, probes: Tokens) -> torch.Tensor:
        passes = [self(probes, windows, bf16=False) for windows in ([0], [0, 1])]
        return torch.cat([torch.cat([p.logits, pool(p.encoded[0], mask, self._pooling)], dim=1) for p, mask in passes])
