"""Whether what transformers has built from a checkpoint is the model that was saved.

It drops the weights that its class has no place for, and takes its own class whatever the configuration names.
"""

import json
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from transformers.modeling_utils import load_state_dict

from secondguess.errors import UserError
from secondguess.models.huggingface.heads import LANGUAGE_MODELS, TRAIN_FIRST
from secondguess.phrasing import listing

WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""In the order in which transformers looks for them."""

PRETRAINING_HEAD = re.compile(
    r"(cls\.predictions|cls\.seq_relationship|lm_head|lm_loss|lm_predictions|mask_predictions|embed_out|pred_layer"
    r"|vocab_(transform|layer_norm|projector)|(discriminator|generator)_predictions|generator_lm_head|sop_classifier"
    r"|predictions\.(dense|LayerNorm|decoder))\..+|predictions\.bias|final_logits_bias"
)
LOSS = re.compile(r"(\w*loss\w*|criterion)\.(weight|pos_weight|alpha)|_?((class|label|loss|pos)_weights?)\w*")
RELIC = re.compile(
    r"(.+\.)?(position_ids|token_type_ids|inv_freq|masked_bias|causal_mask|_float_tensor|version)"
    r"|.+\.(attn|attention)\.bias|.+_embeddings\._weight|(electra\.)?embeddings_project\.(weight|bias)|config"
)
"""Constants that earlier releases saved, and what DeBERTa's and ELECTRA's published checkpoints have to spare."""
OTHER_TASKS = ("ForTokenClassification", "ForMultipleChoice", "ForQuestionAnswering", "ForNextSentencePrediction")
OTHER_WAYS = (
    "Load it with its own class in Python and pass that as the model, or save its outputs and use `secondguess import`."
)


class UnfaithfulError(UserError):
    """The model that was built is not the one that was saved. `cause` says so without a fix."""

    def __init__(self, cause: str, fix: str, advice: str = "") -> None:
        super().__init__(f"{cause} {fix}".strip(), advice)
        self.cause = cause


def load_reporting(auto_class: Any, name: str, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The model, and which weights were missing, unexpected or mismatched."""
    # Unless wrong shapes are let through, they raise an error that names no weight.
    model, report = auto_class.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True, **options
    )
    # A head's own `pooler.dense` is taken for `bert.pooler.dense`, and one of the two is dropped with no report.
    saved = _saved_names(name, options.get("revision"))
    twins = {key for key in saved if f"{model.base_model_prefix}.{key}" in saved}
    return model, report | {"unexpected_keys": twins.union(report["unexpected_keys"])}


def require_same_classifier(model: Any, report: dict[str, Any], name: str, *, trust_remote_code: bool) -> None:
    """`report` is from `load_reporting`."""
    require_own_code(model, "AutoModelForSequenceClassification", name, trust_remote_code=trust_remote_code)
    built, stated = type(model).__name__, (model.config.architectures or [type(model).__name__])[0]
    missing, unused = sorted(report["missing_keys"]), _unused(model, report)
    if stated.endswith(OTHER_TASKS):
        raise UnfaithfulError(f"{name} is a {stated}, whose head does not classify whole texts.", TRAIN_FIRST)
    if missing and (not unused or _is_headless(stated)):
        raise UnfaithfulError(
            f"{name} has no trained classification head: {listing(missing, 4)} would be random.", TRAIN_FIRST
        )
    _require_all_used(model, report, unused, name, OTHER_WAYS)
    # A class of the user's own can differ with no weight to show for it, as by pooling in another way.
    changes_loss = re.search(r"(?i)loss|multi_?label", stated) or any(map(LOSS.fullmatch, report["unexpected_keys"]))
    if stated != built and stated not in dir(transformers) and not changes_loss:
        raise UnfaithfulError(
            f"{name} was saved by the class {stated}, and a {built} may answer differently with the same weights.",
            f'{OTHER_WAYS} If that class changes only the training, put {built} under "architectures" in config.json.',
        )


def require_same_encoder(model: Any, report: dict[str, Any], name: str) -> None:
    """For a model whose head is left behind on purpose."""
    parts = {model.base_model_prefix, *dict(model.base_model.named_children())} - {"pooler"}
    unused = [key for key in _unused(model, report) if key.partition(".")[0] in parts]
    _require_all_used(model, report, unused, name, "Correct its config.json, or use another model.")


def require_own_code(model: Any, auto_class: str, name: str, *, trust_remote_code: bool) -> None:
    if not trust_remote_code and (own := (getattr(model.config, "auto_map", None) or {}).get(auto_class)):
        raise UnfaithfulError(
            f"{name} comes with its own class, {own}, and a {type(model).__name__} may answer differently.",
            "",
            'If you trust that code, pass {trust_remote_code}. If it is not needed, take "auto_map" out of '
            "config.json.",
        )


def _unused(model: Any, report: dict[str, Any]) -> list[str]:
    """The dropped weights that could have had a part in an answer."""
    # RoBERTa's encoder is saved with a pooler that its classifier never reads, and ModernBERT's with its MLM decoder.
    spare = re.compile(rf"{re.escape(model.base_model_prefix)}\.pooler\.dense\.(weight|bias)")
    harmless = [PRETRAINING_HEAD, LOSS, RELIC, spare]
    if model.config.model_type == "modernbert":
        harmless.append(re.compile(r"decoder\.(weight|bias)"))
    return sorted(key for key in report["unexpected_keys"] if not any(kind.fullmatch(key) for kind in harmless))


def _require_all_used(model: Any, report: dict[str, Any], unused: list[str], name: str, fix: str) -> None:
    built, merge = type(model).__name__, "Merge the adapter with peft's merge_and_unload(), and save the result."
    if unused:
        raise UnfaithfulError(
            f"{name} has weights that a {built} would leave out, and so answer differently: {listing(unused, 4)}.",
            merge if any("lora_" in key for key in unused) else fix,
        )
    if mismatched := sorted(report["mismatched_keys"]):
        key, saved, needed = mismatched[0]
        raise UnfaithfulError(
            f"{name} has weights that do not fit the {built} of its config.json: '{key}' has the shape {list(saved)} "
            f"and not {list(needed)}.",
            fix,
        )
    # transformers applies an adapter only where peft is installed.
    if (Path(name) / "adapter_config.json").is_file() and not getattr(model, "peft_config", None):
        raise UnfaithfulError(
            f"{name} holds an adapter that would be left out.",
            f"{merge} If it is merged already, move adapter_config.json away.",
        )


def _saved_names(name: str, revision: str | None) -> set[str]:
    """Of a checkpoint that has just been loaded."""
    for file in WEIGHT_FILES:
        path = Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(name, file, revision=revision)
        if isinstance(path, str | Path) and Path(path).is_file():
            if file.endswith(".json"):
                return set(json.loads(Path(path).read_bytes())["weight_map"])
            return set(load_state_dict(path, map_location="meta"))
    return set()


def _is_headless(architecture: str) -> bool:
    return architecture in dir(transformers) and architecture.endswith(("Model", "Generation", *LANGUAGE_MODELS))
