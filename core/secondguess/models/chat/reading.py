"""Turning a chat model's answers into probabilities."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from secondguess.messages import Message
from secondguess.phrasing import count, percent
from secondguess.task import NO_ANSWER

THINKING = re.compile(r"\A.*</think>", re.DOTALL)
WRAPPING = " \t\r\n\"'`*_“”\u2018’«»()[]<>.,:;!。"
FIRST_STATEMENT = re.compile(r"\n|[.!。](?:\s|$)")
LEAD_IN = re.compile(r"\W*(?:(?:the|this|it)\b(?: \w+){0,5}? (?:is|was):?|\w+(?: \w+)?\**:)( an?\b)?", re.IGNORECASE)
NEGATION = re.compile(r"\b(?:not?|never|neither|least|opposite|wrong|incorrect)\b", re.IGNORECASE)
VERDICTS = re.compile(r"\W*\w+: *[\d.]+\s+\w+: *[\d.]+")
FLOOR, LEAD = 1e-6, 1.001


class Token(NamedTuple):
    """One of an answer, with the likeliest tokens in its place and their log-probabilities."""

    text: str
    logprob: float
    rivals: Sequence[tuple[str, float]]


def class_in(answer: str, classes: list[str]) -> int | None:
    """The answer or its first sentence must be a class, after at most a lead-in such as "The review is" or "Label:".

    So "It is not positive" is none, and nor is "positive or negative".
    """
    return _named(answer, classes)[0]


def weights_from_logprobs(tokens: Sequence[Token], classes: list[str], answer: int) -> np.ndarray:
    """Along the answer's tokens, each rival's probability goes to the class that it begins.

    A rival that begins several classes is shared among them, since nothing shows how it would have gone on. A class
    that no rival begins gets half of the least probability that was listed.
    """
    keys, weights = list(map(_key, classes)), np.zeros(len(classes))
    start = _named("".join(token.text for token in tokens), classes)[1]
    said, chance, least = "", 1.0, 1.0
    for token, end in zip(tokens, accumulate(len(token.text) for token in tokens), strict=True):
        if end <= start:
            continue
        for text, logprob in token.rivals:
            least = min(least, chance * math.exp(logprob))
            if text != token.text and (
                begun := _begun(said + text, keys, has_ended=not _key(text) and bool(_key(said)))
            ):
                weights[begun] += chance * math.exp(logprob) / len(begun)
        said, chance = said + token.text, chance * math.exp(token.logprob)
        if _begun(said, keys, has_ended=not _key(token.text) and bool(_key(said))) == [answer]:
            break
    weights[answer] += chance
    return np.where(weights > 0, weights, min(least, max(1 - weights.sum(), 0)) / 2)


def weights_from_samples(answers: Sequence[str], classes: list[str]) -> np.ndarray:
    """Their counts, with one more shared among the classes. Those that name no class have no say."""
    named = [place for answer in answers if (place := class_in(answer, classes)) is not None]
    return np.bincount(np.array(named, dtype=np.int64), minlength=len(classes)) + 1 / len(classes)


def probabilities_of(answer: int | None, weights: np.ndarray) -> np.ndarray:
    """With a last column for no class. What the model said is the prediction, so it is at least level with any other.

    An answer that names no class gives all the same, which every estimator reads as the most doubt.
    """
    if answer is None:
        answer, shares = len(weights), np.ones(len(weights) + 1)
    else:
        shares = np.append(weights / max(weights.sum(), 1e-300), 0).clip(FLOOR)
    shares[answer] = max(shares[answer], LEAD * np.delete(shares, answer).max())
    return shares / shares.sum()


def stray_warning(stray: int, rows: int, name: str) -> list[Message]:
    if not stray:
        return []
    text = (
        f"For {count(stray, 'row')} of {name} ({percent(stray / rows)}), the answer is no class. They are predicted as "
        f"“{NO_ANSWER}”, which is never right."
    )
    return [Message(text, "A stricter {prompt} may help.", code="no_class_answers")]


def _named(answer: str, classes: list[str]) -> tuple[int | None, int]:
    """The class, and where the part of the answer that names it starts."""
    keys, starts = list(map(_key, classes)), [thought.end() if (thought := THINKING.match(answer)) else 0]
    lead = LEAD_IN.match(answer, starts[0])
    # One that is a class, or a line of several like it, starts a list of verdicts.
    if lead and not (NEGATION.search(lead[0]) or _key(lead[0]) in keys or VERDICTS.match(answer, starts[0])):
        starts += [lead.start(1), lead.end()] if lead[1] else [lead.end()]
    for start in starts:
        for part in (said := answer[start:].strip(), FIRST_STATEMENT.split(said)[0]):
            if part in classes:
                return classes.index(part), start
            if _key(part) and keys.count(_key(part)) == 1:
                return keys.index(_key(part)), start
    return None, starts[0]


def _begun(said: str, keys: list[str], *, has_ended: bool) -> list[int]:
    """The classes that an answer which starts so may be. It `has_ended` if its last token is no part of a word."""
    if not (start := _key(said)):
        return []
    if has_ended and start in keys and not said.endswith(("_", " ")):
        return [keys.index(start)]
    return [place for place, key in enumerate(keys) if key.startswith(start)]


def _key(text: str) -> str:
    return " ".join(text.strip(WRAPPING).casefold().replace("_", " ").split())
