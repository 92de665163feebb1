"""A classifier to train, from a base model or from one that is already fine-tuned."""

import copy
from typing import Any

import torch
import transformers

from secondguess.errors import UserError
from secondguess.models.huggingface.fidelity import load_reporting, require_own_code, require_same_encoder
from secondguess.models.huggingface.load_errors import explained
from secondguess.models.huggingface.loading import load_model, loading_options, tokenizer_of
from secondguess.models.huggingface.source import ModelSource
from secondguess.phrasing import listing


def build_model(
    source: ModelSource, new_classes: list[str] | None, *, seed: int, trust_remote_code: bool
) -> tuple[Any, Any]:
    """A model of our own and its tokenizer: with a new head for `new_classes`, or else with the base's."""
    if new_classes is None:
        model, tokenizer = load_model(source, trust_remote_code=trust_remote_code)
        return (copy.deepcopy(model).float() if model is source.model else model), tokenizer
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)  # A base may lack its pooler, which is then drawn as it loads.
        encoder, tokenizer = _encoder(source, trust_remote_code)
        config = copy.deepcopy(encoder.config)
        config.id2label = dict(enumerate(new_classes))
        config.label2id = {name: position for position, name in enumerate(new_classes)}
        config.problem_type = "single_label_classification"
        if not trust_remote_code and hasattr(config, "auto_map"):
            del config.auto_map  # The new model is transformers' own, and is saved without the base's code.
        with explained(source.name, "a text encoder"):
            model = transformers.AutoModelForSequenceClassification.from_config(
                config, dtype=torch.float32, trust_remote_code=trust_remote_code
            )
    _require_whole(model.base_model.load_state_dict(encoder.state_dict(), strict=False).missing_keys, source)
    return model, tokenizer


def _encoder(source: ModelSource, trust_remote_code: bool) -> tuple[Any, Any]:
    if source.model is not None:
        return source.model.base_model, source.tokenizer
    options = loading_options(source, trust_remote_code)
    with explained(source.name, "a text encoder"):
        encoder, report = load_reporting(transformers.AutoModel, source.name, **options)
    require_own_code(encoder, "AutoModel", source.name, trust_remote_code=trust_remote_code)
    require_same_encoder(encoder, report, source.name)
    _require_whole(report["missing_keys"], source)
    return encoder, tokenizer_of(source, trust_remote_code)


def _require_whole(missing: list[str], source: ModelSource) -> None:
    if missing := sorted(name for name in missing if "pooler" not in name):
        raise UserError(f"{source.name} lacks weights of its encoder: {listing(missing, 4)}. Use another base.")
