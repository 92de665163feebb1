"""Showing text that may come from the user. Streamlit's own text elements would read it as Markdown."""

from collections.abc import Iterable
from html import escape
from typing import Literal

import streamlit as st

from secondguess.phrasing import shorten

Fact = tuple[str, str] | tuple[str, str, str]
"""A name and a value, and optionally `right` or `wrong` to colour them."""


def lead(sentence: str) -> None:
    st.html(f'<p class="sg-lead">{escape(sentence)}</p>')


def findings(sentences: Iterable[str]) -> None:
    st.html(f'<ul class="sg-findings">{_each("li", sentences)}</ul>')


def note(sentence: str) -> None:
    st.html(f'<p class="sg-note">{escape(sentence)}</p>')


def notice(paragraphs: Iterable[str], *, warning: bool = False) -> None:
    st.html(f'<div class="sg-notice{" warning" * warning}" role="status">{_each("p", paragraphs)}</div>')


def passage(text: str) -> None:
    st.html(f'<div class="sg-passage" tabindex="0">{escape(text)}</div>')


def facts(items: Iterable[Fact], *, width: Literal["stretch", "content"] = "stretch") -> None:
    chips = "".join(
        f'<div class="sg-fact {" ".join(tone)}" title="{escape(shorten(value, 1000))}">'
        f"<span>{escape(shorten(name, 40))}</span><b>{escape(shorten(value, 70))}</b></div>"
        for name, value, *tone in items
    )
    st.html(f'<div class="sg-facts">{chips}</div>', width=width)


def command(line: str) -> None:
    st.code(line, language=None, wrap_lines=True)


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
