"""Texts with their words shaded by saliency, as HTML."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from secondguess.figures.style import AMBER, BLUE, translucent
from secondguess.phrasing import listing, shorten, signed
from secondguess.saliency import METHODS
from secondguess.saliency.maps import SaliencyMap

PASSAGE_CHARACTERS = 250
WORDS_IN_VIEW = 70
OPACITIES = {AMBER: 0.55, BLUE: 0.6}
"""Of the strongest word. Any more, and the dark theme's text would lose its contrast."""


class Line(NamedTuple):
    """One method's map, or a sentence on why there is none. `scale` is the score that gets the full shade."""

    method: str
    label: str
    found: SaliencyMap | str
    detail: str = ""
    scale: float | None = None


def highlighted(line: Line) -> Iterator[str]:
    """One map by itself, as running text."""
    assert isinstance(line.found, SaliencyMap)
    for part, whole in enumerate(line.found.texts):
        (pieces,) = _shaded(line, part, [0, len(whole)])
        # A screen reader would otherwise stop at every word.
        yield f'<div class="sg-passage sg-map" tabindex="0" role="figure" aria-label="{escape(whole)}">{pieces}</div>'


def aligned(texts: Sequence[str], lines: Sequence[Line], *, narrow: bool = False) -> str:
    """Maps of one text, a passage at a time, so that a word stands above itself however long the text is."""
    maps = [line.found for line in lines if isinstance(line.found, SaliencyMap)]
    blocks: list[str] = []
    for part, whole in enumerate(texts):
        if part:
            blocks.append('<div class="sg-part">Second text</div>')
        words = np.concatenate([np.empty((0, 2), int), *(m.spans[m.spans[:, 0] == part, 1:] for m in maps)])
        cuts = passage_cuts(whole, words, by_sentence=len(lines) > 1)
        shaded = [_shaded(line, part, cuts) if isinstance(line.found, SaliencyMap) else None for line in lines]
        for number, (start, end) in enumerate(pairwise(cuts)):
            first = part == number == 0
            is_read = bool(((words[:, 0] >= start) & (words[:, 0] < end)).any())
            plain = f'<span class="{"sg-unread" * bool(maps)}">{escape(whole[start:end])}</span>'
            rows = [] if is_read else [_row("Not read" if maps else "Text", "", plain)]
            for line, passages in zip(lines, shaded, strict=True):
                if passages and is_read:
                    rows.append(_row(line.label, line.detail, passages[number]))
                elif first and isinstance(line.found, str):
                    rows.append(_row(line.label, line.detail, f"<i>{escape(line.found)}</i>"))
            blocks.append(f'<div class="sg-block">{"".join(rows)}</div>')
    return f'<div class="sg-aligned sg-map{" narrow" * narrow}" tabindex="0">{"".join(blocks)}</div>'


def legend(of_class: str | None, *, truncated: bool) -> str:
    """`of_class` is what signed maps speak for or against, if any is shown."""
    ramps = [(BLUE, "left", "against"), (AMBER, "right", f"for {shorten(of_class, 40)}")] if of_class else []
    items = [
        f'<i style="background: linear-gradient(to {side}, transparent, {_shade(colour, 1)})"></i>{escape(name)}'
        for colour, side, name in ramps or [(AMBER, "right", "more weight")]
    ]
    items += ['<span class="sg-unread">grey text</span> was not read'] * truncated
    return f'<div class="sg-legend">{"".join(f"<div>{item}</div>" for item in items)}</div>'


def far_words(line: Line) -> str:
    """The strongest words of a text that is too long to take in at a glance."""
    if isinstance(line.found, str) or len(line.found.scores) <= WORDS_IN_VIEW:
        return ""
    return listing(word.text for word in line.found.top(5))


def remarks(line: Line) -> list[str]:
    """What a reader must know before believing the map."""
    if not isinstance(saliency := line.found, SaliencyMap):
        return []
    found = [f"{line.label} tried some neighbouring words only together, so they share a score."] * saliency.grouped
    if saliency.is_incomplete:
        found.append(f"{adding_up(line)} That is large, so its scores are rough.")
    return found


def adding_up(line: Line) -> str:
    saliency = line.found
    assert isinstance(saliency, SaliencyMap) and saliency.output is not None and saliency.base_value is not None
    base, output = signed(saliency.base_value), signed(saliency.output)
    return (
        f"{line.label} shares out a change in {METHODS[line.method].unit} from {base} to {output}, with a "
        f"completeness gap of {abs(saliency.gap or 0):.2f}."
    )


def strongest(*found: SaliencyMap | str) -> float:
    return max((float(np.abs(one.scores).max(initial=0)) for one in found if isinstance(one, SaliencyMap)), default=0)


def passage_cuts(text: str, words: np.ndarray, *, by_sentence: bool = True) -> list[int]:
    """Where passages start and end, given the starts and ends of the words that were read.

    What lies unread between two words, or after them, is one passage. `by_sentence` cuts the rest too, at the end of
    a sentence where it can.
    """
    cuts, reach = [0], 0
    for start, end in words[np.argsort(words[:, 0], kind="stable")].tolist():
        before = text[max(start - 2, 0) : start].rstrip()
        limit = PASSAGE_CHARACTERS // 2 if before.endswith((".", "?", "!", "。")) else PASSAGE_CHARACTERS
        if start - reach > PASSAGE_CHARACTERS:
            cuts += [reach, start]
        elif by_sentence and reach <= start < len(text) - 40 and end - cuts[-1] > limit and text[start].isalnum():
            cuts.append(start)
        reach = max(reach, end)
    if len(text) - reach > PASSAGE_CHARACTERS // 2:
        cuts.append(reach)
    return sorted({*cuts, len(text)})


def _shaded(line: Line, part: int, cuts: list[int]) -> list[str]:
    """The HTML of each passage."""
    assert isinstance(line.found, SaliencyMap)
    scale, unit = line.scale or strongest(line.found) or 1.0, METHODS[line.method].unit
    form = "+.3g" if METHODS[line.method].depends_on_class else ".3g"
    passages: list[list[str]] = [[] for _ in cuts[1:]]
    position = number = 0
    for piece, score in line.found.pieces(part):
        opening = '<span class="sg-unread">'
        if score is not None:
            shade = _shade(AMBER if score >= 0 else BLUE, abs(score) / scale)
            opening = f'<span style="background: {shade}" title="{score:{form}} ({unit})">'
        while piece:
            number += position >= cuts[number + 1]
            inside, piece = piece[: cuts[number + 1] - position], piece[cuts[number + 1] - position :]
            passages[number].append(f"{opening}{escape(inside)}</span>")
            position += len(inside)
    return ["".join(passage) for passage in passages]


def _shade(colour: str, strength: float) -> str:
    return translucent(colour, round(OPACITIES[colour] * strength, 3))


def _row(label: str, detail: str, content: str) -> str:
    name = f'<div class="sg-label" title="{escape(detail)}">{escape(label)}<small>{escape(detail)}</small></div>'
    return f'{name}<div class="sg-line">{content}</div>'
