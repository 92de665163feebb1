"""What the features say about a stored run. A feature takes part by subclassing `Feature` in its `feature.py`."""

from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from secondguess.analysis import out_of_scope, stray_answers
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.reports import repeat_command
from secondguess.errors import UserError
from secondguess.messages import Message
from secondguess.plugins import discover
from secondguess.store.activity import read_activity
from secondguess.store.workspace import Workspace


class Unfinished(NamedTuple):
    what: str
    """As in "the saliency maps"."""
    command: str | None = None
    """The command that finishes it, if that is not the analysis itself."""


class Feature:
    """Browsing a run calls these, so they must need no model."""

    def unfinished(self, run: BaseRun) -> Unfinished | None:
        """Work that was asked for and is not done."""
        return None

    def summary(self, run: BaseRun) -> dict[str, Any]:
        """Its keys in the run's summary."""
        return {}

    def columns(self, run: BaseRun) -> dict[str, pd.Series]:
        """Its columns in the run's export, by id."""
        return {}

    def warnings(self, run: BaseRun) -> list[Message]:
        return []

    def verify(self, run: BaseRun) -> None:
        """Raise an error if a file that it keeps outside the stages is damaged."""


@cache
def features() -> list[Feature]:
    return discover("feature", Feature)


def unfinished_work(run: BaseRun) -> list[Unfinished]:
    estimators = [Unfinished(run.estimator_name(key)) for key in run.record.pending]
    return estimators + [work for feature in features() if (work := feature.unfinished(run))]


def status_of(run: BaseRun) -> str:
    if not unfinished_work(run):
        return "complete"
    return "running" if read_activity(run.folder) else "stopped"


def resume_command(run: BaseRun) -> str | None:
    """The command that finishes a stopped run."""
    commands = [work.command for work in unfinished_work(run)]
    return commands[0] if commands and all(commands) else repeat_command(run)


def warnings_of(run: BaseRun) -> list[Message]:
    return [*run.record.warnings, *(warning for feature in features() for warning in feature.warnings(run))]


def summarise(run: BaseRun) -> dict[str, Any]:
    """The run's findings as plain data."""
    record, warnings = run.record, warnings_of(run)
    try:
        run.verify()
    except UserError as error:
        warnings.append(error.message.replace_parts(code="damaged"))
    return {
        "run": run.name,
        "status": status_of(run),
        "model": record.model.name,
        "method": record.model.method,
        "data": record.data.name,
        "kind": record.model.kind,
        "classes": run.task.label_classes,
        "multi_label": run.task.multi_label,
        "borrowed_embeddings": record.model.encoder and record.model.encoder.name,
        "no_class_answers": stray_answers.summary(run),
        "rows": run.split_sizes,
        "rows_cut": int(run.stage("outputs").array("truncated").sum()),
        **run.evaluation,
        "estimators": run.estimators,
        "recommended": run.recommendation.estimator,
        "out_of_scope": out_of_scope.summary(run),
        "pending": record.pending,
        "left_out": record.left_out,
        **{key: value for feature in features() for key, value in feature.summary(run).items()},
        "warnings": warnings,
        "warning_codes": [warning.code for warning in warnings],
    }


def describe_run(workspace: Workspace, name: str) -> dict[str, Any]:
    """A run's line in `list`. A run that cannot be opened says why."""
    try:
        run = BaseRun.open(name, workspace.root, whole=True)
    except UserError as error:
        return {"run": name, "status": "unavailable", "problem": error.message}
    return {
        "run": name,
        "status": status_of(run),
        "model": run.record.model.name,
        "data": run.record.data.name,
        "rows": sum(run.split_sizes.values()),
        "accuracy": run.evaluation["accuracy"],
        "updated": run.record.updated,
    }
