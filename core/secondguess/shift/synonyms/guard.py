"""Keeping only the candidates that mean what the original word meant."""

from collections.abc import Iterable

from secondguess.shift.synonyms import forms
from secondguess.shift.synonyms.candidates import Slot
from secondguess.shift.synonyms.eligible import Lexicon
from secondguess.shift.synonyms.nli import ENTAILMENT, Inference

GUARD_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
FRAMES = {
    forms.NOUN: "The {}.",
    forms.VERB: "They {}.",
    forms.ADJECTIVE: "It is {}.",
    forms.ADVERB: "It did {}.",
    forms.PAST: "It {}.",
    forms.ING: "It is {}.",
    forms.S_FORM: "The {}.",
    forms.COMPARATIVE: "It is {}.",
    forms.SUPERLATIVE: "The {}.",
}
MIN_IN_FRAME = 0.95
"""Antonyms fall far below this. Words that are merely related often reach 0.9."""
MIN_IN_CONTEXT = 0.9
CONTEXT_WORDS = 3
REMEMBERED = 500_000


class Guard:
    """An NLI model reads the two words in a bare frame, both ways round, and then among their neighbours.

    In a long sentence that is otherwise the same, it tends to see entailment whatever the word. A frame leaves
    nothing else to go by, and its verdict serves every later text with that word.
    """

    def __init__(self, device: str) -> None:
        self._inference = Inference(GUARD_MODEL, device, "keeps antonyms out")
        self.lexicon = Lexicon(self._inference.tokenizer.get_vocab())
        self._known: dict[tuple[str, str], float] = {}

    def __call__(self, slots: list[Slot], candidates: list[tuple[int, list[str]]]) -> list[list[str]]:
        """For each slot the candidates that pass, in their order."""
        frames = [FRAMES[form] for form, _ in candidates]
        words = [slot.word.lower() for slot in slots]
        left = [(row, other) for row, (_, others) in enumerate(candidates) for other in others]

        def passing(pairs: Iterable[tuple[str, str]], floor: float) -> list[tuple[int, str]]:
            return [item for item, chance in zip(left, self._entailment(list(pairs)), strict=True) if chance >= floor]

        left = passing(((frames[row].format(words[row]), frames[row].format(w)) for row, w in left), MIN_IN_FRAME)
        left = passing(((frames[row].format(w), frames[row].format(words[row])) for row, w in left), MIN_IN_FRAME)
        left = passing(((_phrase(slots[row], words[row]), _phrase(slots[row], w)) for row, w in left), MIN_IN_CONTEXT)
        kept: list[list[str]] = [[] for _ in slots]
        for row, other in left:
            kept[row].append(other)
        return kept

    def _entailment(self, pairs: list[tuple[str, str]]) -> list[float]:
        if len(self._known) > REMEMBERED:
            self._known.clear()
        new = list(dict.fromkeys(pair for pair in pairs if pair not in self._known))
        verdicts = self._inference([premise for premise, _ in new], [hypothesis for _, hypothesis in new])
        self._known.update(zip(new, verdicts[:, ENTAILMENT].tolist(), strict=True))
        return [self._known[pair] for pair in pairs]


def _phrase(slot: Slot, word: str) -> str:
    before, after = slot.before.split(" ")[-CONTEXT_WORDS - 1 :], slot.after.split(" ")[: CONTEXT_WORDS + 1]
    return " ".join(before) + word + " ".join(after)
