"""A file as a table, with the columns that hold its texts and labels."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from secondguess import limits
from secondguess.data.cells import Table
from secondguess.data.columns import NO_LABEL, Columns, choose_columns
from secondguess.data.options import ReadOptions, Source
from secondguess.data.separators import SEPARATORS
from secondguess.data.table import read_table
from secondguess.errors import UserError


def read_with_columns(source: Source, options: ReadOptions, needs_labels: bool) -> tuple[Table, Columns, list[str]]:
    """A file is first read as one with labels, whose separator and header are easier to tell."""
    if needs_labels:
        return _choose_in(read_table(source, options), options, needs_labels=True)
    # A pipe cannot be read again.
    is_repeatable = not isinstance(source, pd.DataFrame) and Path(source).expanduser().is_file()
    if options.label == NO_LABEL:
        return _choose_in(read_table(source, options, unlabelled=True), options, needs_labels=False)
    try:
        found = _choose_in(read_table(source, options), options, needs_labels=False)
    except UserError as error:
        may_be_texts = is_repeatable and options.label is None and not isinstance(error, limits.LimitError)
        if not (may_be_texts and (table := _as_one_column(source, options))):
            raise
        return _choose_in(table, options, needs_labels=False)
    first, label = found[0], found[1].label
    if not is_repeatable or not (first.format in SEPARATORS.values() or first.format.startswith("Excel")):
        return found
    if label is None:
        return _choose_in(read_table(source, options, unlabelled=True), options, needs_labels=False)
    # The few texts that hold a separator must not make the ends of those texts into labels.
    if options.label is None and (first.cells[label] == "").mean() > 0.5 and (table := _as_one_column(source, options)):
        return _choose_in(table, options, needs_labels=False)
    return found


def _as_one_column(source: Source, options: ReadOptions) -> Table | None:
    """Only with a sign that it is one, since a broken table must not pass for a list of texts."""
    with suppress(UserError):
        table = read_table(source, options, unlabelled=True)
        if len(table.cells.columns) == 1 and (options.is_column_name(table.cells.columns[0]) or _is_lines(table)):
            return table
    return None


def _is_lines(table: Table) -> bool:
    return table.name.lower().endswith(".txt") and not table.cells.iloc[:, 0].head(100).str.contains("\t").any()


def _choose_in(table: Table, options: ReadOptions, *, needs_labels: bool) -> tuple[Table, Columns, list[str]]:
    if table.cells.empty:
        raise UserError(f"There are no rows in {table.name}. It needs a text in each row.")
    try:
        chosen = choose_columns(
            table, options.text, options.pair, options.label, options.group, needs_labels=needs_labels
        )
    except UserError as error:
        # A guess about the header may be the real cause.
        raise UserError(" ".join([str(error), *table.warnings])) from None
    return table, *chosen
