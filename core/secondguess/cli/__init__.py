"""The command line."""

import atexit
import gc
import io
import json
import os
import sys

from secondguess.cli.commands import app
from secondguess.errors import UserError, explanation, is_out_of_memory
from secondguess.progress import console

SHORT_SPINS = {"GOMP_SPINCOUNT": "10000", "OPENBLAS_THREAD_TIMEOUT": "14"}
"""Idle threads otherwise spin for milliseconds, on cores that a second analysis or the dashboard needs."""
NEW_OBJECTS_PER_COLLECTION = 100_000
"""Importing torch and transformers makes millions, which the usual 700 would have walked again and again."""


def main() -> None:
    for name, value in SHORT_SPINS.items():  # torch and NumPy read them when they are first imported.
        os.environ.setdefault(name, value)
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Collecting torch's and transformers' objects would delay the exit by a second.
    _set_up_output()
    try:
        # On Windows, a label such as "?" or "$HOME" would be expanded as if it were a path.
        app(prog_name="secondguess", windows_expand_args=False)
    except Exception as error:
        if not (isinstance(error, UserError | OSError) or is_out_of_memory(error)):
            raise
        message = explanation(error)
        console.print(f"Error: {message}", style="red")
        if "--json" in sys.argv:
            print(json.dumps({"error": message, "message": vars(message)}))
        sys.exit(2)


def _set_up_output() -> None:
    if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ:
        # Its console takes any letter, but a file or a pipe gets the ANSI code page.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that knows only ASCII still gets the results.
