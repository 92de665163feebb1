"""Matching a file's labels to a model's classes."""

import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from secondguess.data.numbering import Numbering, number_classes
from secondguess.errors import OptionError, UserError
from secondguess.messages import Message
from secondguess.phrasing import listing, shorten

LabelMap = str | Mapping[Any, Any]

HINTED_LABELS = 12


def label_key(label: str) -> str:
    """What the spellings of one label share: `Positive` and `positive `, or `1` and `1.0`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())
    # NumPy writes 1 as 1.000000000000000000e+00. A leading zero makes a code, not a number.
    is_number = re.fullmatch(r"[+-]?(0|[1-9]\d{0,14})(\.\d*)?(e[+-]\d\d)?", key, re.ASCII)
    return str(int(float(key))) if is_number and float(key).is_integer() else key


def parse_label_map(label_map: LabelMap | None) -> dict[str, str]:
    """From `"neg=NEGATIVE,pos=1"`, a JSON object or a mapping."""
    if isinstance(label_map, str):
        try:
            if label_map.lstrip().startswith("{"):
                label_map = json.loads(label_map)
            else:
                label_map = dict(entry.rsplit("=", 1) for entry in label_map.split(",") if entry.strip())
        except ValueError:
            raise OptionError(
                "label_map",
                f"{label_map} cannot be read. Write LABEL=CLASS,LABEL=CLASS, "
                "or a JSON object where a name holds a comma.",
            ) from None
    return {str(label).strip(): str(name).strip() for label, name in dict(label_map or {}).items()}


def format_label_map(label_map: Mapping[str, str]) -> str:
    """The inverse of `parse_label_map`."""
    if any(re.search(r"[,={]", label + name) for label, name in label_map.items()):
        return json.dumps(label_map, ensure_ascii=False)
    return ",".join(f"{label}={name}" for label, name in label_map.items())


def class_position(name: str, classes: list[str]) -> int:
    if name not in classes:
        raise UserError(f"The model has no class '{name}'. Its classes are {listing(classes, 30)}.")
    return classes.index(name)


class Matching(NamedTuple):
    mapping: dict[str, int]
    """The class position of each distinct label."""
    numbering: Numbering | None
    """How numbers that are neither mapped nor the classes' names were read. The predictions must bear that out."""


def match_labels(
    labels: Iterable[str], classes: Sequence[str], label_map: Mapping[str, str], *, exclusive: bool = True
) -> dict[str, int]:
    return find_matching(labels, classes, label_map, exclusive=exclusive).mapping


def find_matching(
    labels: Iterable[str], classes: Sequence[str], label_map: Mapping[str, str], *, exclusive: bool = True
) -> Matching:
    """By `label_map`, else by name. Numbers that are left follow one numbering, which must agree with the map.

    Of two classes that are `exclusive`, "not" the one is the other.
    """
    labels = sorted(set(labels))
    targets = _targets(set(label_map.values()), classes)
    by_key = {label_key(label): targets[name] for label, name in label_map.items()}
    mapped = {label: by_key[label_key(label)] for label in labels if label_key(label) in by_key}
    mapped |= {label: targets[label_map[label]] for label in labels if label in label_map}
    named, numbers = _by_name(labels, classes), {label: n for label in labels if (n := number_of(label)) is not None}
    matches, numbering = {label: at for label, at in named.items() if label not in numbers} | mapped, None
    if not numbers.keys() <= mapped.keys():
        fixed = {n: at for key, at in by_key.items() if (n := number_of(key)) is not None}
        if numbers.keys() <= named.keys():
            matches = named | mapped
        elif found := number_classes({*numbers.values(), *fixed}, classes, fixed):
            numbering, positions = found
            matches |= {label: positions[number] for label, number in numbers.items()}
    if len(classes) == 2 and exclusive:
        sides = {label_key(name): at for name, at in (*zip(classes, (0, 1), strict=True), *matches.items())} | by_key
        denials = {label: re.sub(r"^(not|non)[ -]", "", label_key(label)) for label in labels if label not in matches}
        matches |= {label: 1 - sides[key] for label, key in denials.items() if key in sides and key != label_key(label)}
    if unknown := [label for label in labels if label not in matches]:
        raise _no_class(unknown, labels, classes, mapped)
    return Matching({label: matches[label] for label in labels}, numbering)


def number_of(label: str) -> int | None:
    return int(key) if re.fullmatch(r"0|-?[1-9]\d{0,14}", key := label_key(label), re.ASCII) else None


def typed_map(label_map: Mapping[str, str]) -> str:
    """As it is typed in a shell. A message joins it to its option with an equals sign, since it may start with -1."""
    return shlex.quote(format_label_map(label_map))


def unused_entries(label_map: Mapping[str, str], labels: Iterable[str]) -> list[Message]:
    """A warning if the map names a label that no row has, which may be a slip."""
    present = set(map(label_key, labels))
    unused = [label for label in label_map if label_key(label) not in present]
    return (
        [Message(f"names {listing(unused)}, which no row has as its label.", code="unused_option", subject="label_map")]
        if unused
        else []
    )


def _by_name(labels: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    keys = [label_key(name) for name in classes]
    alike = {label: keys.index(label_key(label)) for label in labels if keys.count(label_key(label)) == 1}
    return alike | {label: classes.index(label) for label in labels if label in classes}


def _targets(names: set[str], classes: Sequence[str]) -> dict[str, int]:
    """The classes on the right of a map, by name or by position."""
    named = _by_name(names, classes)
    placed = {name: n for name in names if (n := number_of(name)) is not None and 0 <= n < len(classes)}
    if len(named) < len(names):
        # Where classes are named by numbers, a map uses names throughout or positions throughout.
        are_numbered = any(number_of(name) is not None for name in classes)
        named = (placed if len(placed) == len(names) else named) if are_numbered else placed | named
    if unknown := sorted(names - named.keys()):
        raise OptionError(
            "label_map",
            f"names {listing(unknown)}, but the model's classes are {listing(classes, 30)}. Put the file's label on "
            f"the left of each = and one of those classes on the right.",
            "To set a label's rows aside, use {ignore_label}.",
        )
    return named


def _no_class(unknown: list[str], labels: list[str], classes: Sequence[str], mapped: dict[str, int]) -> UserError:
    shown = [shorten(label, 40) for label in unknown[:HINTED_LABELS]]
    example = {label: classes[at] for label, at in list(mapped.items())[:HINTED_LABELS]} | dict.fromkeys(shown, "CLASS")
    return UserError(
        f"The model has no class for {listing(unknown)}. The file's labels are {listing(labels, 30)}; the model's "
        f"classes are {listing(classes, 30)}.",
        "Say which class each is with {label_map:={}}, set a label's rows aside with {ignore_label}, keep them "
        "as rows that no class fits with {out_of_scope}, or choose another column, or none, with {label}.",
        typed_map(example),
    )


def are_unnamed(classes: list[str]) -> bool:
    return all(re.fullmatch(r"LABEL_\d+", name) for name in classes)
