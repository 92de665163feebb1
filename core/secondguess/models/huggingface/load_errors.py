"""Keeping transformers quiet while it loads, and explaining its failures."""

from collections.abc import Iterator
from contextlib import contextmanager

import transformers
from safetensors import SafetensorError

from secondguess.errors import UserError
from secondguess.phrasing import shorten


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back transformers' load report, whose findings we give ourselves, and its bars for reading weights."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    # Downloads keep their bars, which are the hub's.
    hook = transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)


@contextmanager
def explained(what: str, kind: str = "a whole text classifier") -> Iterator[None]:
    """Give a failure to load its fix."""
    try:
        with quietly():
            yield
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        if "cached files" in str(error) or "disk cache" in str(error):
            raise UserError(
                f"Cannot reach Hugging Face, and only a part of {what} is cached. Check the connection."
            ) from error
        if "trust_remote_code" in str(error):
            raise UserError(
                f"Loading {what} would run Python code that comes with it.",
                "If you trust that code, pass {trust_remote_code}.",
            ) from error
        raise UserError(
            f"Cannot load {what}: {shorten(str(error), 300)}\nIt must be {kind} that "
            "AutoModelForSequenceClassification and AutoTokenizer can load."
        ) from error
