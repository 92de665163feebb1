"""One output of a multi-label head, as a classifier of two classes."""

import copy
from typing import Any

import torch
from torch import nn

from secondguess.errors import UserError
from secondguess.models.huggingface.heads import classes_of, target_position


@torch.no_grad()
def as_binary(model: Any, name: str, target: str) -> Any:
    """A copy whose logits are 0 and that output's, so that their softmax is its sigmoid. It shares the encoder."""
    config, encoder = model.config.to_dict(), set(model.base_model.modules())
    position, classes = target_position(config, name, target), classes_of(config, name, target)
    heads = [
        (path, module)
        for path, module in model.named_modules()
        if isinstance(module, nn.Linear) and module.out_features == model.config.num_labels and module not in encoder
    ]
    if not heads:
        raise UserError(
            f"The head of {name} does not end in a linear layer, so no one output can be taken from it.",
            "Leave out {target}.",
        )
    path, last = heads[-1]
    binary = copy.deepcopy(last)
    binary.out_features = 2
    for part, values in last.named_parameters():
        setattr(binary, part, nn.Parameter(torch.stack([torch.zeros_like(values[position]), values[position]])))

    copied = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    copied.set_submodule(path, binary)
    copied.config.id2label, copied.num_labels = dict(enumerate(classes)), 2
    copied.config.label2id = {label: number for number, label in enumerate(classes)}
    copied.config.problem_type = "single_label_classification"
    return copied
