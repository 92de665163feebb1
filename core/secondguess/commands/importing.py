"""The command that analyses outputs from any framework."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from secondguess.data.arrays_file import check_arrays, holds_arrays, read_arrays
from secondguess.data.columns import Columns
from secondguess.data.labels import LabelMap
from secondguess.data.options import Labels, ReadOptions, Source, ignored
from secondguess.data.outputs_table import arrays_in_table
from secondguess.data.separators import Quoting
from secondguess.errors import UserError
from secondguess.pipeline.analysis import run_analysis
from secondguess.pipeline.importing import ImportedWork, imported_dataset
from secondguess.pipeline.plan import checked_against, plan_for
from secondguess.pipeline.request import Request
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.manifest import Part
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Workspace


def import_(
    file: Source | Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    label_map: LabelMap | None = None,
    ignore_label: Labels | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    positive: str | None = None,
    decision_threshold: float | None = None,
    sue_atoms: int = 256,
    sue_penalty: float | None = None,
    sue_norm: Literal["l2", "l1"] = "l2",
    sue_share: float = 0.2,
    seed: int = 0,
    workspace: Folder = None,
    progress: bool = True,
    **arrays: Any,
) -> Run:
    """Analyse `logits` or `probabilities` that were computed elsewhere. It needs no model, and no torch.

    The arrays come in an .npz `file`, in a mapping, or as keywords. `labels`, `embeddings`, `text`, `text_pair`,
    `classes`, `group` and `split` are optional, and any other with a value for each row becomes a column.
    A table, in a file or a DataFrame, has columns such as `prob_CLASS` or `logit_CLASS`. Then `text`, `pair`, `label`
    and `group` may name its columns.
    """
    settings = Settings(
        seed=seed,
        sue_atoms=sue_atoms,
        sue_penalty=sue_penalty,
        sue_norm=sue_norm,
        sue_share=sue_share,
        positive=positive,
        decision_threshold=decision_threshold,
    )
    space, shown = Workspace(workspace), Progress(show=progress)
    if name is not None:
        space.folder(name)
    arrays, path = {key: value for key, value in arrays.items() if value is not None}, None
    reading, warnings = ReadOptions(ignore_label=ignored(ignore_label)), list[str]()
    if isinstance(file, str | Path):
        path = Path(file).expanduser()
    is_archive = path is not None and holds_arrays(path)
    is_table = not is_archive and isinstance(file, str | Path | pd.DataFrame)
    if path and is_archive:
        given = read_arrays(path)
    elif isinstance(file, str | Path | pd.DataFrame):
        columns = {role: arrays.pop(role) for role in Columns._fields if isinstance(arrays.get(role), str | int)}
        reading = replace(reading, **columns, encoding=encoding, quoting=quoting, separator=separator, sheet=sheet)
        given, warnings = arrays_in_table(file, reading)
    elif file is None or isinstance(file, Mapping):
        given = dict(file or {})
    else:
        raise UserError(f"Give a file, a DataFrame, or arrays by name as in logits=..., not a {type(file).__name__}.")
    title = path.name if path else "the arrays"
    found = check_arrays(given | arrays, title)
    dataset = imported_dataset(replace(found, warnings=warnings + found.warnings), title, reading.ignore_label)
    source = path if path and not arrays else found.columns
    request = Request(None, source, reading, settings, name, label_map=label_map)
    plan = plan_for(request, space, ImportedWork(found, settings, shown), dataset)
    lacks: dict[Part, bool] = {
        "model": True,
        "texts": "text" not in found.columns,
        "embeddings": found.embeddings is None,
    }
    plan = replace(plan, label_is_guessed=is_table and reading.label is None)
    logits = found.logits[plan.rows["row"]]
    checked_against(plan, logits, settings.rule(found.classes).predict(logits))  # Before anything is written.
    return run_analysis(replace(plan, lacks=tuple(part for part, lacking in lacks.items() if lacking)), shown)
