"""What finding the problems adds to a default analysis."""

from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import secondguess
from benchmarks.results import Result, timed
from secondguess.data.demo_data import DEMO_MODEL, demo_data
from secondguess.diagnosis.extension import Diagnosing

ROWS = 1000


def measure(work: Path) -> Iterator[Result]:
    seconds, follow = [], Diagnosing.follow
    with patch.object(Diagnosing, "follow", lambda *arguments: seconds.append(timed(lambda: follow(*arguments))[0])):
        rows = demo_data().sample(ROWS, random_state=0)
        whole, _ = timed(lambda: secondguess.analyze(DEMO_MODEL, rows, workspace=work, progress=False))
    share = seconds[0] / (whole - seconds[0])
    yield Result(
        f"Time added to a default analysis of {ROWS:,} rows", f"{share:.0%} ({seconds[0]:.1f} s)", "25%", share <= 0.25
    )
