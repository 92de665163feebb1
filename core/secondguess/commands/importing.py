"""The command that analyses outputs from any framework."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from secondguess.data.arrays_file import check_arrays, read_arrays
from secondguess.data.labels import LabelMap
from secondguess.data.options import ReadOptions
from secondguess.errors import UserError
from secondguess.pipeline.analysis import run_analysis
from secondguess.pipeline.importing import ImportedWork, imported_dataset
from secondguess.pipeline.plan import plan_for
from secondguess.pipeline.request import Request
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress
from secondguess.runs.manifest import Part
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Workspace


def import_(
    file: str | Path | Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    label_map: LabelMap | None = None,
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
    if isinstance(file, str | Path):
        title, given = Path(file).name, read_arrays(Path(file).expanduser())
    elif file is None or isinstance(file, Mapping):
        title, given = "the arrays", dict(file or {})
    else:
        raise UserError(
            f"Give the path of an .npz file, or arrays by name as in logits=..., not a {type(file).__name__}."
        )
    found = check_arrays(given | arrays, title)
    dataset = imported_dataset(found, title)
    source = file if isinstance(file, str | Path) and not arrays else found.columns
    request = Request(None, source, ReadOptions(), settings, name, label_map=label_map)
    plan = plan_for(request, space, ImportedWork(found, settings, shown), dataset)
    lacks: dict[Part, bool] = {
        "model": True,
        "texts": "text" not in found.columns,
        "embeddings": found.embeddings is None,
    }
    return run_analysis(replace(plan, lacks=tuple(part for part, lacking in lacks.items() if lacking)), shown)
