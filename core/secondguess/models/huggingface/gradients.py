"""A text's logits as a differentiable function of how far each of its words is present."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from secondguess.models.huggingface.anatomy import Anatomy
from secondguess.models.huggingface.attention import ARGUMENTS, pool
from secondguess.models.huggingface.heads import is_multi_label
from secondguess.models.huggingface.network import Network
from secondguess.models.huggingface.tokens import Tokens

SOFTMAXES = (nn.functional.softmax, torch.softmax, torch.Tensor.softmax)


class EmbeddingPath:
    """A word's gate moves its tokens' embeddings on a straight line, from the `mask` token's at 0 to their own at 1.

    Without a mask token they start from zero. Special tokens and positions stay as they are. The gradient of a
    gate is thus the sum over the word's embeddings that Integrated Gradients needs, in however many windows.

    `in_attention`, a gate instead scales the attention that its word gets in every layer, so 0 is like deleting it.
    """

    def __init__(
        self,
        network: Network,
        anatomy: Anatomy,
        lock: AbstractContextManager[Any],
        tokens: Tokens,
        text: int,
        mask: int | None,
        token_budget: int,
        *,
        in_attention: bool = False,
    ) -> None:
        assert tokens.words is not None
        self._network, self._anatomy, self._lock, self._tokens = network, anatomy, lock, tokens
        self._mask, self._in_attention = mask, in_attention
        self._windows = tokens.windows[text]
        self._word_of_token = tokens.words.of_token
        self.present = torch.ones(1, len(tokens.words.spans[text]), device=network.device)
        """The gates of the text as it is."""
        # A gradient keeps every layer's activations, so a batch is far smaller than one without.
        self.steps_per_batch = max(min(token_budget, 4096) // 2 // int(tokens.lengths[list(self._windows)].max()), 1)

    def log_odds(self, gates: torch.Tensor, target: int) -> torch.Tensor:
        """Of the target against all other classes, or against its absence, for each line of gates."""
        logits = self._logits(gates)
        if is_multi_label(vars(self._network.model.config)):
            return logits[:, target]
        return logits[:, target] - torch.cat([logits[:, :target], logits[:, target + 1 :]], dim=1).logsumexp(dim=1)

    @torch.no_grad()
    def ends(self, target: int) -> list[float]:
        """The log-odds with no word, and with all of them."""
        return self.log_odds(torch.cat([0 * self.present, self.present]), target).tolist()

    def _logits(self, gates: torch.Tensor) -> torch.Tensor:
        if len(self._windows) == 1:
            return self._read(gates, self._windows[0])[0]
        # Each window is run again for its gradient, since together their activations would not fit in memory.
        # Restoring torch's generator for that would disturb another thread's dropout.
        again = partial(checkpoint, self._read, use_reentrant=False, preserve_rng_state=False)
        read = again if gates.requires_grad else self._read
        embeddings = torch.stack([read(gates, window)[1] for window in self._windows]).mean(dim=0)
        assert self._anatomy.head is not None
        with self._lock:
            return self._anatomy.head(embeddings)

    def _read(self, gates: torch.Tensor, window: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits and the pooled embeddings."""
        words = torch.tensor(self._word_of_token[window], dtype=torch.int64, device=gates.device)
        token_gates = nn.functional.pad(gates, (0, 1), value=1.0)[:, words]  # NO_WORD reads the last place.
        with self._lock, self._network.frozen():
            inputs = self._network.inputs(self._tokens, [window] * len(gates))
            with (
                _GatedAttention(token_gates)
                if self._in_attention
                else _gated(self._network.model, inputs["input_ids"], token_gates, self._mask)
            ):
                found = self._network(inputs, bf16=False)
        return found.logits, pool(found.encoded[0], inputs["attention_mask"], self._anatomy.pooling)


class _GatedAttention(TorchFunctionMode):
    """Adds each gate's logarithm to the attention scores on its token, whether or not the kernel is fused."""

    def __init__(self, gates: torch.Tensor) -> None:
        super().__init__()
        self._bias = gates.clamp_min(1e-9).log()[:, None, None]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, tokens = kwargs or {}, self._bias.shape[-1]
        if func is scaled_dot_product_attention:
            given = dict(zip(ARGUMENTS, args, strict=False)) | kwargs
            if given["key"].shape[2] == tokens:
                mask = given.get("attn_mask")
                if given.get("is_causal"):
                    mask = self._bias.new_ones(tokens, tokens, dtype=torch.bool).tril()
                if mask is not None and mask.dtype == torch.bool:
                    mask = torch.where(mask, 0.0, -torch.inf)
                return func(**given | {"attn_mask": self._bias + (0 if mask is None else mask), "is_causal": False})
        elif func in SOFTMAXES and args[0].ndim == 4 and args[0].shape[2:] == (tokens, tokens):
            return func(args[0] + self._bias, *args[1:], **kwargs)
        return func(*args, **kwargs)


@contextmanager
def _gated(model: Any, ids: torch.Tensor, gates: torch.Tensor, mask: int | None) -> Iterator[None]:
    def gates_of(given: torch.Tensor) -> torch.Tensor:
        if torch.equal(given, ids):
            return gates
        if torch.equal(given, ids.T):  # XLNet puts the positions first.
            return gates.T
        if torch.equal(given[:, 1:], ids[:, :-1]):  # BART's decoder reads the text one place later.
            return nn.functional.pad(gates[:, :-1], (1, 0), value=1.0)
        raise ValueError("it rearranges the tokens before it embeds them")

    def interpolate(table: nn.Module, arguments: tuple[torch.Tensor, ...], embeddings: torch.Tensor) -> torch.Tensor:
        absent = 0.0 if mask is None else table.forward(ids.new_tensor([mask]))
        return absent + (embeddings - absent) * gates_of(arguments[0])[..., None]

    weight = model.get_input_embeddings().weight
    tables = [module for module in model.modules() if isinstance(module, nn.Embedding) and module.weight is weight]
    hooks = [table.register_forward_hook(interpolate) for table in tables]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
