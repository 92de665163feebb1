"""The order in which training meets its rows."""

from dataclasses import replace

import numpy as np

from secondguess.models.huggingface.tokens import Tokens

BATCHES_PER_POOL = 16
DRAWN_WINDOWS = 4
# The tokens whose activations are held at once. A larger batch is done in parts, whose gradients add up.
TOKEN_BUDGETS = {"cpu": 1024, "mps": 4096, "cuda": 8192}


def epoch_batches(sizes: np.ndarray, batch_size: int, generator: np.random.Generator) -> list[np.ndarray]:
    """Every row once, in random batches of similar length. Sorting only within pools keeps the batches changing."""
    order = generator.permutation(len(sizes))
    pools = np.split(order, range(batch_size * BATCHES_PER_POOL, len(order), batch_size * BATCHES_PER_POOL))
    order = np.concatenate([pool[np.argsort(sizes[pool], kind="stable")] for pool in pools])
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[position] for position in generator.permutation(len(batches))]


def with_few_windows(tokens: Tokens, generator: np.random.Generator) -> Tokens:
    """The mean of a few drawn windows estimates that of all, so a step's cost does not grow with a text's length."""
    if all(len(own) <= DRAWN_WINDOWS for own in tokens.windows):
        return tokens
    return replace(tokens, windows=[sorted(generator.permutation(own)[:DRAWN_WINDOWS]) for own in tokens.windows])


def within_budget(rows: np.ndarray, sizes: np.ndarray, budget: int) -> list[np.ndarray]:
    """The rows, longest first, in parts of at most `budget` padded tokens, or of one row."""
    rest, parts = rows[np.argsort(-sizes[rows], kind="stable")], []
    while len(rest):
        part, rest = np.split(rest, [max(budget // max(int(sizes[rest[0]]), 1), 1)])
        parts.append(part)
    return parts
