"""Cheap shifts that need no model. A text's result depends only on the text and the seed."""

import random
from collections.abc import Callable

from secondguess.errors import UserError
from secondguess.words import word_spans

KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
# Each row of keys lies a little to the right of the one above it.
NEIGHBOURS = {
    key: "".join(
        KEYBOARD[row + down][column + right]
        for down, right in ((-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0))
        if 0 <= row + down < len(KEYBOARD) and 0 <= column + right < len(KEYBOARD[row + down])
    )
    for row, keys in enumerate(KEYBOARD)
    for column, key in enumerate(keys)
}
MIN_LETTERS = 4
"""A typo in a shorter word too often makes another word: "not" becomes "now"."""


def with_typos(texts: list[str], *, seed: int, rate: float = 0.1) -> list[str]:
    """One typo in each of about `rate` of the words of four letters or more, and at least one in each text."""
    if not 0 <= rate <= 1:
        raise UserError(f"The typo rate is a share of the words, so it must be from 0 to 1, not {rate}.")
    return [_mistype_text(text, _generator(text, seed), rate) for text in texts]


def with_casing(texts: list[str], *, seed: int) -> list[str]:
    """Each text in capitals, in lower case, in title case or in a mixture: one of those that change it."""
    return [_recase(text, _generator(text, seed)) for text in texts]


def _generator(text: str, seed: int) -> random.Random:
    return random.Random(f"{seed} {text}".encode(errors="surrogatepass"))


def _mistype_text(text: str, generator: random.Random, rate: float) -> str:
    suitable = [(start, end) for start, end in word_spans(text) if end - start >= MIN_LETTERS]
    suitable = [(start, end) for start, end in suitable if text[start:end].isalpha()]
    if not suitable:
        return text
    chosen = [span for span in suitable if generator.random() < rate] or [generator.choice(suitable)]
    return _rewrite(text, chosen, lambda word: _mistype(word, generator))


def _mistype(word: str, generator: random.Random) -> str:
    """The first letter stays, which keeps the word easy to read."""
    place = generator.randrange(1, len(word))
    before, letter, after = word[:place], word[place], word[place + 1 :]
    typos = [before + after, before + 2 * letter + after]
    if after and after[0] != letter:
        typos.append(before + after[0] + letter + after[1:])
    if keys := NEIGHBOURS.get(letter.lower()):
        typos.append(before + generator.choice(keys.upper() if letter.isupper() else keys) + after)
    return generator.choice(typos)


def _recase(text: str, generator: random.Random) -> str:
    spans = word_spans(text)
    mixed = _rewrite(text, spans, lambda word: generator.choice([word.upper(), word.lower(), word.capitalize()]))
    styles = [text.upper(), text.lower(), _rewrite(text, spans, str.capitalize), mixed]
    return generator.choice([style for style in styles if style != text] or [text])


def _rewrite(text: str, spans: list[tuple[int, int]], change: Callable[[str], str]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], change(text[start:end])]
        done = end
    return "".join(pieces) + text[done:]
