"""The layers of BERT and its close kin on a CPU, run on a batch's tokens laid end to end with no padding."""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as attend
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from secondguess.models.huggingface.dropout import attend_with_dropout, fast_dropout
from secondguess.models.huggingface.linear import PackedLinear

BERT = (
    "attention.self.query attention.self.key attention.self.value attention.output.dense intermediate.dense "
    "output.dense attention.output.LayerNorm output.LayerNorm attention.self.dropout output.dropout "
    "attention.output.dropout"
)
DISTILBERT = (
    "attention.q_lin attention.k_lin attention.v_lin attention.out_lin ffn.lin1 ffn.lin2 sa_layer_norm "
    "output_layer_norm attention.dropout ffn.dropout"
)
LAYOUTS = dict.fromkeys(("bert", "camembert", "electra", "roberta", "xlm-roberta"), ("encoder", BERT))
LAYOUTS["distilbert"] = "transformer", DISTILBERT
"""Where each family keeps its layers, and within a layer the parts of a `Block`."""

Layers = Callable[[torch.Tensor, list[int], int], None]
"""Takes a state through layers in place, given the texts' lengths and the number of heads."""


class Block(NamedTuple):
    query: PackedLinear
    key: PackedLinear
    value: PackedLinear
    output: PackedLinear
    up: PackedLinear
    down: PackedLinear
    first_norm: nn.LayerNorm
    second_norm: nn.LayerNorm
    attention_dropout: nn.Dropout
    down_dropout: nn.Dropout
    output_dropout: nn.Module = nn.Identity()


class Work(NamedTuple):
    """One batch. Its `layers` and `states`, where they are lists, get filled as `Pass` describes them."""

    mask: torch.Tensor
    dtype: torch.dtype
    first_only: bool = False
    """Whether the first position of the last layer is all that is read. Attention is then kept from it alone."""
    int8: Layers | None = None
    """Takes the place of all layers but the last."""
    layers: list[torch.Tensor] | None = None
    states: list[torch.Tensor] | None = None


class Unpadded:
    """Stands in for the encoder's stack of layers while `work` is set. The embeddings and the head stay the model's."""

    def __init__(self, stack: Any, blocks: list[Block], heads: int) -> None:
        self.work: Work | None = None
        self.blocks, self._heads, own = blocks, heads, stack.forward

        def forward(hidden_states: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
            if self.work is None:
                return own(hidden_states, *args, **kwargs)
            with torch.autocast("cpu", enabled=False):
                return BaseModelOutputWithPastAndCrossAttentions(self._run(hidden_states.float(), self.work))

        stack.forward = forward

    @classmethod
    @torch.no_grad()
    def of(cls, encoder: Any) -> "Unpadded | None":
        """None unless the layers are of a known family, and a trial gives the same states as their own code."""
        config = getattr(encoder, "config", None)
        is_stock = type(encoder).__module__.startswith("transformers.") and not getattr(config, "is_decoder", False)
        if config is None or not is_stock or config.model_type not in LAYOUTS:
            return None
        if getattr(config, "hidden_act", getattr(config, "activation", None)) != "gelu":
            return None
        name, parts = LAYOUTS[config.model_type]
        try:
            blocks = [Block(*attrgetter(*parts.split())(layer)) for layer in getattr(encoder, name).layer]
            found = cls(stack := getattr(encoder, name), blocks, config.num_attention_heads)
            trial = torch.arange(10.0 * config.hidden_size).square().sin().view(2, 5, -1)
            ours = found._run(trial, Work(torch.ones(2, 5), torch.float32))
            return found if torch.allclose(ours, stack(trial)[0], atol=1e-3, rtol=1e-3) else None
        except (AttributeError, RuntimeError, TypeError):
            return None

    def _run(self, padded: torch.Tensor, work: Work) -> torch.Tensor:
        lengths, present = work.mask.sum(dim=1).int().tolist(), work.mask.bool()
        groups = [(len(list(run)), length) for length, run in groupby(lengths)]
        state = padded[present]

        def with_padding(values: torch.Tensor) -> torch.Tensor:
            return padded.new_zeros(padded.shape).index_put_((present,), values)

        if work.int8:
            work.int8(state, lengths, self._heads)
        for block in self.blocks[-1:] if work.int8 else self.blocks:
            if work.states is not None:
                work.states.append(with_padding(state))
            if work.first_only and block is self.blocks[-1]:
                return _finish(block, *self._attend_from_first(block, state, groups, work), work.dtype)[:, None]
            state = _finish(block, state, self._attend(block, state.to(work.dtype), groups, work), work.dtype)
        return with_padding(state)

    def _attend(self, block: Block, state: torch.Tensor, groups: list[tuple[int, int]], work: Work) -> torch.Tensor:
        """Neighbouring texts of one length share a call."""
        rate, sizes = rate_of(block.attention_dropout), [texts * length for texts, length in groups]
        context, weights = torch.empty_like(state), []
        projected = block.query.product(state), block.key.product(state), block.value.product(state)
        for shape, *parts in zip(groups, *(part.split(sizes) for part in (*projected, context)), strict=True):
            query, key, value, into = (part.view(*shape, self._heads, -1).transpose(1, 2) for part in parts)
            into.copy_(attend_with_dropout(query, key, value, rate) if rate else attend(query, key, value))
            if work.states is not None:
                weights.append((query[:, :, :1].float() @ key.float().mT * query.shape[-1] ** -0.5).softmax(dim=-1))
        if weights:
            _keep_weights(work, weights)
        return context

    def _attend_from_first(
        self, block: Block, state: torch.Tensor, groups: list[tuple[int, int]], work: Work
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The first position's state and context, in fp32.

        One query needs no keys or values: it is carried back through the keys' weights, and the values' weights are
        applied to the attended mean of the states.
        """
        heads, width, rate = self._heads, state.shape[1], rate_of(block.attention_dropout)
        sizes = [texts * length for texts, length in groups]
        states = [part.view(*shape, width) for part, shape in zip(state.split(sizes), groups, strict=True)]
        first = torch.cat([part[:, 0] for part in states])
        query = block.query.product(first.to(work.dtype)).float().view(len(first), heads, -1).transpose(0, 1)
        sought = (query * query.shape[-1] ** -0.5 @ block.key.weight.view(heads, -1, width)).transpose(0, 1)
        weights = [
            (one @ part.mT).softmax(dim=-1)
            for one, part in zip(sought.split([texts for texts, _ in groups]), states, strict=True)
        ]
        _keep_weights(work, [one[:, :, None] for one in weights])
        weights = [fast_dropout(one, rate) for one in weights] if rate else weights
        means = torch.cat([one @ part for one, part in zip(weights, states, strict=True)])
        context = (means.transpose(0, 1) @ block.value.weight.view(heads, -1, width).mT).transpose(0, 1)
        totals = torch.cat([one.sum(dim=-1, keepdim=True) for one in weights])
        return first, (context + totals * block.value.bias.view(heads, -1)).flatten(1)


def rate_of(dropout: nn.Module) -> float:
    return float(getattr(dropout, "p", 0.0) * dropout.training)


def _finish(block: Block, state: torch.Tensor, context: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """All of a layer that follows its attention. The residual stream stays in fp32."""
    state = block.first_norm(block.output_dropout(block.output.product(context.to(dtype))).float().add_(state))
    update = block.down.product(block.up.product(state.to(dtype), gelu=True))
    return block.second_norm(block.down_dropout(update).float().add_(state))


def _keep_weights(work: Work, weights: list[torch.Tensor]) -> None:
    if work.layers is not None:
        longest = work.mask.shape[1]
        work.layers.append(torch.cat([nn.functional.pad(one, (0, longest - one.shape[-1])) for one in weights]))
