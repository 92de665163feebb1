"""Blind rating studies of saliency maps. Each function is the command `secondguess study NAME`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from secondguess.api.raters import export, invite, revoke, serve
from secondguess.api.studies import create, exclude, preview, purge, results, show
from secondguess.api.studies import list as list
from secondguess.plugins import lazy_attribute

if TYPE_CHECKING:
    from secondguess.studies.raters import Invitation
    from secondguess.studies.results import StudyResults
    from secondguess.studies.study import Study

# `list` is left out so that a star import does not hide the built-in.
__all__ = [
    "Invitation",
    "Study",
    "StudyResults",
    "create",
    "exclude",
    "export",
    "invite",
    "preview",
    "purge",
    "results",
    "revoke",
    "serve",
    "show",
]

_HOMES = {"Invitation": "studies.raters", "Study": "studies.study", "StudyResults": "studies.results"}


def __getattr__(name: str) -> Any:
    return lazy_attribute(_HOMES, __name__, name)
