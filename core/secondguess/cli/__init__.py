"""The command line."""

import atexit
import gc
import io
import json
import sys

from secondguess.cli.app import app
from secondguess.errors import UserError, explanation
from secondguess.progress import console


def main() -> None:
    atexit.register(gc.freeze)  # Collecting torch's and transformers' objects would delay the exit by a second.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that knows only ASCII still gets the results.
    try:
        app(prog_name="secondguess")
    except (UserError, OSError) as error:
        message = explanation(error)
        console.print(f"Error: {message}", style="red")
        if "--json" in sys.argv:
            print(json.dumps({"error": message}))
        sys.exit(2)
