"""New texts, which have no labels and may be too many to hold at once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from secondguess.data.cells import Table, from_frame
from secondguess.data.columns import NO_PAIR, choose_text_columns, is_column_name
from secondguess.data.dataset import hash_frame, require_short_texts
from secondguess.data.formats.arrow_rows import frame_of
from secondguess.data.formats.table import Rows, open_rows
from secondguess.data.sources import Source
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.options import ReadOptions


class NewTexts:
    """The whole file is checked at once, so that a fault on its last line costs no work.

    `known` has the `text` and `pair` columns of the file that the model was analysed on, which are tried first.
    `columns` has this file's, under `text` and perhaps `text_pair`.
    """

    def __init__(self, source: Source, options: ReadOptions, known: dict[str, str | None], *, piece_rows: int) -> None:
        self._piece_rows, self._options = piece_rows, options
        self._source: Table | Rows
        if (frame := frame_of(source)) is not None:
            self._source = from_frame("the DataFrame", frame, "DataFrame")
            self.digest = hash_frame(self._source.cells)
        else:
            familiar = ReadOptions(known["text"], known["pair"])
            self._source = open_rows(
                source,
                options,
                lambda cell: is_column_name(options, cell) or is_column_name(familiar, cell),
                whole=False,
            )
            self.digest = self._source.digest()
        first = next(self.pieces())
        self.name = first.name
        self.columns, guesses = self._choose(first, known)
        self.warnings = [*first.warnings, *guesses]
        self.rows = self.pieces_count = 0
        for piece in self.pieces():
            require_short_texts(piece, self.columns.values())
            self.rows, self.pieces_count = self.rows + len(piece.cells), self.pieces_count + 1

    def pieces(self) -> Iterator[Table]:
        """At least one, though it may be empty."""
        if not isinstance(source := self._source, Table):
            return source.pieces(self._piece_rows)
        starts = range(0, max(len(source.cells), 1), self._piece_rows)
        return (replace(source, cells=source.cells.iloc[start : start + self._piece_rows]) for start in starts)

    def describe(self) -> list[Any]:
        """With the `digest`, all that decides the rows."""
        return [self.name, self.columns, self._options.changed(), self._piece_rows]

    def _choose(self, table: Table, known: dict[str, str | None]) -> tuple[dict[str, str], list[Message]]:
        text, pair = self._options.text, self._options.pair
        if known["pair"] is None and pair not in (None, NO_PAIR):
            raise UserError("This gate was certified on single texts.", "Leave out {pair}.")
        # A made-up name says only where a column stood in another file.
        usual = {
            role: name for role, name in known.items() if name in table.cells and not str(name).startswith("column_")
        }
        text = usual.get("text") if text is None else text
        pair = NO_PAIR if known["pair"] is None else usual.get("pair") if pair is None else pair
        try:
            first, second, warnings = choose_text_columns(table, text=text, pair=pair)
        except UserError as error:
            raise UserError(reduce(Message.followed_by, table.warnings, error.message)) from None
        if known["pair"] is not None and second is None:
            raise UserError(
                "This gate was certified on pairs of texts.", "Name the second of {} with {pair}.", table.name
            )
        return {"text": first} | ({} if second is None else {"text_pair": second}), warnings
