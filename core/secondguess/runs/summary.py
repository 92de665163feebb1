"""A run's findings as plain data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from secondguess.errors import UserError

if TYPE_CHECKING:
    from secondguess.runs.run import Run


def summarise(run: Run) -> dict[str, Any]:
    return {
        "run": run.name,
        "status": run.status,
        "model": run.manifest["model"]["name"],
        "method": run.manifest["model"].get("method"),
        "data": run.manifest["data"]["name"],
        "classes": run.classes,
        "rows": run.split_sizes,
        "rows_cut": int(run.stage("outputs").array("truncated").sum()),
        **run.evaluation,
        "estimators": run.estimators,
        "recommended": run.recommendation.estimator,
        "pending": run.manifest["pending"],
        "left_out": run.manifest["left_out"],
        "saliency": run.saliency,
        "shifts": run.shifts,
        "warnings": [*run.manifest["warnings"], *run.saliency_warnings, *_damage_warnings(run)],
    }


def _damage_warnings(run: Run) -> list[str]:
    try:
        run.verify()
    except UserError as error:
        return [str(error)]
    return []
