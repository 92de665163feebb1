"""Making a command from a public function: its options, defaults and help are the function's own."""

import inspect
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import typer
from rich.console import RenderableType

from secondguess.api.parameters import parameters_of
from secondguess.declaring import Option
from secondguess.messages import flag
from secondguess.plugins import load_plugins
from secondguess.progress import console
from secondguess.reporting.terminal import print_out

PYTHON_ONLY = ("progress", "on_done", "wait", "password", "arrays")
TYPES = {"int": int, "float": float, "bool": bool, "list of int": list[int], "list of str": list[str]}
METAVARS = {"file": "FILE", "folder": "DIR", "numbers": "N,N,...", "list of str": "NAME", "list of int": "N"}
JSON = Option("Print one JSON object on stdout, and nothing else.", "bool")


@dataclass
class Call:
    """A command as it was typed. Calling it calls its function."""

    function: Callable[..., Any]
    arguments: dict[str, Any]
    as_json: bool

    def __call__(self, **more: Any) -> Any:
        parameters, keywords = inspect.signature(self.function).parameters, self.arguments | more
        positional = [keywords.pop(name, one.default) for name, one in parameters.items() if _is_positional(one)]
        return self.function(*positional, **keywords)

    def __getitem__(self, name: str) -> Any:
        return self.arguments.get(name)

    def show(self, result: dict[str, Any], parts: Iterable[RenderableType] = ()) -> None:
        """The `result` as JSON, or else the `parts` for a person to read."""
        if self.as_json:
            print(json.dumps(result, allow_nan=False), flush=True)
        else:
            print_out(parts)


def command(
    app: typer.Typer,
    function: Callable[..., Any],
    name: str = "",
    *,
    flags: Mapping[str, str] = {},
    required: Container[str] = (),
    kept: str = "",
) -> Callable[[Callable[..., None]], None]:
    """Add a command whose handler is given the `Call`, and any options of its own that its docstring describes.

    `flags` spells an option in another way, and `required` names options that only Python may leave out. `kept` says
    what survives Ctrl-C, for a command that resumes.
    """

    def add(handler: Callable[..., None]) -> None:
        own, described = parameters_of(handler), parameters_of(function) | parameters_of(handler)
        defaults = {**inspect.signature(function).parameters, **inspect.signature(handler).parameters}
        parameters = [
            _parameter(defaults[key], one, described, flags.get(key), is_required=key in required)
            for key, one in described.items()
            if key not in PYTHON_ONLY
        ]
        if "workspace" not in described:  # So that a script can pass it to every command.
            parameters.append(_keyword("workspace", str | None, typer.Option(None, hidden=True)))
        parameters.append(_keyword("as_json", bool, typer.Option(False, "--json", help=JSON.help)))

        def run(*, as_json: bool, **given: Any) -> None:
            load_plugins()
            given = {key: value for key, value in given.items() if key in described and value is not None}
            extras = {key: given.pop(key) for key in own if key in given}
            try:
                handler(Call(function, given, as_json), **extras)
            except KeyboardInterrupt:
                if kept:
                    console.print(f"Stopped. {kept}: repeat the command to resume.")
                raise typer.Exit(130) from None

        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name or function.__name__, help=(function.__doc__ or "").partition("\n")[0])(run)

    return add


def _parameter(
    given: inspect.Parameter, option: Option, options: Container[str], spelling: str | None, *, is_required: bool
) -> inspect.Parameter:
    kind, name = option.kind.split(" or ")[0], given.name
    default = ... if is_required or given.default is given.empty else given.default
    if isinstance(default, tuple):
        default = ",".join(map(str, default)) or None
    text = re.sub(r" In Python, .*", "", option.help)
    text = re.sub(r"`(\w+)`", lambda found: flag(found[1]) if found[1] in options else found[0], text)
    annotation: Any = TYPES.get(kind, str)
    if _is_positional(given) and name != "out":
        declared = typer.Argument(default, help=text, metavar=name.upper())
    else:
        # A switch that is off needs no way to turn it off.
        spelling = spelling or (flag(name) if default is False else None)
        choices = kind.strip("{}").replace(", ", "|") if kind.startswith("{") else METAVARS.get(kind)
        names = [spelling] if spelling else []
        declared = typer.Option(default, *names, help=text, metavar=choices, rich_help_panel=option.group)
    return _keyword(name, annotation | None if default is None else annotation, declared)


def _keyword(name: str, annotation: Any, declared: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declared, annotation=annotation)


def _is_positional(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.VAR_POSITIONAL)
