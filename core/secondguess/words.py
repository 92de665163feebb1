"""The words of a text, whatever the tokenizer."""

from itertools import pairwise

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}_]--[{_UNSPACED}]]*"
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{_UNSPACED}]]"
"""A character of a script that puts spaces between its words, as a pattern in the syntax V1."""
WORD = regex.compile(rf"(?V1){_LETTERS}(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTERS})*|(?!\s)\X")
PUNCTUATION = regex.compile(r"[\p{P}\p{Sm}\p{Sk}\p{C}]")


def word_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each word. A sign, an emoji or a Chinese character is a word of its own.

    >>> text = "It's 3.5%, 好吗"
    >>> [text[start:end] for start, end in word_spans(text)]
    ["It's", '3.5', '%', ',', '好', '吗']
    """
    return [match.span() for match in WORD.finditer(text)]


def count_words(text: str) -> int:
    """What lies between spaces, where each Chinese or Japanese character counts too.

    >>> count_words("It's 3.5%, 好吗")
    4
    """
    return len((text if text.isascii() else regex.sub(f"[{_UNSPACED}]", " x ", text)).split())


def plain_form(text: str, pair: str) -> str:
    """What rows share that differ only in case and spacing."""
    return " ".join(text.casefold().split()) + "\n" + " ".join(pair.casefold().split())


def words_of(text: str) -> list[str]:
    """In lower case, with the signs among them."""
    return WORD.findall(text.replace("İ", "i").lower().replace("’", "'"))


def terms_in(text: str) -> list[str]:
    """Its distinct words, and then its pairs of neighbouring words with a space between them."""
    words = ["" if len(word) == 1 and PUNCTUATION.match(word) else word for word in words_of(text)]
    pairs = [f"{first} {second}" for first, second in pairwise(words) if first and second]
    return list(dict.fromkeys([*filter(None, words), *pairs]))
