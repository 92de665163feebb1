"""The options of `report`."""

from dataclasses import dataclass

from secondguess.declaring import Options, option, whole_number
from secondguess.gates.options import SHARE, Promise

NO_RUN = "none"


@dataclass(frozen=True)
class ReportOptions(Options):
    title: str | None = option(None, "The report's title. Default: made from the runs' names.")
    risk: float = option(Promise.risk, "The error rate at which automation is measured.", check=SHARE)
    texts: bool = option(True, "Whether to include the texts, and the words that are drawn from them.")
    appendix: bool = option(True, "Whether the charts, pins and settings follow the first page.")
    failures: int = option(
        5, "How many of each run's most confident errors the appendix shows.", check=whole_number(0, 100)
    )
