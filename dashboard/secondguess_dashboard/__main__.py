"""Run Streamlit for as long as the process that started it lives."""

import os
import sys
import threading
from pathlib import Path

from streamlit.web.cli import main


def _exit_with_parent() -> None:
    # The parent holds our standard input open, and the system closes it even after a kill.
    while os.read(0, 1024):
        pass
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    main(["run", str(Path(__file__).with_name("served.py")), *sys.argv[1:]], prog_name="streamlit")
