"""A classifier's head on its own: from pooled embeddings to logits, with no pass of the encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn

from secondguess.arrays import as_float64
from secondguess.models.huggingface.heads import is_multi_label

CELLS_PER_CHUNK = {"cpu": 1_000_000, "mps": 16_000_000, "cuda": 64_000_000}


class Head:
    """Runs the model's own code on texts of one token, whose hidden state is the embedding.

    That needs no knowledge of the architecture. Check it against a whole pass before relying on it.
    """

    def __init__(self, model: Any, encoder: Any, example_output: Any) -> None:
        self._model = model
        self._encoder = encoder
        self._output_type = type(example_output)
        self._has_pooler = getattr(example_output, "pooler_output", None) is not None
        inside = set(encoder.modules())
        self._dropouts = [m for m in model.modules() if isinstance(m, nn.Dropout) and m not in inside]

    @property
    def has_dropout(self) -> bool:
        return any(dropout.p > 0 for dropout in self._dropouts)

    def __call__(self, embeddings: torch.Tensor) -> torch.Tensor:
        config, encoder = self._model.config, self._encoder
        hidden = embeddings[:, None]
        fields = {"last_hidden_state": hidden}
        if self._has_pooler and hasattr(encoder, "pooler_activation"):  # ALBERT's pooler is in two parts.
            fields["pooler_output"] = encoder.pooler_activation(encoder.pooler(embeddings))
        elif self._has_pooler:
            fields["pooler_output"] = encoder.pooler(hidden)
        # BART reads its end token, and GPT-2 the last token that is not padding.
        token = config.eos_token_id if config.is_encoder_decoder else int(config.pad_token_id == 0)
        ones = torch.ones(hidden.shape[:2], dtype=torch.int64, device=hidden.device)
        with _answering(encoder, self._output_type(**fields)):
            return self._model(input_ids=ones * token, attention_mask=ones, return_dict=True).logits

    def mean_probabilities(
        self, embeddings: torch.Tensor, temperatures: list[float], *, passes: int, seed: int, rate: float | None
    ) -> np.ndarray:
        """For each temperature, the mean probabilities over `sample`s, shaped (temperatures, rows, classes)."""
        widest = max(embeddings.shape[1], self._model.config.num_labels)
        means, normalise = [], torch.sigmoid if is_multi_label(vars(self._model.config)) else nn.Softmax(dim=-1)
        for chunk in embeddings.split(max(CELLS_PER_CHUNK[embeddings.device.type] // (passes * widest), 1)):
            logits = as_float64(self.sample(chunk, passes=passes, seed=seed, rate=rate))
            means.append(torch.stack([normalise(logits / tau).mean(dim=0) for tau in temperatures]))
        return torch.cat(means, dim=1).cpu().numpy()

    def sample(self, embeddings: torch.Tensor, *, passes: int, seed: int, rate: float | None = None) -> torch.Tensor:
        """Logits shaped (passes, rows, classes), at the head's own rates or all at `rate`.

        All rows share the masks, so a text's answer does not depend on its neighbours. The rows fan out only
        at the first dropout, so the layers before it run once.
        """
        rows, layer = len(embeddings), 0

        def drop(values: torch.Tensor, own_rate: float) -> torch.Tensor:
            nonlocal layer
            layer += 1
            masks = dropout_masks(passes, values.shape[-1], rate or own_rate, (seed, layer)).to(values.device)
            return (values.reshape(-1, rows, values.shape[-1]) * masks[:, None]).flatten(end_dim=1)

        hooks = [d.register_forward_hook(lambda module, _, values: drop(values, module.p)) for d in self._dropouts]
        try:
            logits = self(embeddings if hooks else drop(embeddings, 0.0))
        finally:
            for hook in hooks:
                hook.remove()
        return logits.view(passes, rows, -1)


@lru_cache(maxsize=8)
def dropout_masks(passes: int, width: int, rate: float, seed: tuple[int, ...]) -> torch.Tensor:
    """Each is an ordinary dropout mask, but together they drop every unit equally often.

    So their mean has none of the bias that a few shared masks would otherwise give every row.
    """
    generator = np.random.default_rng(seed)
    turns = generator.permuted(np.tile(np.arange(passes)[:, None], width), axis=0)
    kept = (turns + generator.random(width)) / passes >= rate
    return torch.from_numpy((kept / (1 - rate)).astype(np.float32))


@contextmanager
def _answering(encoder: Any, output: Any) -> Iterator[None]:
    own = vars(encoder).get("forward")
    encoder.forward = lambda *_, **__: output
    try:
        yield
    finally:
        if own is None:
            del encoder.forward
        else:
            encoder.forward = own
