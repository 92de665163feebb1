"""See where a text classifier is confidently wrong, why, and which predictions to hand to a person.

Each command of the command line is a function here: `demo`, `inspect`, `analyze`, `list`, `show`,
`delete`, `export` and `serve`. `secondguess.estimators` and `secondguess.metrics` work on plain arrays.
"""

import importlib
from typing import TYPE_CHECKING, Any

from secondguess.errors import NotEnoughDataError, UserError
from secondguess.version import __version__

if TYPE_CHECKING:
    from secondguess import estimators, metrics
    from secondguess.commands import analyze, delete, demo, export, inspect, serve, show
    from secondguess.commands import list_runs as list  # noqa: F401
    from secondguess.runs.run import Run

# `list` is left out so that a star import does not hide the built-in.
__all__ = [
    "NotEnoughDataError",
    "Run",
    "UserError",
    "__version__",
    "analyze",
    "delete",
    "demo",
    "estimators",
    "export",
    "inspect",
    "metrics",
    "serve",
    "show",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `secondguess --help` starts at once."""
    if name in ("estimators", "metrics"):
        return importlib.import_module(f"secondguess.{name}")
    if name == "Run":
        return importlib.import_module("secondguess.runs.run").Run
    if name == "list" or name in __all__:
        return getattr(importlib.import_module("secondguess.commands"), "list_runs" if name == "list" else name)
    raise AttributeError(f"module 'secondguess' has no attribute '{name}'")


def __dir__() -> Any:
    return [*__all__, "list"]
