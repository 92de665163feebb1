"""Which columns hold the text, its pair, the label and the group."""

import re
from typing import Literal, NamedTuple

import pandas as pd

from secondguess.data.cells import Table, as_text
from secondguess.errors import UserError
from secondguess.phrasing import listing

Column = str | int
"""A name, or a position from 0."""
Labels = Literal["needed", "optional", "none"]

PAIR_NAMES = (
    ("text", "textpair"),
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("text1", "text2"),
    ("texta", "textb"),
    ("1string", "2string"),
)
TEXT_NAMES = ("text", "sentence", "review", "commenttext", "comment", "tweet", "content", "document", "body")
LABEL_NAMES = ("label", "labels", "goldlabel", "class", "target", "category", "sentiment", "intent", "y")
NO_PAIR = NO_LABEL = "none"
SAMPLE_ROWS = 2000


class Columns(NamedTuple):
    text: str
    pair: str | None
    label: str | None
    group: str | None


def is_familiar_name(name: str, *, labels_only: bool = False) -> bool:
    if labels_only:
        return _plain(name) in LABEL_NAMES
    return _plain(name) in {*TEXT_NAMES, *LABEL_NAMES, *(name for names in PAIR_NAMES for name in names)}


def choose_columns(
    table: Table,
    text: Column | None,
    pair: Column | None,
    label: Column | None,
    group: Column | None,
    *,
    needs_labels: bool,
) -> tuple[Columns, list[str]]:
    """Take the columns that the user named and guess the rest, with a warning for each doubtful guess."""
    refused = label == NO_LABEL and NO_LABEL not in table.cells
    if refused and needs_labels:
        raise UserError(f"This needs the labels of {table.name}. Name their column with --label.")
    labels: Labels = "none" if refused else "needed" if needs_labels else "optional"
    chosen, warnings = _choose(table, text, pair, None if refused else label, group, labels)
    if labels == "optional" and label is None:
        if "label" in chosen and not any(as_text(cell).strip() for cell in table.cells[chosen["label"]]):
            del chosen["label"]
        if "label" not in chosen:
            warnings.append(
                f"Since {table.name} has no labels, it gets only predictions and the uncertainties that need none. "
                "If it has some, name their column with --label."
            )
    group_name = None if group is None else _find(table, "group", group)
    return Columns(chosen["text"], chosen.get("pair"), chosen.get("label"), group_name), warnings


def choose_text_columns(table: Table, *, text: Column | None, pair: Column | None) -> tuple[str, str | None, list[str]]:
    """The same for a file with no labels."""
    chosen, warnings = _choose(table, text, pair, None, None, "none")
    return chosen["text"], chosen.get("pair"), warnings


def _choose(
    table: Table,
    text: Column | None,
    pair: Column | None,
    label: Column | None,
    group: Column | None,
    labels: Labels,
) -> tuple[dict[str, str], list[str]]:
    single = pair == NO_PAIR and NO_PAIR not in table.cells
    given = {"text": text, "pair": None if single else pair, "label": label}
    chosen = {role: _find(table, role, column) for role, column in given.items() if column is not None}
    if len(set(chosen.values())) < len(chosen):
        raise UserError("--text, --pair and --label must name different columns.")

    def named(plain_name: str, role: str) -> str | None:
        if role in chosen:
            return chosen[role] if _plain(chosen[role]) == plain_name else None
        found = [name for name in table.cells if name not in chosen.values() and _plain(name) == plain_name]
        if len(found) > 1:
            raise UserError(f"{table.name} has several {role} columns: {listing(found)}. Choose one with --{role}.")
        return next(iter(found), None)

    for first, second in () if single else PAIR_NAMES:
        if (other := named(second, "pair")) and (one := named(first, "text")):
            # An export of single texts has a pair column with nothing in it.
            if "pair" in chosen or any(as_text(cell).strip() for cell in table.cells[other]):
                chosen |= {"text": one, "pair": other}
            break
    warnings = []
    for role, names, fits in (("text", TEXT_NAMES, _is_prose), ("label", LABEL_NAMES, _is_categorical)):
        if role in chosen or (role == "label" and labels == "none"):
            continue
        if found := next(filter(None, (named(name, role) for name in names)), None):
            chosen[role] = found
            continue
        free = [name for name in table.cells if name not in chosen.values() and _plain(name) != "split"]
        candidates = [name for name in free if fits(_sample(table, name))]
        if (
            role == "text"
            and len(free) == len(table.cells.columns) == 1
            and not _sample(table, free[0]).map(_is_json).any()
        ):
            chosen[role] = free[0]
            continue
        if role == "label" and labels == "optional" and not candidates:
            continue
        if len(candidates) != 1:
            otherwise = ", or pass --label none if it has none" * (role == "label" and labels == "optional")
            raise UserError(
                f"Cannot tell which column of {table.name} holds the {role}. "
                f"Its columns are {listing(table.cells, 30)}. Name it with --{role}{otherwise}."
            )
        chosen[role] = candidates[0]
        warnings.append(f"The {role} is taken from the column '{candidates[0]}'. If that is wrong, pass --{role}.")
    unused = [name for name in table.cells if name not in (*chosen.values(), group)]
    if pair is None and "pair" not in chosen:
        warnings += [
            f"The column '{name}' is not given to the model. If it is the second text, pass --pair; if not, "
            "--pair none."
            for name in unused
            if any(_plain(name) in names for names in PAIR_NAMES) and _is_prose(_sample(table, name))
        ]
    rivals = [name for name in unused if _plain(name) in LABEL_NAMES]
    if "label" in chosen and label is None and rivals and _plain(chosen["label"]) != "label":
        warnings.append(
            f"The label is taken from '{chosen['label']}', not {listing(rivals)}. If that is wrong, pass --label."
        )
    return chosen, warnings


def _find(table: Table, role: str, column: Column) -> str:
    names = list(table.cells.columns)
    if isinstance(column, str) and column in names:
        return column
    if str(column).isdecimal() and int(column) < len(names):
        return names[int(column)]
    alike = [name for name in names if name.casefold() == str(column).strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    raise UserError(
        f"{table.name} has no column '{column}'. Give --{role} one of {listing(names, 30)}, "
        f"or a position from 0 to {len(names) - 1}."
    )


def _plain(name: str) -> str:
    """The name without case, punctuation or the "(column 2)" that marks a repeated one."""
    return re.sub(r"\(column \d+\)$|[\W_]", "", name.casefold())


def _sample(table: Table, column: str) -> pd.Series:
    """From all over, since a file may be sorted by its labels."""
    return table.cells[column].sample(min(len(table.cells), SAMPLE_ROWS), random_state=0).map(as_text)


def _is_json(cell: str) -> bool:
    return cell.startswith(('{"', '[{"', '["')) and cell.endswith(("}", "]"))


def _is_prose(cells: pd.Series) -> bool:
    has_words = cells.map(lambda cell: len(cell.split()) > 2 or (len(cell) > 8 and not cell.isascii()))
    has_words &= ~cells.map(_is_json).astype(bool)
    return bool(has_words.mean() > 0.5 and cells.nunique() > len(cells) / 2)


def _is_categorical(cells: pd.Series) -> bool:
    return bool(2 <= cells[cells != ""].nunique() <= max(len(cells) / 2, 2))
