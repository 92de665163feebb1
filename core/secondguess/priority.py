"""Letting the dashboard, which is a process of its own, go before the work that it shows."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

NICENESS = 10


def lower_priority(pid: int | None = None) -> None:
    """Of this process, or of another that leads a session of its own."""
    with suppress(OSError, psutil.Error):
        process = psutil.Process(pid)
        if sys.platform == "win32":
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            # On Linux each thread has its own priority, and torch's may be running already.
            for member in [thread.id for thread in process.threads()] if sys.platform == "linux" else [process.pid]:
                os.setpriority(os.PRIO_PROCESS, member, max(NICENESS, process.nice()))
            if pid and sys.platform == "linux":  # It shares the cores out among sessions first.
                Path(f"/proc/{pid}/autogroup").write_text(str(NICENESS))
