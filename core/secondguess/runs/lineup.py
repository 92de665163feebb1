"""Which of some runs are on one task, and which are seeds of one model."""

import os
import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

import pandas as pd

from secondguess.phrasing import shorten
from secondguess.runs.memory import remembered
from secondguess.runs.run import Run

SEED = re.compile(r"[-_. ]?seed[-_=]?\d+", re.IGNORECASE)
SPLIT_FILE_NAMES = ("all", "data", "dev", "eval", "test", "train", "val", "valid", "validation")


def line_up(runs: list[Run], *, seeds: bool) -> pd.DataFrame:
    """Each run's `task` and `model`, by its name. Without `seeds`, each run is a model of its own."""
    tasks = _distinct_names([(_rows_key(run), _task_name(run, runs)) for run in runs])
    named = zip(runs, tasks, strict=True)
    models = _distinct_names([_model(run, task) if seeds else (run.name, run.name) for run, task in named])
    return pd.DataFrame({"task": tasks, "model": models}, index=[run.name for run in runs])


@remembered()
def _rows_key(run: Run) -> int:
    """The same for the same rows in any order, whatever other columns came with them."""
    return int(run.identities.sum())


def _model(run: Run, task: str) -> tuple[Hashable, str]:
    """A model that `train` made goes by its recipe, and any other by its name, less any `seed7` in that."""
    model, settings = run.manifest["model"], run.manifest["settings"]
    rule = tuple(settings.get(name) for name in ("target", "positive", "decision_threshold"))
    if recipe := model.get("recipe"):
        name = f"{Path(recipe['base']).name}, {'TATU' if run.is_tatu else 'plain'}"
        return (ascii(sorted(recipe.items())), rule), name
    if not run.has("model") or (run.manifest.get("command") is None and model["name"].isidentifier()):
        name = SEED.sub("", run.name).removeprefix(task).strip("-_ ") or run.name
        return (name, rule), name
    return (name := SEED.sub("", model["name"]).rstrip("/\\"), rule), Path(name).name


def _task_name(run: Run, runs: list[Run]) -> str:
    data = run.manifest["data"]
    if data["source"] != data["hash"] and run.has("model"):
        path = Path(data["source"])
        return path.parent.name or path.stem if path.stem.lower() in SPLIT_FILE_NAMES else path.stem
    # A DataFrame has no name, and a file of outputs is named for its model, so the runs' names stand in.
    fellows = [other.name for other in runs if _rows_key(other) == _rows_key(run)]
    shared = re.split(r"[-_ ]", os.path.commonprefix(fellows))[0]  # noqa: RUF071
    return shared if len(shared) > 2 else data["name"]


def _distinct_names(found: list[tuple[Hashable, str]]) -> list[str]:
    """Things that differ get names that differ."""
    names, seen = dict[Hashable, str](), Counter[str]()
    for key, name in found:
        if key not in names:
            seen[name := shorten(name, 50)] += 1
            names[key] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return [names[key] for key, _ in found]
