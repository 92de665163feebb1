"""Texts with their words shaded by saliency, as HTML."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from secondguess.models.saliency_map import SaliencyMap
from secondguess.phrasing import listing, shorten, signed
from secondguess.reporting.style import AMBER, BLUE, translucent
from secondguess.reporting.templating import FRAGMENTS

PASSAGE_CHARACTERS = 250
WORDS_IN_VIEW = 70
OPACITIES = {AMBER: 0.55, BLUE: 0.6}
"""Of the strongest word. Any more, and the dark theme's text would lose its contrast."""


class Line(NamedTuple):
    """One method's map, or a sentence on why there is none."""

    method: str
    label: str
    found: SaliencyMap | str
    unit: str
    is_signed: bool
    """Whether its scores speak for or against a class."""
    detail: str = ""
    scale: float | None = None
    """The score that gets the full shade."""


class Piece(NamedTuple):
    """A word with its shade, or with none a stretch of text that has no score."""

    text: str
    shade: str = ""
    title: str = ""


class Row(NamedTuple):
    """A line of a passage. It has shaded `pieces`, or a `remark` on why there are none, or `plain` text."""

    label: str
    detail: str = ""
    pieces: Sequence[Piece] = ()
    remark: str = ""
    plain: str = ""


def highlighted(line: Line) -> Iterator[str]:
    """One map by itself, as running text."""
    assert isinstance(line.found, SaliencyMap)
    for part, whole in enumerate(line.found.texts):
        yield FRAGMENTS.highlighted(whole, _shaded(line, part, [0, len(whole)])[0])


def aligned(texts: Sequence[str], lines: Sequence[Line], *, narrow: bool = False) -> str:
    """Maps of one text, a passage at a time, so that a word stands above itself however long the text is."""
    return FRAGMENTS.aligned([_blocks(whole, part, lines) for part, whole in enumerate(texts)], narrow)


def legend(of_class: str | None, *, truncated: bool) -> str:
    """`of_class` is what signed maps speak for or against, if any is shown."""
    if of_class:
        ramps = [(_shade(BLUE, 1), "left", "against"), (_shade(AMBER, 1), "right", f"for {shorten(of_class, 40)}")]
    else:
        ramps = [(_shade(AMBER, 1), "right", "more weight")]
    return FRAGMENTS.legend(ramps, truncated)


def far_words(line: Line) -> str:
    """The strongest words of a text that is too long to take in at a glance."""
    if isinstance(line.found, str) or len(line.found.scores) <= WORDS_IN_VIEW:
        return ""
    return listing(word.text for word in line.found.top(5))


def remarks(line: Line) -> list[str]:
    """What a reader must know before believing the map."""
    if not isinstance(saliency := line.found, SaliencyMap):
        return []
    found = []
    if saliency.grouped:
        found.append(f"{line.label} tried some neighbouring words only together, so they share a score.")
    if saliency.is_incomplete:
        found.append(f"{adding_up(line)} That is large, so its scores are rough.")
    return found


def adding_up(line: Line) -> str:
    saliency = line.found
    assert isinstance(saliency, SaliencyMap) and saliency.output is not None and saliency.base_value is not None
    base, output = signed(saliency.base_value), signed(saliency.output)
    return (
        f"{line.label} shares out a change in {line.unit} from {base} to {output}, with a "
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


def _blocks(text: str, part: int, lines: Sequence[Line]) -> Iterator[list[Row]]:
    """The rows of each passage of one text."""
    maps = [line.found for line in lines if isinstance(line.found, SaliencyMap)]
    words = np.concatenate([np.empty((0, 2), int), *(one.spans[one.spans[:, 0] == part, 1:] for one in maps)])
    cuts = passage_cuts(text, words, by_sentence=len(lines) > 1)
    shaded = [_shaded(line, part, cuts) if isinstance(line.found, SaliencyMap) else None for line in lines]
    for number, (start, end) in enumerate(pairwise(cuts)):
        rows, is_read = [], ((words[:, 0] >= start) & (words[:, 0] < end)).any()
        if not is_read:
            passage = text[start:end]
            rows.append(Row("Not read", pieces=[Piece(passage)]) if maps else Row("Text", plain=passage))
        for line, passages in zip(lines, shaded, strict=True):
            if passages and is_read:
                rows.append(Row(line.label, line.detail, passages[number]))
            elif part == number == 0 and isinstance(line.found, str):
                rows.append(Row(line.label, line.detail, remark=line.found))
        yield rows


def _shaded(line: Line, part: int, cuts: list[int]) -> list[list[Piece]]:
    """The pieces of each passage."""
    assert isinstance(line.found, SaliencyMap)
    scale, form = line.scale or strongest(line.found) or 1.0, "+.3g" if line.is_signed else ".3g"
    passages: list[list[Piece]] = [[] for _ in cuts[1:]]
    position = number = 0
    for text, score in line.found.pieces(part):
        shade = "" if score is None else _shade(AMBER if score >= 0 else BLUE, abs(score) / scale)
        title = "" if score is None else f"{score:{form}} ({line.unit})"
        while text:
            number += position >= cuts[number + 1]
            inside, text = text[: cuts[number + 1] - position], text[cuts[number + 1] - position :]
            passages[number].append(Piece(inside, shade, title))
            position += len(inside)
    return passages


def _shade(colour: str, strength: float) -> str:
    return translucent(colour, round(OPACITIES[colour] * strength, 3))
