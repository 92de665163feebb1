"""Copies of a model with another head: for one output of a multi-label head, for some, or with new names."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from secondguess.errors import UserError
from secondguess.models.huggingface.heads import chosen_outputs, classes_of, outputs_of, target_position

SINGLE, SEVERAL = "single_label_classification", "multi_label_classification"


def as_binary(model: Any, name: str, target: str) -> Any:
    """Its logits are 0 and that output's, so that their softmax is its sigmoid."""
    config = model.config.to_dict()
    position, classes = target_position(config, name, target), classes_of(config, name, target)
    return _reshaped(model, name, classes, SINGLE, lambda rows: torch.stack([0 * rows[position], rows[position]]))


def with_outputs(model: Any, name: str, wanted: list[str], *, multi_label: bool) -> Any:
    outputs = outputs_of(model.config.to_dict(), name)
    chosen = chosen_outputs(outputs, wanted, name, multi_label=multi_label)
    kept = None if len(chosen) == len(outputs) else lambda rows: rows[list(chosen)]
    return _reshaped(model, name, list(chosen.values()), SEVERAL if multi_label else model.config.problem_type, kept)


@torch.no_grad()
def _reshaped(
    model: Any, name: str, classes: list[str], problem_type: str | None, rows: Callable[[Any], Any] | None
) -> Any:
    """It shares the encoder. `rows` makes the last layer's new weights, and its new biases, from the old."""
    copied = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    if rows is not None:
        encoder = set(copied.base_model.modules())
        heads = [
            module
            for module in copied.modules()
            if isinstance(module, nn.Linear)
            and module.out_features == model.config.num_labels
            and module not in encoder
        ]
        if not heads:
            raise UserError(
                f"The head of {name} does not end in a linear layer, so no output can be taken from it.",
                "Leave out {target} and {classes}.",
            )
        heads[-1].out_features = len(classes)
        for part, values in list(heads[-1].named_parameters()):
            setattr(heads[-1], part, nn.Parameter(rows(values)))
    copied.config.id2label, copied.num_labels = dict(enumerate(classes)), len(classes)
    copied.config.label2id = {label: number for number, label in enumerate(classes)}
    copied.config.problem_type = problem_type
    return copied
