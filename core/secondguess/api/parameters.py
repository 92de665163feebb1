"""Completing a public function's docstring with the options that it takes. The command line is built from the same."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from secondguess.declaring import Option, Options
from secondguess.options import ARGUMENTS

F = TypeVar("F", bound=Callable[..., Any])

SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+$|\Z)", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r"^\**(\w+) : (.+)\n((?: +.+\n?)+)", re.MULTILINE)


def documented(*groups: type[Options]) -> Callable[[F], F]:
    """List every parameter in the docstring: as the docstring itself describes it, or else as it is declared."""

    def decorate(function: F) -> F:
        declared = ARGUMENTS | {name: one for group in groups for name, one in group.declared().items()}
        docstring = inspect.cleandoc(function.__doc__ or "")
        for name, one in _entries(docstring).items():
            declared[name] = one._replace(group=declared[name].group) if name in declared else one
        parameters = {name: declared[name] for name in inspect.signature(function).parameters if name in declared}
        entries = (f"{name} : {one.kind}\n{_indented(one.help)}\n" for name, one in parameters.items())
        section = f"Parameters\n----------\n{''.join(entries)}\n"
        function.__doc__ = re.sub(
            r"(?m)^(?=Returns$|Examples$)", lambda _: section, SECTION.sub("", docstring), count=1
        )
        vars(function)["parameters"] = parameters
        return function

    return decorate


def parameters_of(function: Callable[..., Any]) -> dict[str, Option]:
    """Those of a function that is `documented`, or else those that its docstring describes."""
    return vars(function).get("parameters") or _entries(inspect.cleandoc(function.__doc__ or ""))


def _entries(docstring: str) -> dict[str, Option]:
    entries = ENTRY.findall(found[1]) if (found := SECTION.search(docstring)) else []
    return {name: Option(" ".join(text.split()), kind) for name, kind, text in entries}


def _indented(text: str) -> str:
    return textwrap.fill(text, 110, initial_indent="    ", subsequent_indent="    ")
