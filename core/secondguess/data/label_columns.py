"""Which column holds the true labels. Where two could, the user is asked."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from secondguess.data import column_kinds as kinds
from secondguess.data.cells import Table
from secondguess.data.label_cells import ONE_HOT_SHARE, as_bits, as_label, labels_in
from secondguess.data.labels import label_key
from secondguess.errors import OptionError, UserError
from secondguess.messages import Message
from secondguess.phrasing import listing

ORIGINAL = "original_label"
"""Where a corrected file keeps the labels from before the review."""


def guess_label(
    table: Table, free: list[str], questions: Sequence[str], *, optional: bool
) -> tuple[str | None, list[Message]]:
    """One of the `free` columns, or several of noughts and ones joined by commas, and a warning if it is a guess."""

    @cache
    def keys(name: str) -> pd.Series:
        labels = labels_in(kinds.sample_of(table, name))
        return labels.map({label: label_key(label) for label in labels.unique()})

    def stop_if_unlike(first: str, others: list[str]) -> None:
        if rivals := [name for name in others if not _are_alike(keys(first), keys(name))]:
            raise UserError(
                f"In {table.name}, {listing([first, *rivals])} could each be the label, and they differ.",
                "Name the column of true labels with {label}.",
            )

    if questions:
        first, *others = [name for name in questions if not kinds.is_prose(keys(name))] or questions
        stop_if_unlike(first, others)
        return first, []
    free = [name for name in free if kinds.plain_name(name) != "split" and not kinds.names_a_prediction(name)]
    candidates = [name for name in free if kinds.is_categorical(keys(name))]
    filled = [name for name in candidates if (keys(name) != "").mean() >= 0.5 and name != ORIGINAL]
    named = [name for usual in kinds.LABEL_NAMES for name in free if kinds.plain_name(name) == usual]
    if len(twins := [name for name in named if kinds.plain_name(name) == kinds.plain_name(named[0])]) > 1:
        raise UserError(f"{table.name} has several label columns: {listing(twins)}.", "Choose one with {label}.")
    is_plain = bool(named) and kinds.plain_name(named[0]) in ("label", "labels")

    if truths := [name for name in filled if kinds.names_the_truth(name)]:
        first, others = truths[0], [name for name in named if name in filled and name not in truths]
        stop_if_unlike(first, truths[1:])
        if is_plain and named[0] in others and _are_alike(keys(first), keys(named[0]), by_name=True):
            return named[0], []
        if is_plain and named[0] in others and not _share_values(keys(first), keys(named[0])):
            stop_if_unlike(first, named[:1])
        passed = [name for name in others if not _are_alike(keys(first), keys(name))]
        return first, (
            [Message(f"The label is taken from '{first}', not {listing(passed)}.", code="guessed_column")]
            if passed
            else []
        )
    if named:
        first, others = named[0], [name for name in filled if name != named[0]]
        rivals = [name for name in others if _is_second_opinion(name, keys(name), keys(first))]
        stop_if_unlike(
            first, rivals + [name for name in named if name in others and name not in rivals and not is_plain]
        )
        return first, []

    if len(bits := [name for name in candidates if as_bits(table.cells[name]) is not None]) > 1 and _is_one_hot(
        table, bits
    ):
        candidates = [",".join(bits), *(name for name in candidates if name not in bits)]
    if len(candidates) == 1:
        return candidates[0], [
            Message(
                f"The label is taken from the column '{candidates[0]}'.",
                "If that is wrong, pass {label}.",
                code="guessed_column",
            )
        ]
    if optional and not candidates:
        return None, []
    raise UserError(
        f"Cannot tell which column of {table.name} holds the label. Its columns are {listing(table.cells, 30)}.",
        "Name it with {label}, or pass {label:none} if it has none." if optional else "Name it with {label}.",
    )


def one_hot_columns(table: Table, label: object) -> list[str]:
    """The columns that a label such as `negative,neutral,positive` names, if it is no column itself."""
    names = [name.strip() for name in str(label).split(",")]
    return names if label not in table.cells and len(set(names)) > 1 and set(names) <= set(table.cells) else []


def with_one_hot_label(table: Table, label: str) -> Table:
    """In place of the columns, one that has the name of whichever holds the 1."""
    if not (names := one_hot_columns(table, label)):
        return table
    if others := [name for name in names if as_bits(table.cells[name]) is None]:
        raise OptionError(
            "label", f"names several columns, so each must hold only 0 and 1, and {listing(others)} does not."
        )
    # pandas.get_dummies puts the first column's name in front.
    stems = [names[0][: found.end()] for found in re.finditer("_", names[0])]
    prefix = max((stem for stem in stems if all(name.startswith(stem) for name in names)), key=len, default="")
    patterns, numbers = np.unique(_bits(table, names), axis=0, return_inverse=True)
    labels = [as_label(names[i].removeprefix(prefix) for i in np.flatnonzero(pattern)) for pattern in patterns]
    column = pd.array(np.array(labels, dtype=object)[numbers.ravel()], dtype="str")
    return replace(table, cells=table.cells.drop(columns=names).assign(**{label: column}))


def _bits(table: Table, names: list[str]) -> np.ndarray:
    return np.column_stack([np.asarray(as_bits(table.cells[name])) for name in names])


def _is_one_hot(table: Table, names: list[str]) -> bool:
    return bool((_bits(table, names).sum(axis=1) == 1).mean() >= ONE_HOT_SHARE)


def _are_alike(one: pd.Series, other: pd.Series, *, by_name: bool = False) -> bool:
    """Whether they divide the rows in the same way, as a column of numbers and one of their names do."""
    both = (one != "") & (other != "")
    if by_name and _share_values(one, other):
        return bool((one == other)[both].all())
    return len(set(zip(one[both], other[both], strict=True))) == one[both].nunique() == other[both].nunique()


def _share_values(one: pd.Series, other: pd.Series) -> bool:
    return bool(min(one[one != ""].isin(other).mean(), other[other != ""].isin(one).mean()) > 0.5)


def _is_second_opinion(name: str, values: pd.Series, labels: pd.Series) -> bool:
    """Any flag shares 0 and 1 with the labels. And `label1` to `label5` are the votes that `label` sums up."""
    has_words = (
        not set(values) <= {"", "true", "false", "yes", "no", "y", "n"} and values.str.contains(r"[^\d.+-]").any()
    )
    is_vote = re.search(r"\d$", name) is not None
    return not is_vote and (has_words or kinds.names_a_label(name)) and _share_values(values, labels)
