"""Drawing every condition alike, so that nothing but the choice of words tells one from another."""

from collections.abc import Mapping, Sequence

import numpy as np

from secondguess.models.saliency_map import SaliencyMap

LEVELS = 9
FAINTEST_RANKED = 4
UNREAD = -1

Shading = list[tuple[int, int, int, int]]
"""Each stretch that is not plain, in order: its part, start, end and level."""


def shade(
    maps: Sequence[SaliencyMap], top_words: int | None, *, disguises: Mapping[int, int] | None = None
) -> list[Shading]:
    """For the maps of one text. Only evidence for the class shows, against the map's own strongest word.

    With `top_words`, all highlight equally many words in the same shades: fewer than that if one of them has too few
    that speak for the class, but at least one. Grey is what no model read, since its own limit would give a model away.
    `disguises` says, by position, which map takes which other's shades: random scores would light up every word.
    """
    shown = None if top_words is None else max(min(top_words, *(int((one.scores > 0).sum()) for one in maps)), 1)
    unread = _unread(maps)
    found = []
    for number, saliency in enumerate(maps):
        model = _scaled(maps[(disguises or {}).get(number, number)].scores)
        shades = np.sort(model)[::-1] if shown is None else np.rint(np.linspace(LEVELS, FAINTEST_RANKED, shown))
        levels = _by_rank(saliency.scores, shades)
        words = zip(saliency.spans.tolist(), levels.tolist(), strict=True)
        found.append(sorted([*unread, *((part, start, end, level) for (part, start, end), level in words if level)]))
    return found


def pieces(text: str, shading: Shading, part: int) -> list[tuple[str, int]]:
    """They join up to the text exactly, each with its level."""
    found, position = [], 0
    for start, end, level in (stretch[1:] for stretch in shading if stretch[0] == part):
        found += [(text[position:start], 0), (text[start:end], level)]
        position = end
    return [piece for piece in (*found, (text[position:], 0)) if piece[0]]


def _scaled(scores: np.ndarray) -> np.ndarray:
    evidence = np.maximum(scores, 0)
    return np.rint(LEVELS * evidence / (evidence.max(initial=0) or 1)).astype(int)


def _by_rank(scores: np.ndarray, shades: np.ndarray) -> np.ndarray:
    levels, top = np.zeros(len(scores), dtype=int), np.argsort(-scores, kind="stable")[: len(shades)]
    levels[top] = shades[: len(top)]
    return levels


def _unread(maps: Sequence[SaliencyMap]) -> Shading:
    found = []
    for part, text in enumerate(maps[0].texts):
        spans = sorted(span[1:] for one in maps for span in one.spans.tolist() if span[0] == part)
        reach = 0
        for start, end in [*spans, (len(text), len(text))]:
            if text[reach:start].strip():
                found.append((part, reach, start, UNREAD))
            reach = max(reach, end)
    return found
