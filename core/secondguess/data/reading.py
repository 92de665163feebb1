"""A file as a table, with the columns that hold its texts and labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from secondguess.data.annotations import with_annotations
from secondguess.data.cells import Table
from secondguess.data.columns import Columns, choose_columns
from secondguess.data.formats.separators import ONE_COLUMN
from secondguess.data.formats.table import read_table
from secondguess.data.label_columns import one_hot_columns, with_one_hot_label
from secondguess.data.label_sets import columns_of, with_column_of_sets
from secondguess.data.sources import Source
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions
from secondguess.phrasing import count, listing

MOST_STRAY = 0.25
"""The share of rows that may have something in a column that is no part of the table."""


def read_with_columns(
    source: Source, options: ReadOptions, needs_labels: bool, multi_label: Sequence[str] | None = None
) -> tuple[Table, Columns, list[Message]]:
    """`multi_label` is as for `read_dataset`."""
    table = read_table(source, options)
    if table.cells.empty:
        raise UserError(f"There are no rows in {table.name}. It needs a text in each row.")
    try:
        if needs_labels and table.format == ONE_COLUMN:
            raise UserError(f"{table.name} has no labels: it is {ONE_COLUMN}. Add a column of labels to it.")
        table, questions = with_annotations(table)
        if multi_label is not None:
            is_named = options.label is not None
            if own := one_hot_columns(table, options.label) if is_named else columns_of(table, multi_label):
                table, options = with_column_of_sets(table, own), replace(options, label=",".join(own))
        named, stray = _without_stray_columns(table, options)
        columns, guesses = choose_columns(
            named,
            options.text,
            options.pair,
            options.label,
            options.group,
            needs_labels=needs_labels,
            questions=questions,
        )
        table = with_one_hot_label(table, columns.label) if columns.label else table
    except UserError as error:
        # A guess about the header may be the real cause.
        raise UserError(reduce(Message.followed_by, table.warnings, error.message)) from None
    return table, columns, [*stray, *guesses]


def _without_stray_columns(table: Table, options: ReadOptions) -> tuple[Table, list[Message]]:
    """Nameless last columns that a few rows spill into are kept, but are no candidates for the text or the label."""
    asked = {str(column) for column in (options.text, options.pair, options.label, options.group)}
    cells, end = table.cells, len(table.cells.columns)
    has_header = any(name != f"column_{position}" for position, name in enumerate(cells))
    while has_header and (name := f"column_{end - 1}") == cells.columns[end - 1] and not asked & {name, str(end - 1)}:
        if end == 1 or (cells[name] != "").mean() > MOST_STRAY:
            break
        end -= 1
    lines = table.lines[(cells.iloc[:, end:] != "").any(axis=1).to_numpy(dtype=bool)].tolist()
    if not lines:
        return table, []
    warning = Message(
        f"{table.name} has cells past its last named column in {count(len(lines), 'row')}: {table.unit} "
        f"{listing(lines, 8)}. They are kept as other columns, and are no part of the text.",
        code="stray_cells",
    )
    return replace(table, cells=cells.iloc[:, :end]), [warning]
