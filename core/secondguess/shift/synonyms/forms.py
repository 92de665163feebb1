"""Parts of speech and inflections without a tagger.

Regular spelling labels part of a vocabulary: "walked" is a past form because "walking" is a word too. A linear map
from a language model's word vectors to those labels then covers the rest, such as "rose", "children" and "worse".
"""

from collections.abc import Container

import torch

FORMS = NOUN, VERB, ADJECTIVE, ADVERB, PAST, ING, S_FORM, COMPARATIVE, SUPERLATIVE = range(9)
ENDINGS = {"ly": ADVERB, "ed": PAST, "ing": ING, "est": SUPERLATIVE, "s": S_FORM}
RIDGE = 1.0


def form_shares(words: list[str], vectors: torch.Tensor) -> torch.Tensor:
    """For each word, roughly how likely each form is. `vectors` have length 1."""
    known = set(words)
    labels = torch.tensor([[form in spelled for form in FORMS] for spelled in (_spelled(w, known) for w in words)])
    labelled = labels.any(dim=1)
    features = torch.nn.functional.pad(vectors, (0, 1), value=1.0)
    inputs, targets = features[labelled], labels[labelled] / labels[labelled].sum(dim=1, keepdim=True)
    weights = torch.linalg.solve(inputs.T @ inputs + RIDGE * torch.eye(inputs.shape[1]), inputs.T @ targets)
    shares = (features @ weights).clamp(min=1e-3) ** 2
    return shares / shares.sum(dim=1, keepdim=True)


def shares_by_ending(word: str) -> torch.Tensor:
    """For a word with no vector of its own."""
    shares = torch.zeros(len(FORMS))
    ending = next((ending for ending in ENDINGS if word.endswith(ending)), None)
    if ending is None or word.endswith(("ss", "us", "is")):
        shares[[NOUN, VERB, ADJECTIVE]] = 1.0
    else:
        shares[ENDINGS[ending]] = 1.0
        shares[ADJECTIVE] = 0.5 * (ending in ("ed", "ing"))
    return shares / shares.sum()


def same_root(word: str, other: str) -> bool:
    """Whether one looks made from the other, as "artist" from "art" or "fallen" from "fell"."""
    if word.startswith(other) or other.startswith(word) or _stems(word) & _stems(other):
        return True
    return word[0] == other[0] and _consonants(word) == _consonants(other)


def _consonants(word: str) -> list[str]:
    return [letter for letter in word.removesuffix("en") if letter not in "aeiou"]


def _stems(word: str) -> set[str]:
    """The word, and what it may be a regular inflection of."""
    return {word}.union(*(_bases(word, ending) for ending in ("s", "es", "ed", "ing", "er", "est", "ly")))


def _bases(word: str, ending: str) -> set[str]:
    stem = word.removesuffix(ending)
    if stem == word or len(stem) < 2:
        return set()
    bases = {stem, stem + "e"} if ending[0] in "ei" else {stem}
    if stem[-1] == "i":
        bases.add(stem[:-1] + "y")
    if stem[-1] == stem[-2] and ending[0] in "ei":
        bases.add(stem[:-1])
    return bases


def _inflected(base: str, ending: str, known: Container[str]) -> bool:
    spellings = (base + ending, base[:-1] + ending, base + base[-1] + ending, base[:-1] + "i" + ending)
    return any(spelling in known and base in _bases(spelling, ending) for spelling in spellings)


def _spelled(word: str, known: Container[str]) -> set[int]:
    """The forms that the word's spelling and its relatives in the vocabulary point to."""

    def bases(*endings: str) -> list[str]:
        return [base for ending in endings for base in _bases(word, ending) if base in known]

    if any(_inflected(base, "est", known) for base in bases("er")):
        return {COMPARATIVE}
    if bases("est"):
        return {SUPERLATIVE}
    if word.endswith("ly"):
        return {ADVERB}
    if _inflected(word, "ly", known) or _inflected(word, "ness", known) or _inflected(word, "est", known):
        return {ADJECTIVE}
    for form, endings in ((PAST, ["ed"]), (ING, ["ing"]), (S_FORM, ["s", "es"])):
        if bases(*endings) and not word.endswith("ss"):
            return {form}
    if word.endswith(("ous", "ful", "less", "able", "ible", "ical")):
        return {ADJECTIVE}
    verb = _inflected(word, "ing", known)
    plural = _inflected(word, "s", known) or _inflected(word, "es", known)
    if verb:
        return {NOUN, VERB} if plural and not word.endswith(("ate", "ize", "ify", "en")) else {VERB}
    return {NOUN} if plural or word.endswith(("tion", "ness", "ity", "ment")) else set()
