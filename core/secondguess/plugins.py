"""How the core finds the features, and users' own estimators and saliency methods, without naming any."""

import importlib
import os
import re
import runpy
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from secondguess.errors import UserError
from secondguess.phrasing import listing

T = TypeVar("T")

VARIABLE = "SECONDGUESS_PLUGINS"


def discover(module: str, kind: type[T]) -> list[T]:
    """An instance of each subclass of `kind` that a package defines in its file `MODULE.py`."""
    found = []
    for path in sorted(Path(__file__).parent.glob(f"*/{module}.py")):
        members = vars(importlib.import_module(f"secondguess.{path.parent.name}.{module}")).values()
        found += [one() for one in members if isinstance(one, type) and issubclass(one, kind) and one is not kind]
    return found


@cache
def load_plugins() -> None:
    """Run the files and import the modules that SECONDGUESS_PLUGINS lists, so that they can register their classes."""
    names = [name.strip() for name in os.environ.get(VARIABLE, "").split(",") if name.strip()]
    # A job of the dashboard inherits the list, and runs in another folder.
    names = [str(Path(name).expanduser().resolve()) if name.endswith(".py") else name for name in names]
    for name in names:
        try:
            runpy.run_path(name) if name.endswith(".py") else importlib.import_module(name)
        except (ImportError, OSError) as error:
            raise UserError(f"Cannot load the plugin {name}: {error}. Check {VARIABLE}.") from error
    if names:
        os.environ[VARIABLE] = ",".join(names)


def lazy_attribute(homes: dict[str, str], module: str, name: str) -> Any:
    """A public name of a `module`, imported from its home on first use so that importing that module stays quick."""
    if name not in homes:
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    home = importlib.import_module(f"secondguess.{homes[name]}")
    return home if homes[name] == name else getattr(home, name)


def add_to(registry: dict[str, Any], member: Any, base: type) -> None:
    """Register a user's class under its `key`. It may replace one of their own, as when a cell runs again."""
    if not (isinstance(member, type) and issubclass(member, base)):
        raise UserError(f"Only a subclass of {base.__name__} can be registered, not {member!r}.")
    if missing := [name for name in ("key", "name", "description") if not hasattr(member, name)]:
        raise UserError(f"{member.__name__} needs the class attributes {listing(missing)}.")
    key = getattr(member, "key", "")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", key):
        raise UserError(f"The key '{key}' names files, so it must be up to 40 small letters, digits and underscores.")
    if key in registry and registry[key].__module__.startswith("secondguess."):
        raise UserError(f"The key '{key}' belongs to {registry[key].name}. Give {member.__name__} another.")
    registry[key] = member


def extra(module: str, name: str, purpose: str) -> Any:
    """A module that comes with the extra of this `name`. `purpose` is the subject of the message if it is missing."""
    if find_spec(module) is None:
        raise UserError(f"{purpose} needs an extra. Install it with: pip install 'secondguess[{name}]'")
    return importlib.import_module(module)
