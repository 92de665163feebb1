"""Which of some runs are on one task, and which are seeds of one model."""

import re
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.caching import cached
from secondguess.data.sources import SPLIT_FILE_NAMES
from secondguess.declaring import Effect
from secondguess.models.info import short_name
from secondguess.phrasing import shorten

SEED = re.compile(r"[-_. ]?seed[-_=]?\d+", re.IGNORECASE)


def line_up(runs: list[BaseRun], *, seeds: bool) -> pd.DataFrame:
    """Each run's `task` and `model`, by its name. Without `seeds`, each run is a model of its own."""
    tasks = _distinct_names([(_rows_key(run), _task_name(run, runs)) for run in runs])
    variants: dict[Hashable, list[list[BaseRun]]] = {}
    models: list[tuple[Hashable, str]] = []
    for run, task in zip(runs, tasks, strict=True):
        key, name = _model(run, task) if seeds else (run.name, run.name)
        groups = variants.setdefault((key, task), [])
        number = next((n for n, group in enumerate(groups) if all(_are_seeds(run, one) for one in group)), len(groups))
        if number == len(groups):
            groups.append([])
        groups[number].append(run)
        models.append(((key, number), name))
    # A run's own name says more than a number does.
    firsts = {key: run.name for run, (key, _) in zip(runs[::-1], models[::-1], strict=True)}
    rivals = Counter(name for _, name in set(models))
    models = [(key, firsts[key] if rivals[name] > 1 and not SEED.search(firsts[key]) else name) for key, name in models]
    return pd.DataFrame({"task": tasks, "model": _distinct_names(models)}, index=[run.name for run in runs])


@cached()
def _rows_key(run: BaseRun) -> int:
    """The same for the same rows in any order, whatever other columns came with them."""
    return int(run.identities.sum())


def _model(run: BaseRun, task: str) -> tuple[Hashable, str]:
    """A model that `train` made goes by its recipe, and any other by its name, less any `seed7` in that."""
    telling = run.record.settings.affecting(*(one for one in Effect if one != Effect.ARITHMETIC), tuning=False)
    model, settings = run.record.model, tuple(value for name, value in telling.items() if name != "seed")
    if recipe := model.recipe:
        method = "TATU, distilled" if recipe.get("distilled") else "TATU" if run.is_tatu else "plain"
        name = f"{Path(recipe['base']).name} ({method})"
        return (ascii(recipe | {"schedule": None}), settings), name
    if not run.has("model") or (run.record.command is None and model.name.isidentifier()):
        name = re.sub(rf"^{re.escape(task)}[-_ ]+(?=.)", "", SEED.sub("", run.name)) or "Model"
        return (name, settings), name
    name = SEED.sub("", model.name)
    return (name, settings), short_name(name) + (" (zero-shot)" if run.record.settings.zero_shot else "")


def _are_seeds(one: BaseRun, other: BaseRun) -> bool:
    """Of runs of one model on one task: they were trained alike, and some seed differs."""
    first, second = (
        (
            (run.record.model.recipe or {}).get("schedule"),
            run.record.model.revision,
            run.record.seed,
        )
        for run in (one, other)
    )
    return first[0] == second[0] and first != second


def _task_name(run: BaseRun, runs: list[BaseRun]) -> str:
    data = run.record.data
    if data.source != data.hash and run.has("model"):
        path = Path(data.source)
        return path.parent.name or path.stem if path.stem.lower() in SPLIT_FILE_NAMES else path.stem
    if run.has("model") and run.record.command:  # The demo names its data.
        return data.name
    # A DataFrame has no name, and a file of outputs is named for its model, so the runs' names stand in.
    names = [re.split(r"[-_ ]", SEED.sub("", other.name)) for other in runs if _rows_key(other) == _rows_key(run)]
    firsts = {words[0] if len(words) > 1 or run.has("model") else "" for words in names}
    return (firsts.pop() if len(firsts) == 1 else "") or (data.name if run.has("model") else "Imported rows")


def _distinct_names(found: list[tuple[Hashable, str]]) -> list[str]:
    """Things that differ get names that differ."""
    names, seen = dict[Hashable, str](), Counter[str]()
    for key, name in found:
        if key not in names:
            seen[name := shorten(name, 50)] += 1
            names[key] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return [names[key] for key, _ in found]
