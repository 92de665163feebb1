"""Teaching a word head to foresee, from one pass, what deleting each word would do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from secondguess.models.batch import Batch, Texts
from secondguess.models.word_head import WordFeatures, WordHead
from secondguess.options import Truncation
from secondguess.progress import Advance, part_of
from secondguess.saliency.methods.distilled import FEWEST_TEXTS
from secondguess.saliency.methods.soft_deletion import SoftDeletion
from secondguess.saliency.variants import NOTHING, logits_without

if TYPE_CHECKING:
    from torch import Tensor

MOST_TEXTS = 800
MOST_CHARACTERS = 200_000
"""Of all the texts together, since each token's features are held in memory."""
CHARACTERS_PER_TOKEN = 4
OCCLUDED_WORDS = 32
"""A longer text is taught by soft deletion, whose cost does not grow with its words."""
UNITS, EPOCHS, TEXTS_PER_STEP, RATE, DECAY = 128, 16, 16, 2e-3, 0.1
FEATURE_DROPOUT, UNIT_DROPOUT = 0.3, 0.1
PADDING = -1e9


def affordable(rows: Sequence[Texts], most: int, reading: Truncation) -> int:
    """How many of the first rows can teach, going by the characters that the model reads of each."""
    windows = (reading.max_windows or 1) if reading.long == "windows" else 1
    longest = CHARACTERS_PER_TOKEN * windows * (reading.max_length or MOST_CHARACTERS)
    sizes = [min(sum(map(len, row)), longest) for row in rows[:most]]
    return min(max(int(np.searchsorted(np.cumsum(sizes), MOST_CHARACTERS)), FEWEST_TEXTS), len(sizes))


def teach(batch: Batch, targets: np.ndarray, seed: int, advance: Advance) -> WordHead:
    """On a batch with words, and the prediction of each distinct text."""
    scores = _lessons(batch, targets, part_of(advance, 0.9))
    features = batch.word_features(part_of(advance, 0.1))
    # A text of one word has no order to teach.
    usable = [text for text, one in enumerate(scores) if len(one) > 1] or range(len(scores))
    return _fit([features[text] for text in usable], [scores[text] for text in usable], seed)


def _lessons(batch: Batch, targets: np.ndarray, advance: Advance) -> list[np.ndarray]:
    """How far the target's log-odds fall without each word. Its probability would often have saturated."""
    words = np.array([len(spans) for spans in batch.spans])
    is_long, work = words > OCCLUDED_WORDS, batch.sizes * np.minimum(words, OCCLUDED_WORDS).clip(1)
    deletions = [[NOTHING, *np.arange(0 if long else n)[:, None]] for n, long in zip(words, is_long, strict=True)]
    found = []
    for text, logits in enumerate(
        logits_without(batch, deletions, part_of(advance, work[~is_long].sum() / work.sum()))
    ):
        if is_long[text]:
            step = part_of(advance, work[text] / work.sum())
            found.append(SoftDeletion().attribute(batch, text, int(targets[text]), step).scores)
        else:
            others = 0 if batch.multi_label else logsumexp(np.delete(logits, targets[text], axis=1), axis=1)
            log_odds = logits[:, targets[text]] - others
            found.append(log_odds[0] - log_odds[1:])
    return found


def _fit(texts: list[WordFeatures], scores: list[np.ndarray], seed: int) -> WordHead:
    import torch
    from torch.nn.utils.rnn import pad_sequence

    tokens = max(sum(len(text.words) for text in texts), 1)
    mean = np.sum([text.features.sum(axis=0, dtype=np.float64) for text in texts], axis=0) / tokens
    spread = np.sqrt(sum(((text.features - mean) ** 2).sum(axis=0) for text in texts) / tokens) + 1e-3
    draws = np.random.default_rng(seed)
    starts = [draws.uniform(-1, 1, size) * size[0] ** -0.5 for size in ((len(mean), UNITS), (UNITS,))]

    def thinned(values: "Tensor", rate: float) -> "Tensor":
        """torch's own generator would disturb another thread's dropout."""
        return values * torch.from_numpy(draws.random(values.shape, dtype=np.float32) >= rate) / (1 - rate)

    with torch.inference_mode(False), torch.enable_grad():
        hidden, output, bias = (torch.tensor(one).float().requires_grad_() for one in (*starts, np.zeros(UNITS)))
        centre, scale = torch.tensor(mean).float(), torch.tensor(spread).float()
        scaled = [torch.tensor((one - one.mean()) / (one.std() + 1e-6) if len(one) else one).float() for one in scores]
        optimizer, parts = torch.optim.AdamW([hidden, output, bias], weight_decay=DECAY), len(texts) // TEXTS_PER_STEP
        steps = [step for _ in range(EPOCHS) for step in np.array_split(draws.permutation(len(texts)), parts or 1)]
        for number, step in enumerate(steps):
            wanted = pad_sequence([scaled[text] for text in step], batch_first=True, padding_value=PADDING)
            features, words, weights = map(np.concatenate, zip(*(texts[text] for text in step), strict=True))
            owners = np.repeat(np.arange(len(step)), [len(texts[text].words) for text in step])
            units = thinned((torch.from_numpy(features).float() - centre) / scale, FEATURE_DROPOUT) @ hidden + bias
            pieces = thinned(units.relu(), UNIT_DROPOUT) @ output * torch.from_numpy(weights).float()
            given = torch.zeros(wanted.numel()).index_add(0, torch.from_numpy(owners * wanted.shape[1] + words), pieces)
            optimizer.param_groups[0]["lr"] = RATE * (1 - number / len(steps))
            optimizer.zero_grad()
            _loss(given.view_as(wanted), wanted).backward()
            optimizer.step()
        folded = hidden / scale[:, None]
        return WordHead(*(part.detach().numpy() for part in (folded, bias - centre @ folded, output)))


def _loss(given: "Tensor", wanted: "Tensor") -> "Tensor":
    """The squared error, and the cross-entropy of the two softmaxes over a text's words, which minds the top ones."""
    is_word = wanted > PADDING
    ranking = -(wanted.softmax(dim=1) * given.masked_fill(~is_word, PADDING).log_softmax(dim=1)).sum(dim=1).mean()
    return ranking + (given - wanted)[is_word].square().sum() / is_word.sum().clamp_min(1)
