"""SHAP: the shap library's Partition explainer, with words as its players and our batched pass as its model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.saliency_map import Attribution
from secondguess.progress import Advance, part_of
from secondguess.saliency.methods.base import SaliencyMethod

MAX_EVALUATIONS = 500
"""The library's default."""
MIN_EVALUATIONS = 40
TOKEN_BUDGET = 100_000
TOKENS_PER_ROUND = 1024
"""The explainer picks what to split next after each round, so this is the same on every device."""
MAX_CLUSTERED_WORDS = 200
"""The library's clustering takes the square of the words, so a longer text is halved first."""


class Shap(SaliencyMethod):
    """The values add up to the class's probability, less that of the text with every word hidden."""

    key = "shap"
    name = "SHAP"
    description = (
        "Shares the class's probability out among the words, by hiding phrases and then their parts. "
        "A hidden word becomes the mask token, or is deleted if the model has none."
    )
    colour = "#CC79A7"
    unit = "probability"

    @classmethod
    def most_variants(cls, words: int) -> int:
        return min(2 ** min(words, 16), MAX_EVALUATIONS + masks_per_round(words + 1))

    def prepare(self) -> None:
        _compile()

    def attribute(self, batch: Batch, text: int, target: int, advance: Advance) -> Attribution:
        words, size = batch.words(text), int(batch.sizes[text])
        budget = int(np.clip(TOKEN_BUDGET // size, MIN_EVALUATIONS, MAX_EVALUATIONS))
        spent = 0

        def probabilities(shown: np.ndarray) -> np.ndarray:
            nonlocal spent
            hidden = [(text, np.flatnonzero(~line)) for line in shown]
            step = part_of(advance, min(len(shown), max(budget - spent, 0)) / budget)
            logits = batch.logits_without(hidden, step, mask=True, rough=True)
            spent += len(shown)
            return batch.probabilities(logits)

        # The library asks for these two by themselves. In bf16, a second answer could differ from the first.
        ends = probabilities(np.repeat([[False], [True]], len(words), axis=1))
        base, output = ends[:, target].tolist()
        scores = np.array([output - base])

        def model(shown: np.ndarray) -> np.ndarray:
            return ends[[int(shown.all())]] if (shown == shown[0, 0]).all() else probabilities(shown)

        if len(words) > 1:
            tree = word_tree(words, first_of_pair=int((batch.spans[text][:, 0] == 0).sum()))
            scores = _owen_values(model, tree, budget, masks_per_round(size))[:, target]
        advance(max(budget - spent, 0) / budget)
        shared = np.isclose(scores[1:], scores[:-1], rtol=1e-9, atol=0) & (scores[1:] != 0)
        return Attribution(scores, base, output, grouped=spent >= budget and bool(shared.any()))


def masks_per_round(tokens: int) -> int:
    return int(np.clip(TOKENS_PER_ROUND // tokens, 4, 32))


def word_tree(words: list[str], *, first_of_pair: int) -> np.ndarray:
    """The library's own clustering of words into phrases, as a linkage matrix. A pair's texts are joined last."""
    from shap.maskers._text import partition_tree

    merges: list[tuple[int, int, int, int]] = []

    def join(left: int, right: int, size: int) -> int:
        merges.append((left, right, size, size))
        return len(words) + len(merges) - 1

    def cluster(start: int, end: int) -> int:
        if (in_two_texts := start < first_of_pair < end) or end - start > MAX_CLUSTERED_WORDS:
            cut = first_of_pair if in_two_texts else _middle(words, start, end)
            return join(cluster(start, cut), cluster(cut, end), end - start)
        nodes = list(range(start, end))
        for left, right, _, size in partition_tree(words[start:end], []).astype(int).tolist():
            nodes.append(join(nodes[left], nodes[right], size))
        return nodes[-1]

    cluster(0, len(words))
    return np.array(merges, dtype=np.float64)


def _middle(words: list[str], start: int, end: int) -> int:
    """The end of a sentence near the middle, if there is one."""
    middle, reach = (start + end) // 2, (end - start) // 4
    ends = [cut for cut in range(middle - reach, middle + reach) if words[cut - 1] in (".", "?", "!", "。")]
    return min(ends, key=lambda cut: abs(cut - middle), default=middle)


def _owen_values(
    model: Callable[[np.ndarray], np.ndarray], tree: np.ndarray, budget: int, per_round: int
) -> np.ndarray:
    """Shaped (words, classes). `model` takes lines of which words show."""
    import shap

    class Shown(shap.maskers.Masker):
        clustering, shape, immutable_outputs = tree, (1, len(tree) + 1), True

        def __call__(self, mask: np.ndarray, _: np.ndarray) -> tuple[np.ndarray]:
            return (np.array([mask]),)

    # The library breaks ties with NumPy's global generator.
    callers = np.random.get_state()
    np.random.seed(0)
    try:
        explainer = shap.explainers.Partition(model, Shown())
        found = explainer(np.ones(Shown.shape), max_evals=budget, batch_size=per_round, silent=True)
    finally:
        np.random.set_state(callers)
    return found.values[0]


@cache
def _compile() -> None:
    # shap keeps the errors of its optional imports, and with them the stack. This thread's stack holds a model.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(import_module, "shap").result()
    _owen_values(lambda shown: shown.astype(np.float64), word_tree(["a", "b"], first_of_pair=2), 4, 4)
