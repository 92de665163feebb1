"""The pass that training differentiates. It reads windows, pools and maps words as inference does."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch

from secondguess.models.huggingface.attention import AttentionRecorder, all_weights, pool, pooled_attention
from secondguess.models.huggingface.batching import Batcher
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.tokens import NO_WORD, Tokens, pad

UNLIMITED = 2**40


class Forward(NamedTuple):
    logits: torch.Tensor
    maps: torch.Tensor | None
    """Shaped (texts, most words): each word's share of the saliency map, and 0 past a text's last word."""
    weights: list[tuple[torch.Tensor, torch.Tensor]]
    """If asked for, every layer's attention weights, each with the mask of its batch."""


def forward(
    classifier: Classifier, tokens: Tokens, texts: np.ndarray, *, maps: bool = False, weights: bool = False
) -> Forward:
    """For these distinct texts."""
    network, anatomy, device = classifier.network, classifier.anatomy, classifier.device
    listed, owners = tokens.windows_of(texts)
    windows, place_of_listed = np.unique(listed, return_inverse=True)
    order: list[np.ndarray] = []
    whole: list[tuple[torch.Tensor, torch.Tensor]] = []
    logits, embeddings, strongest = [], [], []
    longest = int(tokens.lengths[windows].max())

    def work(batch: np.ndarray) -> None:
        inputs, recorder = network.inputs(tokens, batch.tolist()), AttentionRecorder(every_layer=True)
        mask, source = inputs["attention_mask"], anatomy.attention if maps or weights else None
        with recorder if weights else nullcontext():
            found = network(inputs, bf16=classifier.precision == "bf16", attention=source)
        if maps and found.attention is not None:
            row = pooled_attention(found.attention, mask, anatomy.pooling).amax(dim=1)
            strongest.append(torch.nn.functional.pad(row, (0, longest - row.shape[1])))
        if weights:
            layers = recorder.calls or found.encoded.get("attentions") or [found.attention]
            whole.extend((all_weights(layer), mask) for layer in layers)
        order.append(batch)
        logits.append(found.logits)
        embeddings.append(pool(found.encoded[0], mask, anatomy.pooling))

    # Padding costs a CPU its full price, while a GPU is better off with one launch.
    batcher = Batcher(UNLIMITED, min_fill=0.5 if device.type == "cpu" else 0.0)
    batcher.run(windows, tokens.lengths, classifier.kinds(tokens), work, retry=False)
    place = torch.from_numpy(np.argsort(np.concatenate(order))[place_of_listed]).to(device)
    if len(listed) == len(texts):
        pooled = torch.cat(logits)[place]
    else:
        assert anatomy.head is not None
        shares = (owners == np.arange(len(texts))[:, None]) / np.bincount(owners)[:, None]
        pooled = anatomy.head(torch.from_numpy(shares).float().to(device) @ torch.cat(embeddings)[place])
    return Forward(pooled, _maps(tokens, texts, torch.cat(strongest)[place]) if maps else None, whole)


def _maps(tokens: Tokens, texts: np.ndarray, token_scores: torch.Tensor) -> torch.Tensor:
    """`Tokens.word_scores` for a batch, from a line of scores for each of its windows."""
    assert tokens.words is not None
    listed, owners = tokens.windows_of(texts)
    places = max(len(tokens.words.spans[text]) for text in texts) + 1
    word = pad(tokens.words.of_token, listed.tolist(), NO_WORD) + 1
    cells = owners[:, None] * places + word
    held = np.bincount(np.concatenate([np.unique(line) for line in cells]), minlength=len(texts) * places)
    weight = torch.from_numpy((word > 0) / held[cells]).float().to(token_scores.device)
    # The floor keeps a map defined where all attention has gone to the special tokens.
    pieces = ((token_scores + 1e-20) * weight).flatten()
    sums = pieces.new_zeros(len(held)).index_add(0, torch.from_numpy(cells.ravel()).to(pieces.device), pieces)
    sums = sums.view(len(texts), places)[:, 1:]
    return sums / (sums.sum(dim=1, keepdim=True) + (sums.sum(dim=1, keepdim=True) == 0))
