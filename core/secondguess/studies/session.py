"""A study as one rater sees it. Nothing here names a run, a method, the study or another rater."""

import json
from sqlite3 import Connection
from typing import NamedTuple

from secondguess.errors import UserError
from secondguess.store.database import insert, now
from secondguess.studies.options import Design
from secondguess.studies.raters import hash_token
from secondguess.studies.schedule import Turn
from secondguess.studies.shading import pieces

MAX_COMMENT = 2000
MAX_SECONDS = 86_400


class UnknownLinkError(UserError):
    """The link was never made, or has been revoked."""


class Panel(NamedTuple):
    prediction: str
    passages: list[list[tuple[str, int]]]
    """The text and its pair, in pieces with their levels of shade."""


class Item(NamedTuple):
    panels: list[Panel]
    label: str | None


class Answer(NamedTuple):
    rating: int | None
    """None is a skip."""
    comment: str


class RaterSession:
    """It lasts for one transaction. Positions count from 1, through the practice and on.

    A preview's link works only with `previews`, so that it ends with the preview's own server.
    """

    def __init__(
        self, connection: Connection, token: str, *, study_name: str | None = None, previews: bool = False
    ) -> None:
        query = """SELECT raters.id, study, slot, consented, design, name FROM raters JOIN studies ON studies.id = study
            WHERE token_hash = ?"""
        rater = connection.execute(query, (hash_token(token),)).fetchone()
        if rater is None or study_name not in (None, rater["name"]) or previews != (rater["slot"] is None):
            raise UnknownLinkError("This link does not work. Ask the person who invited you for a new one.")
        self._connection, self._rater, self._study = connection, rater["id"], rater["study"]
        self.study_name: str = rater["name"]
        self.design = Design.stored(json.loads(rater["design"]))
        self.has_consented, self.is_preview = rater["consented"] is not None, rater["slot"] is None
        query = """SELECT count(*), sum(practice) FROM turns JOIN texts ON study = ? AND number = turns.text
            WHERE rater = ?"""
        self.positions, self.practice = connection.execute(query, (self._study, self._rater)).fetchone()
        query = "SELECT position, rating, comment FROM answers WHERE rater = ? ORDER BY id"
        self.answers = {position: Answer(*answer) for position, *answer in connection.execute(query, (self._rater,))}
        """The latest at each position."""

    @property
    def next_position(self) -> int:
        """One past the last when all are answered. No item can be passed without an answer or a skip."""
        return len(self.answers) + 1

    @property
    def skipped(self) -> list[int]:
        return sorted(at for at, answer in self.answers.items() if answer.rating is None and at > self.practice)

    def turn(self, position: int) -> Turn:
        query = "SELECT text, condition, right_condition FROM turns WHERE rater = ? AND position = ?"
        return Turn(*self._connection.execute(query, (self._rater, position)).fetchone())

    def item(self, position: int) -> Item:
        return item_of(self._connection, self._study, self.design, self.turn(position))

    def consent(self) -> None:
        query = "UPDATE raters SET consented = coalesce(consented, ?) WHERE id = ?"
        self._connection.execute(query, (now(), self._rater))

    def answer(self, position: int, rating: int | None, comment: str, seconds: float | None) -> None:
        """A change of mind is added, and the earlier answer stays. A repeat adds nothing, and a skip undoes nothing."""
        comment = "\n".join(comment.replace("\0", "").splitlines()).strip()
        if not self.has_consented or not 1 <= position <= min(self.next_position, self.positions):
            raise UserError("This item is not open. Reload the page.")
        if rating not in (None, 1, 2, 3, 4, 5):
            raise UserError("An answer is a number from 1 to 5.")
        if len(comment) > MAX_COMMENT:
            raise UserError(f"A comment can have {MAX_COMMENT:,} characters. Shorten it, and answer again.")
        earlier = self.answers.get(position)
        answer = Answer(earlier.rating if earlier and rating is None else rating, comment)
        if answer != earlier:
            seconds = seconds if seconds is not None and 0 <= seconds <= MAX_SECONDS else None
            record = {"rater": self._rater, "position": position, "seconds": seconds, "time": now()}
            insert(self._connection, "answers", **record, **answer._asdict())


def item_of(connection: Connection, study: int, design: Design, turn: Turn) -> Item:
    query = "SELECT text, text_pair, label FROM texts WHERE study = ? AND number = ?"
    *texts, label = connection.execute(query, (study, turn.text)).fetchone()
    panels = []
    for condition in (number for number in turn[1:] if number is not None):
        query = "SELECT prediction, shading FROM maps WHERE study = ? AND text = ? AND condition = ?"
        prediction, shading = connection.execute(query, (study, turn.text, condition)).fetchone()
        panels.append(
            Panel(prediction, [pieces(text, json.loads(shading), at) for at, text in enumerate(texts) if text])
        )
    return Item(panels, label if design.show_label else None)
