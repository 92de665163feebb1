"""Words of the same form that fit where a word stands. Antonyms are still among them."""

from typing import NamedTuple

import numpy as np
import regex
import torch
import transformers
from torch.nn.functional import normalize

from secondguess.models.huggingface.encoder import Encoder, Headless, load
from secondguess.shift.synonyms.eligible import KEPT_WORDS, Lexicon
from secondguess.shift.synonyms.forms import form_shares, same_root, shares_by_ending

MASKED_MODEL = "distilbert/distilbert-base-uncased"
CONTEXT_TOKENS = 8
HINT_TOKENS = 4
NEARNESS_WEIGHT = 18.0
"""What a cosine of 1 between two words' vectors is worth, in log probability."""
MIN_FORM_SHARE = 0.25
MIN_FIT = -11.0
"""The lowest log probability of a word in the gap."""
ARTICLE = regex.compile(r"(?i)(?<=\b(an?)\s+[\"'\p{Pi}(]*)")
VOWEL_SOUND = regex.compile(r"(?!uni(?![mn])|u[bkrst][aeiou]|eu|one)[aeiou]|hon[eo]|hour|heir")


class Slot(NamedTuple):
    before: str
    word: str
    after: str


class Candidates:
    def __init__(self, lexicon: Lexicon, device: str) -> None:
        model, tokenizer = load(transformers.AutoModelForMaskedLM, MASKED_MODEL, "proposes substitutes")
        self._encoder = Encoder(Headless(model), tokenizer, device)
        vocabulary = tokenizer.get_vocab()
        self._words = sorted(
            word
            for word in vocabulary
            if regex.fullmatch("[a-z]{3,}", word) and word not in KEPT_WORDS and lexicon.is_common(word)
        )
        self._places = {word: place for place, word in enumerate(self._words)}
        ids = [vocabulary[word] for word in self._words]
        model.requires_grad_(False)
        place = self._encoder.device
        # The head runs on the gap alone, and only for whole words. Its output weights are the word vectors.
        self._head = torch.nn.Sequential(model.vocab_transform, model.activation, model.vocab_layer_norm).to(place)
        self._pieces = model.get_input_embeddings().weight
        self._outputs, self._bias = self._pieces[ids].to(place), model.vocab_projector.bias[ids].to(place)
        self._centre = self._pieces[ids].mean(dim=0)
        vectors = normalize(self._pieces[ids] - self._centre)
        self._shares = form_shares(self._words, vectors)
        self._vectors = vectors.to(place)
        self._vowel_first = torch.tensor([bool(VOWEL_SOUND.match(word)) for word in self._words])

    def __call__(self, slots: list[Slot], most: int) -> list[tuple[int, list[str]]]:
        """For each slot, the form of its word and up to `most` other words, best first."""
        if not slots:
            return []
        tokenizer = self._encoder.tokenizer
        columns = [
            [ids[1:-1] for ids in self._encoder.tokenize(list(column))["input_ids"]]
            for column in zip(*slots, strict=True)
        ]
        rows, gaps = [], []
        for before, word, after in zip(*columns, strict=True):
            # The phrase is shown once with its word, as a hint of the meaning, and then with the gap.
            hint = [tokenizer.cls_token_id, *before[-HINT_TOKENS:], *word, *after[:HINT_TOKENS], tokenizer.sep_token_id]
            opening = hint + before[-CONTEXT_TOKENS:]
            rows.append([*opening, tokenizer.mask_token_id, *after[:CONTEXT_TOKENS], tokenizer.sep_token_id])
            gaps.append(len(opening))
        states = self._encoder.run(
            {"input_ids": rows, "attention_mask": [[1] * len(row) for row in rows]},
            lambda batch, logits, hidden, mask: hidden[np.arange(len(batch)), np.array(gaps)[batch]],
        )
        with torch.inference_mode():
            fits = (self._head(states) @ self._outputs.T + self._bias).log_softmax(dim=-1).cpu()
            # The mean of several pieces says less about a word than a vector of its own.
            own = torch.stack([normalize(self._pieces[w].mean(0) - self._centre, dim=0) / len(w) for w in columns[1]])
            nearness = (own.to(self._encoder.device) @ self._vectors.T).cpu()
            return [self._choose(*row, most) for row in zip(slots, fits, nearness, strict=True)]

    def _choose(self, slot: Slot, fits: torch.Tensor, nearness: torch.Tensor, most: int) -> tuple[int, list[str]]:
        word = slot.word.lower()
        own = self._shares[self._places[word]] if word in self._places else shares_by_ending(word)
        form = int((own * (fits.exp() @ self._shares).sqrt()).argmax())
        allowed = (self._shares[:, form] >= MIN_FORM_SHARE) & (fits >= MIN_FIT)
        if article := ARTICLE.match(slot.before, len(slot.before)):
            allowed &= self._vowel_first == (len(article[1]) == 2)
        scores = (fits + NEARNESS_WEIGHT * nearness).masked_fill(~allowed, -torch.inf)
        best = [self._words[place] for place in scores.topk(min(most + 4, int(allowed.sum()))).indices.tolist()]
        neighbours = {*slot.before.lower().split()[-2:], *slot.after.lower().split()[:2]}
        return form, [other for other in best if other not in neighbours and not same_root(word, other)][:most]
