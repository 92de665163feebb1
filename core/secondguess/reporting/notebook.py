"""Results as a notebook displays them. The HTML has no script, and suits a light and a dark theme."""

from collections.abc import Iterable
from typing import Protocol

import pandas as pd
from markupsafe import Markup

from secondguess.models.saliency_map import SaliencyMap
from secondguess.phrasing import shorten
from secondguess.reporting import shading
from secondguess.reporting.templating import FRAGMENTS, static

MOST_ROWS = 30


class HasHtml(Protocol):
    @property
    def caption(self) -> str: ...

    def to_html(self) -> str: ...


def cell(markup: str) -> str:
    """`markup` is HTML in which users' text has been escaped."""
    return str(FRAGMENTS.cell(Markup(static("text.css")), Markup(markup)))


def card(title: str, sentences: Iterable[str], table: HasHtml | pd.DataFrame | None = None) -> str:
    markup, caption = "", ""
    if isinstance(table, pd.DataFrame):
        markup = _table(table.head(MOST_ROWS)) if len(table) else ""
        caption = f"The first {MOST_ROWS} of {len(table):,} lines." if len(table) > MOST_ROWS else ""
    elif table is not None:
        markup, caption = table.to_html(), table.caption
    return cell(FRAGMENTS.card(title, list(sentences), Markup(markup), caption))


def shaded_text(found: SaliencyMap) -> str:
    is_signed = bool((found.scores < 0).any())
    line = shading.Line("", "", found, "score", is_signed)
    return cell(
        "".join([*shading.highlighted(line), shading.legend("the class" if is_signed else None, truncated=False)])
    )


def _table(frame: pd.DataFrame) -> str:
    def shown(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else shorten(str(value), 200)

    lines = [(False, [(shown(value), False) for value in row]) for row in frame.itertuples(index=False)]
    texts = [place for place, kind in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(kind)]
    return str(FRAGMENTS.table(list(frame), lines, max(texts, default=-1) + 1))
