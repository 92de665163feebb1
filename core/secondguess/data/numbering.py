"""The ways in which a file's numbers may stand for a model's classes."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

Numbering = Literal["names", "positions", "order"]


def number_classes(
    numbers: set[int], classes: Sequence[str], fixed: Mapping[int, int]
) -> tuple[Numbering, dict[int, int]] | None:
    """The first way that gives every number a class, and the `fixed` ones theirs."""
    ways: dict[Numbering, dict[int, int]] = {
        "names": _in_names(classes),
        "positions": {position: position for position in range(len(classes))},
        "order": _in_order(sorted(numbers), len(classes)),
    }
    for numbering, positions in ways.items():
        if numbers <= positions.keys() and fixed.items() <= positions.items():
            return numbering, positions
    return None


def _in_names(classes: Sequence[str]) -> dict[int, int]:
    """As in "1 star" to "5 stars"."""
    found = [re.findall(r"(?:(?<!\w)-)?\d{1,15}", name, re.ASCII) for name in classes]
    positions = {int(numbers[0]): position for position, numbers in enumerate(found) if len(numbers) == 1}
    return positions if len(positions) == len(classes) else {}


def _in_order(numbers: list[int], classes: int) -> dict[int, int]:
    """As in -1, 0, 1, or counted from 1."""
    is_scale = len(numbers) == classes and len({b - a for a, b in pairwise(numbers)}) == 1
    return {number: position for position, number in enumerate(numbers if is_scale else range(1, classes + 1))}
