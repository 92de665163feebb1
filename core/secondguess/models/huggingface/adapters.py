"""A PEFT adapter, which holds neither its base's weights nor its classes. It is merged, and then is like any model."""

import copy
import re
import warnings
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from secondguess.errors import UserError
from secondguess.models.huggingface.hub import CONFIG, hub_file, read_config
from secondguess.models.huggingface.source import ModelSource
from secondguess.phrasing import listing, shorten
from secondguess.plugins import extra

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
    _require_mergeable(str(config.get("peft_type")), name)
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


def load_adapted(source: ModelSource, base_options: dict[str, Any]) -> Any:
    import transformers

    from secondguess.models.huggingface.fidelity import load_reporting, require_own_code, require_same_encoder
    from secondguess.models.huggingface.load_errors import explained

    peft, base, config = extra("peft", "adapters", "An adapter"), source.base, source.config
    assert base is not None and config is not None
    names = {int(place): name for place, name in config["id2label"].items()}
    head = {
        "id2label": names,
        "label2id": {name: place for place, name in names.items()},
        "problem_type": config["problem_type"],
    }
    with explained(base.name):
        model, report = load_reporting(
            transformers.AutoModelForSequenceClassification, base.name, **head, **base_options
        )
    require_own_code(
        model, "AutoModelForSequenceClassification", base.name, trust_remote_code=base_options["trust_remote_code"]
    )
    require_same_encoder(model, report | {"mismatched_keys": []}, base.name)
    weights = Path(config["adapter_weights"])
    saved = {key.removeprefix("base_model.model.") for key in saved_shapes(weights)}
    if random := sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])} - saved):
        raise UserError(
            f"Neither the adapter {source.name} nor its base holds {listing(random, 4)}, so they would be random, and "
            "not as they were in training. Train it with those layers in modules_to_save, or save the merged model "
            "while it is still in memory."
        )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Found missing adapter keys")
            adapted = peft.PeftModel.from_pretrained(model, str(weights.parent), torch_device="cpu")
        applied = {
            key.removeprefix("base_model.model.")
            for key in peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
        }
        if spare := sorted(key for key in saved - applied if "lora_" in key):
            raise ValueError(f"it has no place for {listing(spare, 2)}")
    except (ValueError, RuntimeError, UserWarning) as error:
        raise UserError(
            f"The adapter {source.name} does not fit {base.name}: {shorten(str(error), 200)}",
            "Give {base} the model that it was trained on.",
        ) from error
    return adapted.merge_and_unload().eval()


def merged(model: Any) -> Any:
    """A copy of a PeftModel, as the plain model that answers the same."""
    _require_mergeable(str(model.active_peft_config.peft_type), "This model")
    return copy.deepcopy(model).merge_and_unload()


def _require_mergeable(kind: str, name: str) -> None:
    if any(word in kind for word in PROMPTED):
        raise UserError(
            f"{name} adds learned tokens to each text, which cannot be merged into its base. Load it with peft in a "
            "function that returns its probabilities, and analyse that as py:MODULE:NAME."
        )
