"""What a pass can take away about each token: its attention, its features, or a word head's score of those."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from scipy.special import softmax
from torch.nn.functional import layer_norm

from secondguess.models.huggingface.attention import Pooling, pool, pooled_attention
from secondguess.models.huggingface.network import Pass
from secondguess.models.huggingface.tokens import NO_WORD, Tokens
from secondguess.models.word_head import WordFeatures, WordHead

SURE_MARGIN = 4.0


class Reader(ABC):
    looks_inside = True

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.lines: dict[int, np.ndarray] = {}
        """What it has read of each window, with the padding."""

    @abstractmethod
    def __call__(self, found: Pass, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
        """Shaped (batch, lines, tokens)."""

    def _windows(self, text: int) -> list[np.ndarray]:
        return [self.lines[window][:, : self._tokens.lengths[window]] for window in self._tokens.windows[text]]


class AttentionReader(Reader):
    """A line for each of the last layer's `heads`, or one for the strongest."""

    looks_inside = False

    def __init__(self, tokens: Tokens, *, heads: bool) -> None:
        super().__init__(tokens)
        self._heads = heads

    def __call__(self, found: Pass, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
        assert found.attention is not None
        lines = pooled_attention(found.attention, mask, pooling)
        return lines if self._heads else lines.amax(dim=1, keepdim=True)

    def shares(self, text: int) -> np.ndarray:
        scores = self._tokens.word_scores(text, [lines.max(axis=0) for lines in self._windows(text)])
        return scores / (scores.sum() or 1.0)

    def by_head(self, text: int) -> np.ndarray:
        heads = zip(*self._windows(text), strict=True)
        return np.stack([self._tokens.word_scores(text, windows, all_windows=True) for windows in heads])


class FeatureReader(Reader):
    def __call__(self, found: Pass, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
        return token_features(found, mask, pooling).mT.half()

    def features(self, text: int) -> WordFeatures:
        assert self._tokens.words is not None
        of_window = [self._tokens.words.of_token[window] for window in self._tokens.windows[text]]
        words, held = np.concatenate(of_window), np.bincount(np.concatenate([np.unique(one) + 1 for one in of_window]))
        kept = words != NO_WORD
        features = np.concatenate(self._windows(text), axis=1).T[kept]
        return WordFeatures(features, words[kept].astype(np.int64), 1 / held[words[kept] + 1])


class WordHeadReader(Reader):
    def __init__(self, tokens: Tokens, head: WordHead, device: torch.device) -> None:
        super().__init__(tokens)
        self._hidden, self._bias, self._output = (torch.tensor(part, device=device) for part in head)

    def __call__(self, found: Pass, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
        return ((token_features(found, mask, pooling) @ self._hidden + self._bias).relu() @ self._output)[:, None]

    def shares(self, text: int) -> np.ndarray:
        scores = self._tokens.word_scores(text, [lines[0] for lines in self._windows(text)])
        return softmax(scores) if len(scores) else scores


def token_features(found: Pass, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
    """Shaped (batch, tokens, features), from a pass that looked `inside`.

    The late state is the last but one, since a pass skips most of the last layer for all but the pooled position.
    """
    middle, late, pooled = (
        layer_norm(state.float(), state.shape[-1:])
        for state in (
            found.states[(len(found.states) - 1) // 2],
            found.states[-2],
            pool(found.encoded[0], mask, pooling)[:, None],
        )
    )
    lengths = mask.sum(dim=1)[:, None, None]
    attention = torch.cat([pooled_attention(layer, mask, pooling) for layer in found.layers], dim=1).mT
    top_two = found.logits.float().topk(2).values
    of_text = torch.cat([lengths.log(), (top_two[:, :1] - top_two[:, 1:])[:, None] / SURE_MARGIN], dim=2)
    parts = middle, late, late * pooled, (attention * lengths).log1p(), of_text.expand(-1, mask.shape[1], -1)
    return torch.cat(parts, dim=2)
