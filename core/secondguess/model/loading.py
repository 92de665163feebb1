"""Loading a classifier with transformers, and refusing a checkpoint that is not one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from secondguess.errors import UserError
from secondguess.model.source import TRAIN_FIRST, ModelSource, classes_of
from secondguess.phrasing import listing, shorten


def load_model(source: ModelSource, *, trust_remote_code: bool = False) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    if source.model is not None:
        return source.model, source.tokenizer
    options = {"trust_remote_code": trust_remote_code, "revision": source.revision if source.on_hub else None}
    with _explained(source.name):
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            source.name, dtype=torch.float32, output_loading_info=True, **options
        )
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"{source.name} has no trained classification head: {listing(missing, 4)} would be random. {TRAIN_FIRST}"
        )
    return model, _load_tokenizer(source.name, **options)


def identify_loaded(model: Any, tokenizer: Any) -> ModelSource:
    if isinstance(model, transformers.Pipeline):
        model, tokenizer = model.model, model.tokenizer if tokenizer is None else tokenizer
    if not isinstance(model, transformers.PreTrainedModel):
        raise UserError(
            f"The model must be a hub name, a folder, or a transformers model or pipeline, not {type(model).__name__}."
        )
    if model.base_model is model or model.get_output_embeddings() is not None:
        raise UserError(f"A {type(model).__name__} has no classification head. {TRAIN_FIRST}")
    if tokenizer is None:
        if not model.name_or_path:
            raise UserError("This model does not say where its tokenizer is. Pass it as tokenizer=.")
        tokenizer = _load_tokenizer(model.name_or_path, trust_remote_code=False)

    digest = hashlib.sha256(model.config.to_json_string().encode())
    digest.update(ascii((sorted(tokenizer.get_vocab().items()), tokenizer.model_max_length)).encode())
    digest.update(ascii((tokenizer.truncation_side, tokenizer("Éa b.", "C d")["input_ids"])).encode())
    for name, tensor in model.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    name = model.name_or_path or type(model).__name__
    classes = classes_of(model.config.to_dict(), name)
    return ModelSource(name, digest.hexdigest(), classes, model=model, tokenizer=tokenizer)


def _load_tokenizer(name: str, **options: Any) -> Any:
    with _explained(f"the tokenizer of {name}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    # With no files to read, transformers quietly builds a tokenizer that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise UserError(f"{name} has no tokenizer. Save it beside the model with tokenizer.save_pretrained().")
    return tokenizer


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """Give a failure its fix, and hold back the load report, whose findings `load_model` gives itself."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    # Downloads keep their bars, which are the hub's. This one is for reading weights, which takes a moment.
    hook = transformers.logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(
                f"Loading {what} would run Python code that comes with it. If you trust that code, "
                "pass --trust-remote-code."
            ) from error
        raise UserError(
            f"Cannot load {what}: {shorten(str(error), 300)}\nIt must be a whole text classifier that "
            "AutoModelForSequenceClassification and AutoTokenizer can load."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(hook)
