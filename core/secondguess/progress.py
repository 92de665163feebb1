"""Progress bars on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from rich import progress as bars
from rich.console import Console

Advance = Callable[[float], None]
"""Told each further share of a task that is done."""

LOG_SECONDS = 15
"""How often a log, which cannot show a bar, gets a line."""

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@cache
def say_once(message: str) -> None:
    """For what the user must hear even where no progress is shown."""
    console.print(message)


def part_of(advance: Advance, weight: float) -> Advance:
    """For a step that is `weight` of the whole task."""
    return lambda share: advance(weight * share)


class Progress:
    def __init__(self, *, show: bool = True) -> None:
        self.show = show
        self._description = "Starting"
        self._share_done = 0.0

    def current(self) -> tuple[str, float]:
        return self._description, min(self._share_done, 1.0)

    def say(self, message: str) -> None:
        if self.show:
            console.print(message)

    @contextmanager
    def task(self, description: str) -> Iterator[Advance]:
        """Gives a function to call with each further share of the task that is done."""
        self._description, self._share_done = description, 0.0
        animated = self.show and (console.is_terminal or bool(console.is_jupyter and find_spec("ipywidgets")))
        display = bars.Progress(
            bars.TextColumn("{task.description:<30}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            disable=not animated,
            redirect_stdout=False,
        )
        bar = display.add_task(description, total=1.0)
        last_line = time.monotonic()

        def advance(share: float) -> None:
            nonlocal last_line
            self._share_done += float(share)
            display.update(bar, completed=self._share_done)
            if not animated and time.monotonic() - last_line > LOG_SECONDS:
                last_line = time.monotonic()
                self.say(f"{description}: {self._share_done:.0%}")

        if not animated:
            self.say(description)
            yield advance
            return
        with display:
            yield advance
            display.update(bar, completed=1.0)
