"""Numbers and lists as they read in a message."""

import math
from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """``count(1200, "row")`` is ``"1,200 rows"``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float, digits: int = 1) -> str:
    """A share as a percentage that is never rounded to all or to none."""
    step = 10.0 ** -(digits + 2)
    if 1 - step / 2 <= share < 1:
        return f">{1 - step:.{digits}%}"
    if 0 < share <= step / 2:
        return f"<{step:.{digits}%}"
    return f"{share:.{digits}%}"


def exact_percent(share: float) -> str:
    """A share that someone chose, as they would write it: 5%, or 0.25%."""
    return f"{100 * share:.10g}%"


def shorten(text: str, width: int) -> str:
    """The text on one line of at most `width` characters."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def shorten_start(name: str, width: int) -> str:
    """For a path or a model's name, whose end tells it from the others."""
    return name if len(name) <= width else "…" + name[1 - width :]


def listing(items: Iterable[object], limit: int = 12) -> str:
    """The first `limit` items, with strings in quotes, and how many are left out."""
    values = list(items)
    shown = ", ".join(f"'{shorten(v, 60)}'" if isinstance(v, str) else str(v) for v in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def signed(value: float) -> str:
    """To two places, with a true minus sign."""
    return f"{value:z.2f}".replace("-", "−")


def with_interval(value: float, low: float, high: float) -> str:
    return "undefined" if math.isnan(value) else f"{signed(value)} ({signed(low)} to {signed(high)})"
