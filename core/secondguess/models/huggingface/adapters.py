"""The files of a PEFT adapter, which holds neither its base's weights nor the names of its classes."""

import re
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from secondguess.errors import UserError
from secondguess.models.huggingface.hub import CONFIG, hub_file, read_config

ADAPTER = "adapter_config.json"
WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
FULL_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
LAST_LAYER = re.compile(r"\.(classifier|score|classification_head)(\.out_proj)?\.weight$")
PROMPTED = ("PROMPT", "PREFIX", "P_TUNING")


def is_adapter_folder(folder: Path) -> bool:
    return (folder / ADAPTER).is_file() and not any(any(folder.glob(pattern)) for pattern in FULL_WEIGHTS)


def base_name(path: Path, name: str) -> str:
    """From the path of its `ADAPTER` file. A base that was a folder is also looked for near the adapter."""
    config = read_config(path, name)
    if config.get("task_type") not in ("SEQ_CLS", None):
        raise UserError(f"{name} is an adapter for {config['task_type']}, and not for classifying texts.")
    require_mergeable(str(config.get("peft_type")), name)
    stated = str(config.get("base_model_name_or_path") or "")
    near = (folder / stated for folder in (Path(), *path.parents[1:3]) if stated and Path(name).is_absolute())
    return next((str(place.resolve()) for place in near if (place / CONFIG).is_file()), stated)


def adapted_config(base: dict[str, Any], path: Path, name: str, commit: str | None) -> dict[str, Any]:
    """The base's, with the classes of a configuration that was saved with the adapter, or with its head's size."""

    def find(file: str) -> Path | None:
        return hub_file(name, commit, file) if commit else own if (own := path.with_name(file)).is_file() else None

    if (weights := next(filter(None, map(find, WEIGHTS)), None)) is None:
        raise UserError(f"The adapter {name} has no {WEIGHTS[0]}. Save it again with save_pretrained().")
    shapes, own = saved_shapes(weights), read_config(file, name) if (file := find(CONFIG)) else {}
    sizes = [shape[0] for key, shape in shapes.items() if LAST_LAYER.search(key)]
    stated = next((one for one in (own, base) if one.get("id2label") and sizes in ([], [len(one["id2label"])])), {})
    names = stated.get("id2label") or {str(place): f"LABEL_{place}" for place in range(sizes[0] if sizes else 2)}
    head = {
        "id2label": names,
        "problem_type": stated.get("problem_type"),
        "architectures": ["ForSequenceClassification"],
    }
    return base | head | {"adapter_weights": str(weights)}


def saved_shapes(path: Path) -> dict[str, list[int]]:
    from safetensors import SafetensorError, safe_open

    try:
        if path.suffix != ".bin":
            with safe_open(path, "np") as file:
                return {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
        import torch

        return {key: list(value.shape) for key, value in torch.load(path, "meta", weights_only=True).items()}
    except (SafetensorError, OSError, RuntimeError, UnpicklingError) as error:
        raise UserError(f"Cannot read {path}. Save the adapter again with save_pretrained().") from error


def require_mergeable(kind: str, name: str) -> None:
    if any(word in kind for word in PROMPTED):
        raise UserError(
            f"{name} adds learned tokens to each text, which cannot be merged into its base. Load it with peft in a "
            "function that returns its probabilities, and analyse that as py:MODULE:NAME."
        )
