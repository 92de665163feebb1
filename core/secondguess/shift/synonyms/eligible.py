"""Which words of a text an attack may replace."""

from collections.abc import Mapping

import regex

from secondguess.words import word_spans

_KEPT = {
    "determiners": "the this that these those each every either any some all both few fewer many much more most less "
    "least other others another such same own several enough",
    "pronouns": "you she they him her them his its our your their mine yours hers ours theirs who whom whose which "
    "what whatever whichever whoever myself yourself himself herself itself ourselves yourselves themselves someone "
    "anyone everyone somebody anybody everybody something anything everything ones",
    "auxiliaries": "are was were been being has have had having does did doing done can could may might must shall "
    "should will would ought",
    "light verbs": "get gets got gotten getting make makes made making take takes took taken taking goes went gone "
    "going come comes came coming put puts putting let lets",
    "prepositions": "about above across after against along amid among around before behind below beneath beside "
    "besides between beyond despite down during except for from inside into like near off onto out outside over past "
    "per since than through throughout till toward towards under unlike until upon versus via with within",
    "conjunctions": "and but yet because although though while whereas unless whether when whenever where wherever "
    "why how however therefore thus hence then",
    "adverbs": "here there now also too just only even still ever again already else away back well etc yes",
    "negations": "not non nor never none neither nobody nothing nowhere without cannot hardly barely scarcely "
    "dont doesnt didnt isnt wasnt arent werent cant wont couldnt wouldnt shouldnt hasnt havent",
    "numbers": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million "
    "billion trillion hundreds thousands millions billions dozen dozens half quarter once twice double triple first "
    "second third fourth fifth sixth seventh eighth ninth tenth percent",
    "units": "seconds minute minutes hour hours day days week weeks month months year years today yesterday tomorrow "
    "dollar dollars euro euros pound pounds cent cents",
}
KEPT_WORDS = frozenset(word for words in _KEPT.values() for word in words.split())
PLAIN_WORD = regex.compile(r"[a-z]{3,24}|[A-Z][a-z]{2,23}|[A-Z]{3,24}")
FREE_START = regex.compile(r"(?<=(?:^|\s|--|—|\.\.)[(\"'\p{Pi}*]{0,3})")
FREE_END = regex.compile(r"[)\"'\p{Pf}*.,;:!?…]*(?:\s|$|--|—|\.\.)")
SENTENCE_START = regex.compile(r"(?<=(?:^|\n|(?<!\b(?:Mrs?|Ms|Dr|St|\p{Lu}))[.!?:])[\s(\"'\p{Pi}\p{Pf}*]{0,8})")
CAPITAL_NEXT = regex.compile(r" \p{Lu}\p{Ll}")
NAME_RATIO = 3


class Lexicon:
    """Tells names from ordinary words by RoBERTa's vocabulary, which is cased and in order of frequency."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._ranks = {token[1:]: rank for token, rank in vocabulary.items() if token.startswith("Ġ")}

    def is_common(self, word: str) -> bool:
        return word in self._ranks and not self.is_name(word)

    def is_name(self, word: str) -> bool:
        """Whether it is written with a capital far more often than without."""
        capitalised = min(self._ranks.get(form, float("inf")) for form in (word.capitalize(), word.upper()))
        return NAME_RATIO * capitalised < self._ranks.get(word, float("inf"))


def replaceable_spans(text: str, lexicon: Lexicon) -> list[tuple[int, int]]:
    """English content words that stand free: no part of a compound, an address or a handle."""
    spans = []
    for start, end in word_spans(text):
        word = text[start:end]
        if not PLAIN_WORD.fullmatch(word) or word.lower() in KEPT_WORDS or lexicon.is_name(word.lower()):
            continue
        if not (FREE_START.match(text, start) and FREE_END.match(text, end)):
            continue
        if word.istitle() and (not SENTENCE_START.match(text, start) or CAPITAL_NEXT.match(text, end)):
            continue
        if word.islower() or lexicon.is_common(word.lower()):
            spans.append((start, end))
    return spans
