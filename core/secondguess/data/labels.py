"""Matching a file's labels to a model's classes."""

import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from secondguess.errors import UserError
from secondguess.phrasing import listing

LabelMap = str | Mapping[Any, Any]

NO_CLASS = -1
"""The label of a row in a file that has none."""
MIN_GAIN = 0.2
"""How much more accurate another mapping must be before it is worth a warning."""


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
            raise UserError(
                f"Cannot read --label-map {label_map}. Write LABEL=CLASS,LABEL=CLASS, "
                "or a JSON object where a name holds a comma."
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


def match_labels(labels: Iterable[str], classes: Sequence[str], label_map: Mapping[str, str]) -> dict[str, int]:
    """The class position of each distinct label: by `label_map`, else by name, else by number from 0."""
    labels = sorted(set(labels))
    mapped = _match(sorted(set(label_map.values())), classes)
    if unknown := [name for name in label_map.values() if name not in mapped]:
        raise UserError(
            f"--label-map names {listing(unknown)}, but the model's classes are {listing(classes, 30)}. "
            "Put the file's label on the left of each = and one of those classes on the right."
        )
    by_key = {label_key(label): mapped[name] for label, name in label_map.items()}
    matches = {label: by_key[label_key(label)] for label in labels if label_key(label) in by_key}
    matches |= {label: mapped[label_map[label]] for label in labels if label in label_map}
    matches |= _match([label for label in labels if label not in matches], classes)
    if unknown := [label for label in labels if label not in matches]:
        example = format_label_map(dict.fromkeys(unknown[:2], "CLASS"))
        raise UserError(
            f"The model has no class for {listing(unknown)}. The file's labels are {listing(labels, 30)}; "
            f"the model's classes are {listing(classes, 30)}. Say which class each is with "
            f"--label-map {shlex.quote(example)}, or choose another column, or none, with --label. "
            "A row with an empty label is set aside."
        )
    return {label: matches[label] for label in labels}


def unused_entries(label_map: Mapping[str, str], labels: Iterable[str]) -> list[str]:
    """A warning if the map names a label that no row has, which may be a slip."""
    present = set(map(label_key, labels))
    unused = [label for label in label_map if label_key(label) not in present]
    return [f"--label-map names {listing(unused)}, which no row has as its label."] if unused else []


def _match(labels: list[str], classes: Sequence[str]) -> dict[str, int]:
    keys = [label_key(name) for name in classes]
    by_name = {label: keys.index(label_key(label)) for label in labels if keys.count(label_key(label)) == 1}
    by_name |= {label: classes.index(label) for label in labels if label in classes}
    numbers = {str(position): position for position in range(len(classes))}
    by_number = {label: numbers[label_key(label)] for label in labels if label_key(label) in numbers}
    if len(by_name) == len(labels):
        return by_name
    if any(key.isdecimal() for key in keys):
        # Where classes are named by numbers, a file uses names throughout or positions throughout.
        return by_number if len(by_number) == len(labels) else by_name
    return by_number | by_name


def better_mapping_warning(
    mapping: Mapping[str, int], labels: np.ndarray, predictions: np.ndarray, classes: Sequence[str]
) -> str | None:
    """A warning if putting the classes in another order fits the predictions far better."""
    from scipy.optimize import linear_sum_assignment

    if len(labels) == 0:
        return None
    agreement = np.zeros((len(classes), len(classes)))
    np.add.at(agreement, (labels, predictions), 1)
    # The half count keeps a class where it is unless moving it gains something.
    _, reordered = linear_sum_assignment(agreement + np.eye(len(classes)) / 2, maximize=True)
    now, best = (labels == predictions).mean(), (reordered[labels] == predictions).mean()
    # The best of many orders gains something by chance, and the more so on few rows.
    if best - now < max(MIN_GAIN, np.sqrt(len(classes) / len(labels))):
        return None
    suggestion = format_label_map({label: classes[reordered[position]] for label, position in mapping.items()})
    return (
        f"Another mapping of the labels fits far better: accuracy would be {best:.0%} instead of {now:.0%}. "
        f"If the file orders its classes differently, pass --label-map {shlex.quote(suggestion)}"
    )
