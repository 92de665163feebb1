"""How the HTML templates are read."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess.phrasing import shorten

STATIC = Path(__file__).with_name("static")


def templates_of(package: str) -> Environment:
    """Every value is escaped, since most are users' text."""
    templates = Environment(
        loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["shorten"] = shorten
    return templates


@cache
def static(name: str) -> str:
    """One of the style sheets and scripts."""
    return (STATIC / name).read_text(encoding="utf-8")


def macros_of(package: str, template: str) -> Any:
    """The macros of a template, as functions that give HTML."""
    return templates_of(package).get_template(template).module


FRAGMENTS = macros_of("secondguess.reporting", "fragments.html")
