"""The device, the precision and the processes that train together, by way of accelerate."""

import os

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from secondguess.errors import OptionError
from secondguess.models.huggingface.hardware import choose_device, choose_precision


def start_accelerator(device_name: str, precision: str) -> tuple[Accelerator, torch.device, str]:
    """The accelerator, this process's device, and bf16, fp16 or fp32."""
    device = choose_device(device_name, first_gpu=max(int(os.environ.get("LOCAL_RANK", 0)), 0))
    if precision == "auto" and device.type == "cuda" and choose_precision("auto", device) == "fp32":
        precision = "fp16"
    elif precision != "fp16":
        precision = choose_precision(precision, device)
    if precision == "fp16" and device.type != "cuda":
        raise OptionError("precision", "fp16 needs an NVIDIA GPU. Pass auto, bf16 or fp32.")
    # The network does its own casting, which spares the head. Only fp16 needs accelerate's loss scaling.
    options = {"cpu": device.type == "cpu", "mixed_precision": "fp16" if precision == "fp16" else "no"}
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        # Its state is global, and refuses other settings than its first. transformers' Trainer resets it too.
        AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = Accelerator(device_placement=False, gradient_accumulation_steps=1, **options)
    if accelerator.num_processes > 1 and device.type != "cpu":
        device = accelerator.device
    return accelerator, device, precision


def add_up_gradients(accelerator: Accelerator, parameters: list[torch.nn.Parameter]) -> None:
    """One exchange for each step. DDP would need every process to make the same passes, which long texts rule out."""
    if accelerator.num_processes == 1:
        return
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    total = accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), reduction="sum")
    for parameter, part in zip(parameters, total.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = part.view_as(parameter)
