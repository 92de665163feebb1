"""Showing text that may come from the user. Streamlit's own text elements would read it as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Literal

import streamlit as st

from secondguess.reporting import shading
from secondguess.reporting.facts import Fact as Fact
from secondguess.reporting.templating import FRAGMENTS, macros_of
from secondguess_dashboard.address import PAGE
from secondguess_dashboard.wording import for_browser

DIFF_TAGS = {"same": "span", "removed": "del", "added": "ins"}
DIFF_CONTEXT = 90
"""Characters kept on either side of a change."""


_MARKUP = macros_of("secondguess_dashboard", "text.html")


def lead(sentence: str) -> None:
    st.html(_MARKUP.paragraph("lead", _for_page(sentence)))


def slide_title(title: str) -> None:
    st.html(_MARKUP.paragraph("slide", title))


def findings(sentences: Iterable[str]) -> None:
    st.html(_MARKUP.findings(map(_for_page, sentences)))


def note(sentence: str) -> None:
    st.html(_MARKUP.paragraph("note", _for_page(sentence)))


def notice(paragraphs: Iterable[str], *, warning: bool = False) -> None:
    st.html(_MARKUP.notice(map(_for_page, paragraphs), warning))


def heading(key: str, title: str) -> None:
    st.html(_MARKUP.heading(key, title))


def point(title: str, sentence: str) -> None:
    st.html(_MARKUP.point(title, _for_page(sentence)))


def passage(text: str) -> None:
    st.html(_MARKUP.passage(text))


def diff(pieces: Sequence[tuple[str, str]], *, pair: str = "") -> None:
    """From `word_diff`. Long stretches with no change are cut short."""
    shown = []
    for position, (kind, piece) in enumerate(pieces):
        if kind == "same" and len(piece) > 3 * DIFF_CONTEXT:
            opening, ending = piece[:DIFF_CONTEXT].rsplit(" ", 1)[0], piece[-DIFF_CONTEXT:].split(" ", 1)[-1]
            # Only what borders on a change is of interest, unless there is no change.
            if len(pieces) > 1:
                opening = opening if position > 0 else ""
                ending = ending if position < len(pieces) - 1 else ""
            piece = " ".join(filter(None, (opening, "[…]", ending)))
        shown.append((DIFF_TAGS[kind], piece))
    st.html(_MARKUP.diff(shown, pair))


def facts(items: Iterable[Fact], *, width: Literal["stretch", "content"] = "stretch") -> None:
    st.html(FRAGMENTS.facts(items), width=width)


def entries(items: Iterable[tuple[str, Iterable[Fact], str, str]]) -> None:
    """Each is a passage, its facts, and the label and the address of a link."""
    st.html(_MARKUP.entries(items, FRAGMENTS.chips))


def linked_table(headers: Sequence[str], lines: Iterable[tuple[Sequence[str], str, str]]) -> None:
    """Each line is its cells, the address that its first cell leads to, and its classes."""
    st.html(_MARKUP.linked_table(headers, lines))


def legend(of_class: str | None, *, truncated: bool) -> None:
    st.html(shading.legend(of_class, truncated=truncated), width="content")


def command(line: str) -> None:
    st.code(line, language=None, wrap_lines=True)


def link(label: str, address: str) -> None:
    st.html(_MARKUP.link(label, address), width="content")


def _for_page(message: str) -> str:
    return for_browser(message, with_boxes=st.session_state.get(PAGE) == "new_analysis")
