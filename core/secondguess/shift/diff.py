"""What changed between two texts, word by word."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

from secondguess.words import word_spans

Kind = Literal["same", "removed", "added"]
Change = tuple[int, int, int, int]
"""A start and an end in the original, then a start and an end in the changed text."""

MAX_CELLS = 40_000
"""The largest table of word pairs that difflib, which is quadratic, is given."""
ANCHOR_WIDTHS = (3, 1, 12)


def word_diff(original: str, changed: str) -> list[tuple[Kind, str]]:
    """The same and removed pieces join to the original, and the same and added ones to the changed text.

    >>> word_diff("a good film", "a fine film")
    [('same', 'a '), ('removed', 'good'), ('added', 'fine'), ('same', ' film')]
    """
    pieces: list[tuple[Kind, str]] = []
    done = 0
    for start, end, new_start, new_end in changes(original, changed):
        pieces += [("same", original[done:start]), ("removed", original[start:end])]
        pieces.append(("added", changed[new_start:new_end]))
        done = end
    pieces.append(("same", original[done:]))
    return [piece for piece in pieces if piece[1]]


def changes(original: str, changed: str) -> list[Change]:
    """The character ranges that differ, in order. None starts or ends inside a word."""
    if original == changed:
        return []
    old_cuts, new_cuts = _cuts(original), _cuts(changed)
    old = [original[start:end] for start, end in pairwise(old_cuts)]
    new = [changed[start:end] for start, end in pairwise(new_cuts)]
    found: list[Change] = []
    for i, j, k, m in sorted(_differences(old, new)):
        if found and found[-1][1] == old_cuts[i] and found[-1][3] == new_cuts[k]:
            found[-1] = (found[-1][0], old_cuts[j], found[-1][2], new_cuts[m])
        else:
            found.append((old_cuts[i], old_cuts[j], new_cuts[k], new_cuts[m]))
    return found


def _cuts(text: str) -> list[int]:
    return sorted({0, len(text), *(edge for span in word_spans(text) for edge in span)})


def _differences(old: list[str], new: list[str]) -> Iterator[Change]:
    """Patience diff: split at passages that occur once on each side, until the parts are small."""
    parts = [(0, len(old), 0, len(new))]
    while parts:
        i, j, k, m = parts.pop()
        while i < j and k < m and old[i] == new[k]:
            i, k = i + 1, k + 1
        while i < j and k < m and old[j - 1] == new[m - 1]:
            j, m = j - 1, m - 1
        left, right = old[i:j], new[k:m]
        if not left and not right:
            continue
        if _in_step(left, right):
            yield from ((i + n, i + n + 1, k + n, k + n + 1) for n in range(j - i) if left[n] != right[n])
        elif len(left) * len(right) <= MAX_CELLS:
            steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
            yield from ((i + a, i + b, k + c, k + d) for tag, a, b, c, d in steps if tag != "equal")
        elif anchors := _anchors(left, right):
            corners = [(-1, -1), *anchors, (j - i, m - k)]
            parts += [(i + a + 1, i + b, k + c + 1, k + d) for (a, c), (b, d) in pairwise(corners)]
        else:
            yield i, j, k, m


def _in_step(old: list[str], new: list[str]) -> bool:
    """Whether words were only replaced one for one: the spaces agree, and no long run looks shifted."""
    if len(old) != len(new):
        return False
    differing = [(a, b) for a, b in zip(old, new, strict=True) if a != b]
    if any(a.isspace() or b.isspace() for a, b in differing):
        return False
    return 4 * sum(a.lower() != b.lower() for a, b in differing) <= len(old) + 3


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    for width in ANCHOR_WIDTHS:
        old_places, new_places = _unique(old, width), _unique(new, width)
        if shared := [(place, new_places[key]) for key, place in old_places.items() if key in new_places]:
            return _longest_rising(shared)
    return []


def _unique(pieces: Sequence[str], width: int) -> dict[tuple[str, ...], int]:
    keys = [tuple(pieces[start : start + width]) for start in range(len(pieces) - width + 1)]
    counts = Counter(keys)
    return {key: place for place, key in enumerate(keys) if counts[key] == 1}


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    tails: list[int] = []
    lengths = []
    for _, place in pairs:
        lengths.append(length := bisect_left(tails, place))
        tails[length : length + 1] = [place]
    chain, wanted = [], len(tails) - 1
    for pair, length in zip(pairs[::-1], lengths[::-1], strict=True):
        if length == wanted:
            chain.append(pair)
            wanted -= 1
    return chain[::-1]
