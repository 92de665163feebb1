"""Showing text that may come from the user. Streamlit's own text elements would read it as Markdown."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal

import streamlit as st

from secondguess.phrasing import shorten
from secondguess.presenting import shading
from secondguess.presenting.facts import Fact as Fact
from secondguess.presenting.facts import chips
from secondguess_dashboard.address import PAGE
from secondguess_dashboard.wording import without_options

DIFF_TAGS = {"same": "span", "removed": "del", "added": "ins"}
DIFF_CONTEXT = 90
"""Characters kept on either side of a change."""


def lead(sentence: str) -> None:
    st.html(f'<p class="sg-lead">{escape(sentence)}</p>')


def findings(sentences: Iterable[str]) -> None:
    st.html(f'<ul class="sg-findings">{_each("li", sentences)}</ul>')


def note(sentence: str) -> None:
    st.html(f'<p class="sg-note">{escape(sentence)}</p>')


def reason(message: str) -> None:
    """A note that the library wrote, and so may name an option."""
    note(_for_page(message))


def notice(paragraphs: Iterable[str], *, warning: bool = False) -> None:
    paragraphs = map(_for_page, paragraphs)
    st.html(f'<div class="sg-notice{" warning" * warning}" role="status">{_each("p", paragraphs)}</div>')


def passage(text: str) -> None:
    st.html(f'<div class="sg-passage" tabindex="0">{escape(text)}</div>')


def diff(pieces: Sequence[tuple[str, str]], *, pair: str = "") -> None:
    """From `word_diff`. Long stretches with no change are cut short."""
    shown = []
    for position, (kind, piece) in enumerate(pieces):
        if kind == "same" and len(piece) > 3 * DIFF_CONTEXT:
            opening, ending = piece[:DIFF_CONTEXT].rsplit(" ", 1)[0], piece[-DIFF_CONTEXT:].split(" ", 1)[-1]
            # Only what borders on a change is of interest, unless there is no change.
            if len(pieces) > 1:
                opening, ending = opening * (position > 0), ending * (position < len(pieces) - 1)
            piece = " ".join(filter(None, (opening, "[…]", ending)))
        shown.append(_each(DIFF_TAGS[kind], [piece]))
    second = escape(f" ‖ {shorten(pair, 200)}") if pair else ""
    st.html(f'<div class="sg-passage sg-diff" tabindex="0">{"".join(shown)}{second}</div>')


def facts(items: Iterable[Fact], *, width: Literal["stretch", "content"] = "stretch") -> None:
    st.html(f'<div class="sg-facts">{chips(items)}</div>', width=width)


def entries(items: Iterable[tuple[str, Iterable[Fact], str, str]]) -> None:
    """Each is a passage, its facts, and the label and the address of a link."""
    st.html(
        "".join(
            f'<div class="sg-entry"><p>{escape(passage)}</p><div class="sg-facts">{chips(facts)}'
            f'<a href="{escape(address)}">{escape(label)}</a></div></div>'
            for passage, facts, label, address in items
        )
    )


def legend(of_class: str | None, *, truncated: bool) -> None:
    st.html(shading.legend(of_class, truncated=truncated), width="content")


def command(line: str) -> None:
    st.code(line, language=None, wrap_lines=True)


def link(label: str, address: str) -> None:
    st.html(f'<a class="sg-link" href="{escape(address)}">{escape(label)}</a>', width="content")


def _for_page(message: str) -> str:
    return without_options(message, with_boxes=st.session_state.get(PAGE) == "new_analysis")


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
