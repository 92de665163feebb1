"""The words that may stand in for each word of a text. They do not depend on the model under attack."""

from functools import cached_property

from secondguess.progress import Advance
from secondguess.shift.synonyms.candidates import Candidates, Slot
from secondguess.shift.synonyms.eligible import replaceable_spans
from secondguess.shift.synonyms.guard import Guard

MAX_WORDS = 64
"""The most words of one text that get substitutes. A query budget would not reach many more."""
CANDIDATES = 12
CONTEXT_CHARACTERS = 80
SLOTS_PER_STEP = 256


class Substitutes:
    """A masked language model proposes, and an NLI model refuses what changes the meaning. English only."""

    def __init__(self, device: str = "auto") -> None:
        self.device = device

    def propose(self, texts: list[str], advance: Advance | None = None) -> list[dict[tuple[int, int], list[str]]]:
        """For each text, the span of each word that has replacements, and those replacements, best first."""
        found: dict[str, dict[tuple[int, int], list[str]]] = {text: {} for text in texts}
        places = [(text, span) for text in found for span in self._spans(text)]
        for start in range(0, len(places), SLOTS_PER_STEP):
            step = places[start : start + SLOTS_PER_STEP]
            slots = [_slot(text, *span) for text, span in step]
            allowed = self._guard(slots, self._candidates(slots, CANDIDATES))
            for (text, span), slot, words in zip(step, slots, allowed, strict=True):
                if words:
                    found[text][span] = [_cased_like(slot.word, word) for word in words]
            if advance:
                advance(len(step) / len(places))
        if advance and not places:
            advance(1.0)
        return [dict(found[text]) for text in texts]

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self.device)

    @cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self._guard.lexicon, self.device)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        spans = replaceable_spans(text, self._guard.lexicon)
        count = min(len(spans), MAX_WORDS)
        return [spans[place * len(spans) // count] for place in range(count)]


def _slot(text: str, start: int, end: int) -> Slot:
    return Slot(text[max(start - CONTEXT_CHARACTERS, 0) : start], text[start:end], text[end : end + CONTEXT_CHARACTERS])


def _cased_like(original: str, word: str) -> str:
    return word.upper() if original.isupper() else word.capitalize() if original.istitle() else word
