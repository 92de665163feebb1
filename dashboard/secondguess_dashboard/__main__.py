"""Run Streamlit for as long as the process that started it lives."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from streamlit.web.cli import main


def _exit_with(parent: psutil.Process) -> None:
    # A parent that was killed stays a zombie until its own parent asks after it.
    with suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(0)


if __name__ == "__main__":
    # The id is passed because on Windows a virtual environment's launcher stands between the two processes.
    parent_id, *options = sys.argv[1:]
    threading.Thread(target=_exit_with, args=[psutil.Process(int(parent_id))], daemon=True).start()
    main(["run", str(Path(__file__).with_name("served.py")), *options], prog_name="streamlit")
