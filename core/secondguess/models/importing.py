"""Finding the function that `py:MODULE:NAME` names, and naming one that was passed."""

import ast
import hashlib
import importlib
import inspect
import sys
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from secondguess.errors import UserError
from secondguess.models.info import FUNCTION
from secondguess.phrasing import shorten

OWN = "__secondguess__"
"""It marks a module that was loaded here, and may be replaced."""


def is_function_name(model: Any) -> bool:
    return isinstance(model, str) and model.startswith(FUNCTION)


def full_name(name: str) -> str:
    """One that means the same in any folder. It imports nothing."""
    module, attribute = _parts(name)
    path = Path(module if module.endswith(".py") else f"{module}.py").expanduser()
    if module.endswith(".py") or (module.isidentifier() and path.is_file()):
        return f"{FUNCTION}{path.resolve()}:{attribute}"
    return name


def import_function(name: str, folder: Path) -> tuple[Any, ModuleType]:
    """From a `full_name`. The module may load files by paths that are relative to the `folder`."""
    module, attribute = _parts(name)
    if module.endswith(".py") and not Path(module).is_file():
        raise UserError(f"There is no file {module}.")
    for place in map(str, (folder, *([Path(module).parent] if module.endswith(".py") else []))):
        if place not in sys.path:
            sys.path.append(place)
    importlib.invalidate_caches()
    with chdir(folder if folder.is_dir() else "."), users_code(f"Importing {module}"):
        loaded = _run_file(Path(module)) if module.endswith(".py") else importlib.import_module(module)
    try:
        return attrgetter(attribute)(loaded), loaded
    except AttributeError:
        raise UserError(f"{module} has nothing called '{attribute}'. Write {FUNCTION}MODULE:NAME.") from None


def name_of(function: Any) -> tuple[str, ModuleType | None]:
    """With its module, if another process can import it from there."""
    own = getattr(function, "__self__", function)
    short = own.__name__.strip("<>") if inspect.isfunction(own) else type(own).__name__
    module = sys.modules.get(function.__module__) if inspect.isfunction(function) else None
    if module is None or module.__name__ == "__main__" or vars(module).get(short) is not function:
        return short, None
    place = module.__name__ if "." in module.__name__ else getattr(module, "__file__", None)
    return (full_name(f"{FUNCTION}{place}:{short}"), module) if place else (short, None)


def code_hash(function: Any, name: str, module: ModuleType | None) -> str:
    """Of the function and what it uses of its own module. Comments, layout and the module's other code do not count."""
    source, own = "", getattr(function, "__self__", function)
    if inspect.isfunction(own):  # A notebook's function may have no source.
        source = ascii([own.__code__.co_code, [one for one in own.__code__.co_consts if isinstance(one, str | float)]])
    with suppress(OSError, TypeError, SyntaxError, AttributeError):
        if module is not None:
            tree = ast.parse(Path(inspect.getfile(module)).read_bytes())
            source = "\n".join(map(ast.unparse, _used_by(_parts(name)[1].partition(".")[0], tree.body)))
        elif inspect.isfunction(own):
            source = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(own))))
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:16]


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """What it prints must not spoil a command's JSON, and what it raises is told with its line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        ours = str(Path(__file__).parents[1]), "<frozen", str(Path(importlib.__file__).parent)
        frames = [one for one in traceback.extract_tb(error.__traceback__)[1:] if not one.filename.startswith(ours)]
        line = f", at line {frames[0].lineno} of {frames[0].filename}" if frames else ""
        raise UserError(f"{doing} raised {type(error).__name__}: {shorten(str(error), 300)}{line}.") from error


def _used_by(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """Those that set the name, or set or may change a name that those use, and so on."""
    mentioned = [{node.id for node in ast.walk(one) if isinstance(node, ast.Name)} for one in statements]
    changed = [
        {one.name}
        if isinstance(one, ast.FunctionDef | ast.ClassDef)
        else _roots(one.targets)
        if isinstance(one, ast.Assign)
        else names
        for one, names in zip(statements, mentioned, strict=True)
    ]
    used, places = {name}, set[int]()
    while new := {place for place, names in enumerate(changed) if names & used} - places:
        places |= new
        used.update(*(mentioned[place] for place in new))
    return [statements[place] for place in sorted(places)]


def _roots(targets: list[ast.expr]) -> set[str]:
    return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}


def _parts(name: str) -> tuple[str, str]:
    module, _, attribute = name.removeprefix(FUNCTION).rpartition(":")
    if not module or not all(part.isidentifier() for part in attribute.split(".")):
        raise UserError(f"'{name}' names no function. Write {FUNCTION}MODULE:NAME, as in {FUNCTION}my_model:predict.")
    return module, attribute


def _run_file(path: Path) -> ModuleType:
    """Afresh, since it may have been edited or its model trained again. Pickles find its classes by its name."""
    module = ModuleType(path.stem)
    vars(module).update({"__file__": str(path), OWN: True})
    if path.stem not in sys.stdlib_module_names and hasattr(sys.modules.get(path.stem, module), OWN):
        sys.modules[path.stem] = module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
