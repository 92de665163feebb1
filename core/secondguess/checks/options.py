"""The options of `check`."""

from collections.abc import Sequence
from dataclasses import dataclass

from secondguess.declaring import Check, Options, as_list, option
from secondguess.gates.options import SHARE, Promise

KINDS = ("overall", "class", "problem", "new_problem", "slice", "group", "calibration", "shift", "automation", "suite")


def kinds_in(given: str | Sequence[str] | None) -> set[str]:
    return {kind for part in as_list(given) for kind in as_list(part)}


@dataclass(frozen=True)
class CheckOptions(Options):
    tolerance: float = option(
        0.005,
        "The largest loss that is let pass even where it is beyond chance; 0.005 is half a point.",
        check=Check(lambda share: 0 <= share < 1, "a share from 0 to below 1, such as 0.02 for two points"),
    )
    confidence: float = option(
        0.95,
        "How often two equally good models pass.",
        check=Check(lambda level: 0.5 <= level <= 0.99, "from 0.5 to 0.99"),
    )
    risk: float = option(Promise.risk, "The error rate at which automation is measured.", check=SHARE)
    skip: str | Sequence[str] | None = option(
        None,
        f"Kinds of line to leave out, of {', '.join(KINDS)}.",
        kind="list of str",
        check=Check(lambda given: kinds_in(given) < set(KINDS), f"some, but not all, of {', '.join(KINDS)}"),
    )
