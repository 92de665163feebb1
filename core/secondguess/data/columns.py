"""Which columns hold the text, its pair, the label and the group."""

from collections.abc import Sequence
from typing import NamedTuple

from secondguess.data.cells import Table, as_text
from secondguess.data.column_kinds import LABEL_NAMES, is_json, is_prose, plain_name, sample_of
from secondguess.data.label_columns import guess_label, one_hot_columns
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import Column, ReadOptions
from secondguess.phrasing import listing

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
NO_PAIR = NO_LABEL = "none"


class Columns(NamedTuple):
    text: str
    pair: str | None
    label: str | None
    group: str | None


def is_familiar_name(name: str, *, labels_only: bool = False) -> bool:
    if labels_only:
        return plain_name(name) in LABEL_NAMES
    return plain_name(name) in {*TEXT_NAMES, *LABEL_NAMES, *(name for names in PAIR_NAMES for name in names)}


def choose_columns(
    table: Table,
    text: Column | None,
    pair: Column | None,
    label: Column | None,
    group: Column | None,
    *,
    needs_labels: bool,
    questions: Sequence[str] = (),
) -> tuple[Columns, list[Message]]:
    """Take the columns that the user named and guess the rest, with a warning for each doubtful guess.

    `questions` are the columns that a labelling tool's export gives for its annotators' answers.
    """
    refused = label == NO_LABEL and NO_LABEL not in table.cells
    if refused and needs_labels:
        raise UserError(f"This needs the labels of {table.name}.", "Name their column with {label}.")
    found = None
    if label is not None and not refused:
        found = str(label) if one_hot_columns(table, label) else _find(table, "label", label)
    first, second, warnings = _choose_texts(table, text, pair, found, group)
    if label is None:
        free = [name for name in table.cells if name not in (first, second)]
        found, guesses = guess_label(table, free, questions, optional=not needs_labels)
        warnings += guesses
        if not needs_labels and found in table.cells and not any(as_text(cell).strip() for cell in table.cells[found]):
            found = None
        if found is None:
            warnings.append(
                Message(
                    f"Since {table.name} has no labels, it gets only predictions and the uncertainties that need none.",
                    "If it has some, name their column with {label}.",
                    code="no_labels",
                )
            )
    return Columns(first, second, found, None if group is None else _find(table, "group", group)), warnings


def choose_text_columns(
    table: Table, *, text: Column | None, pair: Column | None
) -> tuple[str, str | None, list[Message]]:
    """The same for a file with no labels."""
    return _choose_texts(table, text, pair, None, None)


def _choose_texts(
    table: Table, text: Column | None, pair: Column | None, label: str | None, group: Column | None
) -> tuple[str, str | None, list[Message]]:
    single = pair == NO_PAIR and NO_PAIR not in table.cells
    given = {"text": text, "pair": None if single else pair}
    chosen = {role: _find(table, role, column) for role, column in given.items() if column is not None}
    chosen |= {} if label is None else {"label": label}
    if len(set(chosen.values())) < len(chosen):
        raise UserError(
            "One column is named for two purposes.", "{text}, {pair} and {label} must name different columns."
        )

    def named(usual: str, role: str) -> str | None:
        if role in chosen:
            return chosen[role] if plain_name(chosen[role]) == usual else None
        found = [name for name in table.cells if name not in chosen.values() and plain_name(name) == usual]
        if len(found) > 1:
            raise UserError(f"{table.name} has several {role} columns: {listing(found)}. Choose one with --{role}.")
        return next(iter(found), None)

    for first, second in () if single else PAIR_NAMES:
        if (other := named(second, "pair")) and (one := named(first, "text")):
            # An export of single texts has a pair column with nothing in it.
            if "pair" in chosen or any(as_text(cell).strip() for cell in table.cells[other]):
                chosen |= {"text": one, "pair": other}
            break
    warnings: list[Message] = []
    if "text" not in chosen:
        usual = next(filter(None, (named(name, "text") for name in TEXT_NAMES)), None)
        free = [name for name in table.cells if name not in chosen.values() and plain_name(name) != "split"]
        chosen["text"], warnings = (usual, []) if usual else _guess_text(table, free)
    if pair is None and "pair" not in chosen:
        warnings += [
            Message(
                f"The column '{name}' is not given to the model.",
                "If it is the second text, pass {pair}; if not, pass {pair:none}.",
                code="unused_column",
            )
            for name in table.cells
            if name not in (*chosen.values(), group)
            and any(plain_name(name) in names for names in PAIR_NAMES)
            and is_prose(sample_of(table, name))
        ]
    return chosen["text"], chosen.get("pair"), warnings


def _guess_text(table: Table, free: list[str]) -> tuple[str, list[Message]]:
    if len(free) == len(table.cells.columns) == 1 and not sample_of(table, free[0]).map(is_json).any():
        return free[0], []
    if len(candidates := [name for name in free if is_prose(sample_of(table, name))]) != 1:
        raise UserError(
            f"Cannot tell which column of {table.name} holds the text. Its columns are {listing(table.cells, 30)}.",
            "Name it with {text}.",
        )
    return candidates[0], [
        Message(
            f"The text is taken from the column '{candidates[0]}'.",
            "If that is wrong, pass {text}.",
            code="guessed_column",
        )
    ]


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


def is_column_name(options: ReadOptions, cell: str) -> bool:
    """Whether a cell of the first row shows it to be a header. A number may be a position instead."""
    given = (options.text, options.pair, options.label, options.group)
    named = {str(column).strip().casefold() for column in given if column}
    return is_familiar_name(cell) or (cell.strip().casefold() in named - {"none"} and not cell.strip().isdecimal())
