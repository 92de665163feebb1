"""All that a stopped training needs in order to go on, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from secondguess.errors import UserError
from secondguess.files.writing import replacing

FORMAT_VERSION = 1


@dataclass
class State:
    """Dropout and the order of the rows follow from the seed and the step, so they need no state."""

    recipe: dict[str, Any]
    """What is being trained on what. Only the same recipe may resume."""
    step: int = 0
    sums: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    """Of the three losses, in this epoch so far."""
    curves: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int | None = None
    scaler: dict[str, Any] = field(default_factory=dict)


def save_checkpoint(path: Path, state: State, tensors: dict[str, Any]) -> None:
    from safetensors.torch import save_file

    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(asdict(state))}
    with replacing(path) as temporary:
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, temporary, metadata)


def read_state(path: Path) -> State:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
        if int(metadata["format_version"]) <= FORMAT_VERSION:
            return State(**json.loads(metadata["state"]))
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"The checkpoint {path} is damaged ({error!r}). Delete it to start again.") from error
    raise UserError(f"A later release wrote the checkpoint {path}. Upgrade secondguess to resume from it.")
