"""Merging a PEFT adapter into its base, after which it is like any other model."""

import copy
import warnings
from pathlib import Path
from typing import Any

import transformers

from secondguess.errors import UserError
from secondguess.models.huggingface.adapters import require_mergeable, saved_shapes
from secondguess.models.huggingface.fidelity import load_reporting, require_own_code, require_same_encoder
from secondguess.models.huggingface.load_errors import explained
from secondguess.models.huggingface.source import ModelSource
from secondguess.phrasing import listing, shorten
from secondguess.plugins import extra


def load_adapted(source: ModelSource, base_options: dict[str, Any]) -> Any:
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
    require_mergeable(str(model.active_peft_config.peft_type), "This model")
    return copy.deepcopy(model).merge_and_unload()
