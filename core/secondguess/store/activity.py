"""How an analysis tells the dashboard what it is doing."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from secondguess.files.writing import write_json

FILE = "activity.json"
BEAT_SECONDS = 1.0
SILENT_SECONDS = 20.0
"""A process that has been silent this long was killed."""


class Activity(NamedTuple):
    description: str
    share_done: float


def read_activity(run_folder: Path) -> Activity | None:
    """What is being computed for the run right now, if anything."""
    try:
        beat = json.loads((run_folder / FILE).read_bytes())
        alive = abs(time.time() - beat["time"]) < SILENT_SECONDS
        return Activity(beat["description"], beat["share_done"]) if alive else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextmanager
def reporting_activity(run_folder: Path, current: Callable[[], tuple[str, float]]) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        while True:
            with suppress(OSError):  # A missed beat must not stop the analysis.
                write_json(run_folder / FILE, {**Activity(*current())._asdict(), "time": time.time()})
            if stopped.wait(BEAT_SECONDS):
                return

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
        (run_folder / FILE).unlink(missing_ok=True)
