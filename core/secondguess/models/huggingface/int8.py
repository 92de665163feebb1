"""The layers of `Unpadded` with products in 8-bit integers, for passes whose answers are only ranked or averaged.

Each token is scaled by its own range, since a few tokens have values far beyond those of all the others.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from secondguess.models.huggingface.int8_compiled import add_and_norm, attend, restore, round_tokens
from secondguess.models.huggingface.unpadded import Block, rate_of

PART_TOKENS = 512
"""About the most that a thread takes through the layers at once, so that they stay in its cache."""
ROW_MULTIPLE = 16
"""oneDNN builds a kernel for each new number of rows."""
DROPOUTS = 3
"""In a layer."""


class _Weight(NamedTuple):
    packed: torch.Tensor
    scales: torch.Tensor
    zeros: torch.Tensor
    sums: np.ndarray
    """Of each output's rounded weights, which is what a token's lowest value gets multiplied by."""
    bias: np.ndarray


class Int8:
    """Each thread takes whole texts through all the layers, which scales better than sharing out every product."""

    def __init__(self, blocks: list[Block]) -> None:
        self._layers = [
            (block, [_rounded(layers) for layers in (block[:3], [block.output], [block.up], [block.down])])
            for block in blocks
        ]
        self._threads = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(self._threads, initializer=_work_alone)

    def __call__(self, state: torch.Tensor, lengths: list[int], heads: int) -> None:
        """It changes the `state`, which has a line for each token of texts of these `lengths`."""
        starts, is_sampling = np.cumsum([0, *lengths]), self._layers[0][0].down_dropout.training
        draws = np.random.default_rng(int(torch.randint(2**62, ())) if is_sampling else 0)
        keys = draws.integers(2**32, size=(len(self._layers), DROPOUTS, len(state)), dtype=np.uint32)
        parts = self._threads * -(-len(state) // (PART_TOKENS * self._threads))
        cuts = np.unique(np.abs(starts - np.linspace(0, len(state), parts + 1)[:, None]).argmin(axis=1))

        def run(texts: tuple[int, int]) -> None:
            tokens = slice(*starts[list(texts)])
            self._run(state.numpy()[tokens], np.array(lengths[slice(*texts)]), heads, keys[:, :, tokens])

        list(self._pool.map(run, pairwise(cuts)))

    def _run(self, state: np.ndarray, lengths: np.ndarray, heads: int, keys: np.ndarray) -> None:
        def add(update: np.ndarray, dropout: nn.Module, norm: nn.LayerNorm, keys: np.ndarray) -> None:
            weight, bias = norm.weight.detach().numpy(), norm.bias.detach().numpy()
            add_and_norm(update, state, weight, bias, norm.eps, rate_of(dropout), keys)

        for (block, (projections, output, up, down)), own in zip(self._layers, keys, strict=True):
            context = attend(_linear(state, projections), lengths, heads, rate_of(block.attention_dropout), own[0])
            add(_linear(context, output), block.output_dropout, block.first_norm, own[1])
            add(_linear(_linear(state, up, gelu=True), down), block.down_dropout, block.second_norm, own[2])


def is_available() -> bool:
    """The oneDNN operators are not public, so they are tried first."""
    return _largest_weight() > 0


@cache
def _largest_weight() -> int:
    """A processor without VNNI adds pairs of products in 16 bits, which only weights of seven bits never overflow."""
    brightest, ones = torch.full((64, 64), 255, dtype=torch.uint8), nn.utils.skip_init(nn.Linear, 64, 64)
    nn.init.ones_(ones.weight)
    try:
        for largest in (127, 63):
            found = _product(brightest, _rounded([ones], largest))
            if torch.allclose(found, torch.tensor(64 * 255.0)):
                return largest
    except (AttributeError, RuntimeError):
        pass
    return 0


def _work_alone() -> None:
    torch.get_num_threads()  # torch sets a thread's limit when it is first asked, which would undo ours.
    threadpool_limits(1, user_api="openmp")


def _rounded(layers: Sequence[nn.Linear], largest: int | None = None) -> _Weight:
    """Layers that read the same input become one."""
    weight, bias = (torch.cat([getattr(one, name).detach() for one in layers]) for name in ("weight", "bias"))
    scales = weight.abs().amax(dim=1).clamp_min(1e-20) / (largest or _largest_weight())
    levels = weight.div_(scales[:, None]).round_()
    packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), [PART_TOKENS, weight.shape[1]])
    zeros = torch.zeros(len(weight), dtype=torch.int64)
    return _Weight(packed, scales, zeros, (levels.sum(dim=1) * scales).numpy(), bias.numpy())


def _linear(values: np.ndarray, weight: _Weight, *, gelu: bool = False) -> np.ndarray:
    levels = np.empty((-(-len(values) // ROW_MULTIPLE) * ROW_MULTIPLE, values.shape[1]), dtype=np.uint8)
    lows, steps = round_tokens(values, levels)
    found = _product(torch.from_numpy(levels), weight).numpy()[: len(values)]
    restore(found, lows, steps, weight.sums, weight.bias, gelu)
    return found


def _product(levels: torch.Tensor, weight: _Weight) -> torch.Tensor:
    given = levels, 1.0, 0, weight.packed, weight.scales, weight.zeros
    return torch.ops.onednn.qlinear_pointwise(*given, None, 1.0, 0, torch.float32, "none", [], "")
