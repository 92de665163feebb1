"""What people have pinned. A pin is a copy of what was on the page, so it outlives any change to its runs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from sqlite3 import Connection
from typing import Any, NamedTuple

from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.phrasing import listing
from secondguess.store.database import Database, insert, now
from secondguess.store.workspace import Workspace

MAX_CAPTION_CHARACTERS = 1000
MAX_PINS = 500


class Pin(NamedTuple):
    id: int
    caption: str
    exhibit: dict[str, Any]
    runs: dict[str, dict[str, str]]
    """The keys of each run's stages at the time, by the run's name."""
    study: str | None
    view: dict[str, Any]
    """The dashboard's `page` and `query`."""
    time: str

    def source(self, workspace: Workspace) -> str:
        """Where it comes from, and whether that has changed since."""
        names = list(self.runs)
        origin = f"the study {listing([self.study])}" if self.study else listing(names, 4)
        opened = {}
        for name in names:
            with suppress(UserError):
                opened[name] = {
                    stage: one.key for stage, one in BaseRun.open(name, workspace.root).record.stages.items()
                }
        change = ""
        if len(opened) < len(names):
            change = ", which is no longer here" if len(names) == 1 else ", not all of which are still here"
        elif any(not self.runs[name].items() <= opened[name].items() for name in names):
            change = ", computed again since" if len(names) == 1 else ", some of them computed again since"
        return f"Pinned on {self.time[:10]} from {origin}{change}."


def all_pins(database: Database) -> list[Pin]:
    """In the order of the report."""
    with database.reading() as connection:
        found = connection.execute(f"SELECT {', '.join(Pin._fields)} FROM pins ORDER BY position, id").fetchall()
    packed = ("exhibit", "runs", "view")
    return [
        Pin(**{name: json.loads(row[name]) if name in packed else row[name] for name in Pin._fields}) for row in found
    ]


def add_pin(
    database: Database,
    exhibit: dict[str, Any],
    caption: str,
    *,
    runs: Sequence[BaseRun],
    study: str | None = None,
    view: dict[str, Any] | None = None,
) -> int:
    packed = {"exhibit": exhibit, "runs": {run.name: _analysis_keys(run) for run in runs}, "view": view or {}}
    values = {name: json.dumps(value) for name, value in packed.items()} | {"caption": _checked(caption)}
    with database.writing() as connection:
        pins, last = connection.execute("SELECT count(*), coalesce(max(position), 0) FROM pins").fetchone()
        if pins >= MAX_PINS:
            raise UserError(f"There are {MAX_PINS} pins, which is the limit. Remove some on the Report page.")
        return insert(connection, "pins", position=last + 1, study=study, time=now(), **values)


def set_caption(database: Database, pin: int, caption: str) -> None:
    with database.writing() as connection:
        connection.execute("UPDATE pins SET caption = ? WHERE id = ?", (_checked(caption), pin))


def move_pin(database: Database, pin: int, step: int) -> None:
    with database.writing() as connection:
        if pin in (order := _order(connection)):
            place = order.index(pin)
            order.insert(max(place + step, 0), order.pop(place))
            connection.executemany("UPDATE pins SET position = ? WHERE id = ?", enumerate(order))


def remove_pin(database: Database, pin: int) -> None:
    with database.writing() as connection:
        connection.execute("DELETE FROM pins WHERE id = ?", (pin,))


def _analysis_keys(run: BaseRun) -> dict[str, str]:
    """What is added to a run later changes nothing of its analysis."""
    return {name: stage.key for name, stage in run.record.stages.items() if not stage.is_addition}


def _order(connection: Connection) -> list[int]:
    return [row["id"] for row in connection.execute("SELECT id FROM pins ORDER BY position, id")]


def _checked(caption: str) -> str:
    if len(caption) > MAX_CAPTION_CHARACTERS:
        raise UserError(f"A caption has at most {MAX_CAPTION_CHARACTERS:,} characters.")
    return caption.strip()
