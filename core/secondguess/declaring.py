"""Declaring an option once: its default, its help, its check, and what it changes.

The functions take their defaults from the declarations, the command line its help, the browser its labels, and the
cache the list of what a result depends on. Nothing heavy is imported, so that `secondguess --help` starts at once.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from secondguess.errors import OptionError
from secondguess.messages import flag


class Effect(Enum):
    """What an option changes of a run's answers."""

    TASK = auto()
    """What counts as a prediction."""
    MODEL = auto()
    """Which model a name stands for, and how it is asked."""
    READING = auto()
    """Which tokens of a text the model reads."""
    ARITHMETIC = auto()
    """The code and the precision that compute the logits."""
    SAMPLING = auto()
    """The passes with dropout."""
    SUE = auto()


class Check(NamedTuple):
    holds: Callable[[Any], bool]
    expected: str
    """It completes "must be"."""


def at_least(least: int) -> Check:
    return Check(lambda value: least <= value < float("inf"), f"{least} or more")


def whole_number(low: int, high: int) -> Check:
    return Check(lambda value: isinstance(value, int) and low <= value <= high, f"from {low} to {high:,}")


FRACTION = Check(lambda value: 0 < value < 1, "between 0 and 1")
POSITIVE = Check(lambda value: 0 < value < float("inf"), "above 0")


class Option(NamedTuple):
    help: str
    """Another option is named in backticks, and a sentence that starts with "In Python" is left out of `--help`."""
    kind: str = ""
    """Its type as a docstring gives it. A field's follows from its annotation."""
    group: str | None = None
    label: str | None = None
    """The name of its box in the browser, if it has one."""
    check: Check | None = None
    effect: Effect | None = None
    tuning: bool = False
    """Whether it only tunes an estimator, so that runs which differ in it are still of one model."""


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare a field of an `Options` class. The `details` are the other fields of `Option`."""
    return field(default=default, metadata={"option": Option(help, **details)})


@dataclass(frozen=True)
class Options:
    """A set of options, which are checked when it is made. A default of None stands for "not chosen"."""

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From those of a function's `locals()` that are its fields."""
        return cls(**{one.name: arguments[one.name] for one in fields(cls) if one.name in arguments})

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """Unchecked, since what was stored must open whatever limits a later release has."""
        options = object.__new__(cls)
        vars(options).update({one.name: values.get(one.name, one.default) for one in fields(cls)})
        return options

    @classmethod
    def declared(cls) -> dict[str, Option]:
        found = {one.name: (one.metadata["option"], one.type) for one in fields(cls) if one.metadata}
        return {name: _completed(one, annotation) for name, (one, annotation) in found.items()}

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if getattr(value, "ndim", None) == 0:  # JSON does not take NumPy's scalars, as from np.arange.
                object.__setattr__(self, name, value.item())
        for name, declared in self.declared().items():
            if declared.check and getattr(self, name) is None and getattr(type(self), name) is not None:
                raise OptionError(name, f"must be {declared.check.expected}, not None.")
            require(name, getattr(self, name), declared.check)

    def changed(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        return {one.name: value for one in fields(self) if (value := getattr(self, one.name)) != one.default}

    def affecting(self, *effects: Effect, tuning: bool = True) -> dict[str, Any]:
        """The values of the options that have one of these effects, with or without those that are only `tuning`."""
        chosen = (name for name, one in self.declared().items() if one.effect in effects and (tuning or not one.tuning))
        return {name: getattr(self, name) for name in chosen}


def require(name: str, value: Any, check: Check | None) -> None:
    if value is not None and check is not None and not check.holds(value):
        raise OptionError(name, f"must be {check.expected}, not {value!r}.")


def as_list(given: str | Iterable[str] | None) -> list[str]:
    """From a list, from one string with commas in it, or from JSON where an item has a comma."""
    if isinstance(given, str) and given.lstrip().startswith('["'):
        with suppress(ValueError):
            given = list(map(str, json.loads(given)))
    return [one.strip() for one in (given.split(",") if isinstance(given, str) else given or ())]


def as_string(items: list[str]) -> str:
    """The inverse of `as_list`."""
    return json.dumps(items, ensure_ascii=False) if any("," in item for item in items) else ",".join(items)


def one_of(*choices: str) -> Check:
    return Check(lambda value: value in choices, f"{', '.join(choices[:-1])} or {choices[-1]}")


def flags_of(options: Mapping[str, Any]) -> list[str]:
    """The words of a command that sets these options."""
    flags = []
    for name, values in options.items():
        for value in values if isinstance(values, tuple | list) else [values]:
            if isinstance(value, bool):
                flags.append(flag(name if value else f"no_{name}"))
            elif value is not None:
                flags.append(flag(name, f"={value}"))
    return flags


def _completed(declared: Option, annotation: Any) -> Option:
    """With the kind, and for a choice the check, that its annotation implies."""
    first = annotation if get_origin(annotation) is Literal else (*get_args(annotation), annotation)[0]
    if get_origin(first) is not Literal:
        return declared._replace(kind=declared.kind or first.__name__)
    choices = get_args(first)
    return declared._replace(kind=f"{{{', '.join(choices)}}}", check=one_of(*choices))
