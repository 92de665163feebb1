"""The joint loss: task + beta x attention + gamma x calibration. A plain model has the first term alone."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.tokens import Tokens
from secondguess.training.forward import forward
from secondguess.training.options import TrainingOptions

SPARSE_ENOUGH = 0.42
"""The mean map entropy below which nothing is gained. Pressing on to one word for each text costs accuracy."""
TOP_SHARES = (0.1, 0.5)
AGREEMENT = 2.0
"""The weight of the variant's divergence between two dropout passes, as in R-Drop (Liang et al., 2021)."""


class Examples(NamedTuple):
    tokens: Tokens
    labels: np.ndarray
    spent: np.ndarray
    """The rows that feed the calibration term instead of the others."""
    weights: np.ndarray
    """Each row's in the task's loss. Their mean is 1."""


class Losses(NamedTuple):
    """Sums over some rows, so that the parts of a batch add up."""

    task: torch.Tensor
    attention: torch.Tensor
    calibration: torch.Tensor


class Objective:
    def __init__(self, classifier: Classifier, options: TrainingOptions) -> None:
        self._classifier = classifier
        self._as_printed, self._wants_agreement = options.as_printed, options.distilled
        self.beta, self.gamma = options.beta or 0.0, options.gamma or 0.0
        self._lambda1, self._lambda2 = options.lambda1 or 0.0, options.lambda2 or 0.0
        self.log_temperature = torch.nn.Parameter(torch.zeros((), device=classifier.device))

    def total(self, losses: Losses) -> torch.Tensor:
        return losses.task + self.beta * losses.attention + self.gamma * losses.calibration

    def __call__(
        self, examples: Examples, rows: np.ndarray, generator: np.random.Generator, *, attention: bool
    ) -> tuple[Losses, torch.Tensor]:
        """The losses and the logits.

        The spent rows travel in the same batches as the others. Each kind is weighted by the inverse of its
        share, so that every term estimates its own mean.
        """
        tokens, device = examples.tokens, self._classifier.device
        texts, labels = tokens.distinct_of_row[rows], torch.from_numpy(examples.labels[rows]).to(device)
        attention = attention and self.beta > 0
        maps, printed = attention and not self._as_printed, attention and self._as_printed
        read = forward(self._classifier, tokens, texts, maps=maps, weights=printed)

        spent, share = torch.from_numpy(examples.spent[rows]).to(device), float(examples.spent.mean())
        weights = ~spent / (1 - share) * torch.from_numpy(examples.weights[rows]).float().to(device)
        task = weights @ cross_entropy(read.logits, labels, reduction="none")
        if self._wants_agreement and torch.is_grad_enabled():
            again = forward(self._classifier, tokens, texts).logits
            task = (task + weights @ cross_entropy(again, labels, reduction="none")) / 2
            task = task + AGREEMENT * weights @ divergence_between(read.logits, again)
        scaled = cross_entropy(read.logits / self.log_temperature.exp(), labels, reduction="none")
        shaping = task.new_zeros(())
        if printed:
            shaping = len(rows) * printed_attention_loss(read.weights, self._lambda1, self._lambda2)
        if read.maps is not None:
            assert tokens.words is not None
            words = np.array([len(tokens.words.spans[text]) for text in texts])
            shaping = len(rows) * self._lambda1 * sparsity_loss(read.maps, torch.from_numpy(words).to(device))
            if self._lambda2:
                contrast = self._contrast(tokens, texts, words, read.maps, labels, generator)
                shaping = shaping + self._lambda2 * (weights @ contrast)
        return Losses(task, shaping, (spent / (share or 1.0)) @ scaled), read.logits

    def _contrast(
        self,
        tokens: Tokens,
        texts: np.ndarray,
        words: np.ndarray,
        maps: torch.Tensor,
        labels: torch.Tensor,
        generator: np.random.Generator,
    ) -> torch.Tensor:
        """The map's top words alone should give the label, and the text without them should give no answer."""
        scores = maps.detach().cpu().numpy()
        ranked = [np.argsort(-line[:length], kind="stable") for line, length in zip(scores, words, strict=True)]
        tops = np.maximum((words * generator.uniform(*TOP_SHARES, len(words))).round(), 1).astype(int)
        splits = [np.split(order, [top]) for order, top in zip(ranked, tops, strict=True)]
        deletions = [(text, split[side]) for side in (0, 1) for text, split in zip(texts, splits, strict=True)]
        variants = tokens.without(deletions, filler=self._classifier.filler)
        without_top, top_only = forward(self._classifier, variants, np.arange(len(variants))).logits.chunk(2)
        from_uniform = -without_top.log_softmax(dim=1).mean(dim=1) - math.log(without_top.shape[1])
        return from_uniform + cross_entropy(top_only, labels, reduction="none")


def divergence_between(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """For each row of logits, the mean of the Kullback-Leibler divergences in both directions."""
    ours, theirs = first.log_softmax(dim=1), second.log_softmax(dim=1)
    return ((ours.exp() - theirs.exp()) * (ours - theirs)).sum(dim=1) / 2


def sparsity_loss(maps: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
    """How far the mean of the maps' entropies, each over ln(words), lies above `SPARSE_ENOUGH`."""
    entropies = -(maps * maps.clamp_min(1e-30).log()).sum(dim=1) / words.clamp_min(2).log()
    # A text of one word has no entropy to lose, and must not make room for the others.
    return ((entropies - SPARSE_ENOUGH) * (words > 1)).mean().relu()


def printed_attention_loss(
    layers: list[tuple[torch.Tensor, torch.Tensor]], lambda1: float, lambda2: float
) -> torch.Tensor:
    """The paper's equation 1, lambda1 |A|_1 + lambda2 KL(A || uniform), averaged over layers, heads and rows."""
    sums, rows = [], []
    for weights, mask in layers:
        keys = mask.sum(dim=1)[:, None, None, None]
        divergence = (weights * (weights * keys).clamp_min(1e-30).log()).sum(dim=-1)
        sums.append(((lambda1 * weights.abs().sum(dim=-1) + lambda2 * divergence).mean(dim=1) * mask).sum())
        rows.append(mask.sum())
    return torch.stack(sums).sum() / torch.stack(rows).sum()
