"""Saliency's part in a run's status and summary."""

from typing import Any

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.features import Feature, Unfinished
from secondguess.declaring import flags_of
from secondguess.messages import Message
from secondguess.saliency.stored import UNFINISHED, maps_of, method_figures, saliency_warnings


class Saliency(Feature):
    def unfinished(self, run: BaseRun) -> Unfinished | None:
        if not (options := getattr(run.record, UNFINISHED, None)):
            return None
        flags = flags_of(options | {"methods": options["methods"] and ",".join(options["methods"])})
        return Unfinished("the saliency maps", run.command("explain", *flags))

    def summary(self, run: BaseRun) -> dict[str, Any]:
        return {"saliency": method_figures(run)}

    def warnings(self, run: BaseRun) -> list[Message]:
        return saliency_warnings(run)

    def verify(self, run: BaseRun) -> None:
        maps_of(run).verify()
