"""What features show of a run. A feature takes part by subclassing `Presenter` in its `presenter.py`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, NamedTuple

import pandas as pd
from rich.console import RenderableType

from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.plugins import discover
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.tables import Table
from secondguess.store.database import Database

WITHHELD = "What shows the rows' words is left out."


class NothingToDrawError(UserError):
    """The run is whole, and has nothing for this figure."""


class Shown(NamedTuple):
    exhibit: Exhibit
    caption: str = ""
    note: str = ""


@dataclass
class Part:
    heading: str = ""
    note: str = ""
    sentences: Sequence[str] = ()
    warnings: Sequence[str] = ()
    exhibits: Sequence[Shown] = ()
    side_by_side: bool = False
    tables: Sequence[Table] = ()
    facts: dict[str, str] = field(default_factory=dict)
    commands: Sequence[str] = ()


class Chapter(NamedTuple):
    title: str
    parts: list[Part]
    is_opening: bool = False
    """Whether it comes before the chapters of the single runs."""


class Presenter:
    order: ClassVar[int] = 50
    """Its place among the features, in the report and in the terminal."""
    run_figures: ClassVar[dict[str, Callable[[BaseRun], Exhibit]]] = {}
    """What `figure` can draw of one run, by name."""
    joint_figures: ClassVar[dict[str, Callable[[list[BaseRun]], Exhibit]]] = {}
    """What it draws under a name when it is given several runs."""
    row_figures: ClassVar[dict[str, Callable[[list[BaseRun], int], Exhibit]]] = {}
    """What it can draw of one row of the first run."""

    def opening_parts(self, run: BaseRun, *, texts: bool) -> Iterable[Part]:
        """Those that follow straight after a run's main findings."""
        return ()

    def report_parts(self, run: BaseRun, *, texts: bool, failures: int) -> Iterable[Part]:
        """Its parts of a run's chapter. Without `texts`, they must show no word that is drawn from the rows."""
        return ()

    def report_chapters(self, runs: list[BaseRun], database: Database) -> Iterable[Chapter]:
        return ()

    def commands(self, run: BaseRun) -> Iterable[str]:
        """Those that repeat what it added to the run."""
        return ()

    def printout(self, run: BaseRun) -> Iterable[RenderableType]:
        """What it adds to a run's results in the terminal."""
        return ()


@cache
def presenters() -> list[Presenter]:
    return sorted(discover("presenter", Presenter), key=lambda presenter: presenter.order)


def drawn(*makers: Callable[[], Exhibit]) -> list[Shown]:
    """Those for which the run has what it takes."""
    found = []
    for make in makers:
        with suppress(NothingToDrawError):
            found.append(Shown(make()))
    return found


def text_table(title: str, cells: pd.DataFrame, caption: str) -> Table:
    return Table(title, cells, cells, caption=caption)
