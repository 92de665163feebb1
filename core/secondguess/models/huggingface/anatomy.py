"""What a few trial passes show about a model, whatever its architecture."""

from contextlib import suppress
from typing import Literal, NamedTuple

import torch

from secondguess.errors import UserError
from secondguess.models.huggingface.attention import Pooling, pool, pooled_attention
from secondguess.models.huggingface.head import Head
from secondguess.models.huggingface.network import AttentionSource, Network
from secondguess.models.huggingface.tokens import Tokens

PROBES = ["A short one.", "This is a rather longer sentence, so that the other one needs padding."]
# What an architecture raises when it is used in a way that it does not support.
UNSUPPORTED = (AttributeError, IndexError, RuntimeError, TypeError, ValueError)


class Anatomy(NamedTuple):
    pooling: Pooling
    width: int
    can_pad: bool
    head: Head | None
    """None where the head cannot run on the pooled embedding alone."""
    attention: AttentionSource | None


def examine(network: Network, probes: Tokens, classes: int) -> Anatomy:
    """`probes` are the `PROBES`, tokenized."""
    pooling, width = _find_pooling(network, probes, classes)
    with torch.inference_mode():
        alone = network(network.inputs(probes, [0]), bf16=False).logits
        can_pad = agree(alone, network(network.inputs(probes, [0, 1]), bf16=False).logits[:1])
        head, attention = _find_head(network, probes, pooling), _find_attention(network, probes, pooling)
    return Anatomy(pooling, width, can_pad, head, attention)


@torch.enable_grad()
def _find_pooling(network: Network, probes: Tokens, classes: int) -> tuple[Pooling, int]:
    """The gradient of a logit shows which positions the head reads."""
    logits, encoded, *_ = network(network.inputs(probes, [1]), bf16=False)
    if logits.shape != (1, classes):
        raise UserError("This model does not give one set of logits for each text. Use a sequence classifier.")
    (gradient,) = torch.autograd.grad(logits[0, 0], encoded[0], allow_unused=True)
    read = [0] if gradient is None else gradient[0].abs().sum(dim=-1).nonzero()[:, 0].tolist()
    return "first" if read in ([], [0]) else "last" if len(read) == 1 else "mean", encoded[0].shape[-1]


def _find_head(network: Network, probes: Tokens, pooling: Pooling) -> Head | None:
    inputs = network.inputs(probes, [1])
    logits, encoded, *_ = network(inputs, bf16=False)
    head, embedding = Head(network.model, network.encoder, encoded), pool(encoded[0], inputs["attention_mask"], pooling)
    with suppress(*UNSUPPORTED):
        if agree(head(embedding), logits) and agree(head.sample(embedding, passes=2, seed=0, rate=1e-9)[1], logits):
            return head
    return None


def _find_attention(network: Network, probes: Tokens, pooling: Pooling) -> AttentionSource | None:
    inputs = network.inputs(probes, [1])
    mask = inputs["attention_mask"]
    sources: tuple[Literal["kernel"], Literal["output"]] = ("kernel", "output")
    for source in sources:
        with suppress(*UNSUPPORTED):
            if (layer := network(inputs, bf16=False, attention=source).attention) is not None:
                weights = pooled_attention(layer, mask, pooling)
                if weights[:, 0].shape == mask.shape and not ((weights.sum(dim=-1) - 1).abs() > 1e-3).any():
                    return source
    return None


def agree(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)
