"""Finding a phrase or a surface feature in texts, and taking a phrase out of them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import regex

from secondguess.words import LETTER, word_spans, words_of

SHARED_BY = 0.9
"""A phrase grows by a word for as long as this share of its texts has the longer one."""
MAX_PHRASE_WORDS = 24
GROWN_ON = 200


class SurfaceFeature(NamedTuple):
    title: str
    pattern: regex.Pattern
    lists_words: bool = False


def pattern_of(phrase: str) -> regex.Pattern:
    """It matches whole words, in any case and with any spacing."""
    return regex.compile(_whole_words(phrase), regex.V1 | regex.IGNORECASE)


def matches(pattern: regex.Pattern, texts: Iterable[str]) -> np.ndarray:
    return np.array([pattern.search(text) is not None for text in texts], dtype=bool)


def commonest_matches(pattern: regex.Pattern, texts: Iterable[str], most: int = 3) -> list[str]:
    found = Counter(match.lower() for text in texts for match in dict.fromkeys(pattern.findall(text)))
    return [word for word, rows in found.most_common(most) if 10 * rows >= found.total()]


def whole_phrase(term: str, texts: list[str]) -> str:
    """The longest run of words round the term that nearly all of its texts share, such as a signature."""
    pattern = pattern_of(term)
    having = [text for text in texts if pattern.search(text)][:GROWN_ON]
    return max((_grown(pattern, text, having) for text in having[:3]), key=len, default=term)


def without_phrase(phrase: str, text: str) -> str:
    return pattern_of(phrase).sub(" ", text).strip()


def _grown(pattern: regex.Pattern, text: str, having: list[str]) -> str:
    start, end = pattern.search(text).span()
    spans = word_spans(text)
    ends = [last for first, last in spans if first >= end][: MAX_PHRASE_WORDS // 2]
    starts = [first for first, last in spans if last <= start][::-1][: MAX_PHRASE_WORDS // 2]
    for wider in ends:
        if matches(pattern_of(text[start:wider]), having).mean() < SHARED_BY:
            break
        end = wider
    for wider in starts:
        if matches(pattern_of(text[wider:end]), having).mean() < SHARED_BY:
            break
        start = wider
    return " ".join(text[start:end].split())


def _whole_words(phrase: str) -> str:
    words = words_of(phrase) if phrase.isascii() else [phrase[start:end] for start, end in word_spans(phrase)]
    is_spaced = [regex.match(f"(?V1){LETTER}", word) is not None for word in words]
    body = ""
    for place, word in enumerate(words):
        gap = "" if not place else r"\s+" if is_spaced[place - 1] and is_spaced[place] else r"\s*"
        body += gap + regex.sub("['’]", "['’]", regex.sub("[iİ]", "[iİ]", regex.escape(word)))
    before, after = rf"(?<!{LETTER}|{LETTER}['’])", rf"(?!['’]?{LETTER})"
    return (before if is_spaced[0] else "") + body + (after if is_spaced[-1] else "")


def _any_word(title: str, spaced: str, unspaced: str) -> SurfaceFeature:
    pattern = rf"\b(?:{'|'.join(spaced.split())})\b|{'|'.join(unspaced.split())}"
    return SurfaceFeature(title, regex.compile(pattern, regex.IGNORECASE), lists_words=True)


# The words are English, German, French, Spanish, Portuguese, Dutch, Russian and Chinese.
FEATURES = {
    "negation": _any_word(
        "a negation",
        r"not no never none nor cannot without nothing \w*n['’]t nicht kein\w* nie ne pas jamais nunca não niet geen "
        "не нет",
        "不 没",
    ),
    "condition": _any_word(
        "a condition", "if would unless wenn würde wäre si sería seria zou если бы", "如果 要是 假如"
    ),
    "contrast": _any_word(
        "a contrast",
        "but although though however despite yet aber obwohl jedoch mais cependant pero aunque porém però maar но хотя",
        "但 虽然 可是",
    ),
    "question": SurfaceFeature("a question mark", regex.compile("[?\uff1f؟]")),
    "exclamation": SurfaceFeature("an exclamation mark", regex.compile("[!\uff01]")),
    "number": SurfaceFeature("a number", regex.compile(r"\d")),
    "quotation": SurfaceFeature("a quotation", regex.compile('["“„«「]')),
    "capitals": SurfaceFeature("a word in capitals", regex.compile(r"\p{Lu}{4}")),
    "emoji": SurfaceFeature("an emoji", regex.compile(r"\p{Emoji_Presentation}")),
    "link": SurfaceFeature("a link", regex.compile(r"https?://|www\.")),
}
