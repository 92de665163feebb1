"""Choosing the device and the precision."""

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Literal

import numpy as np
import torch

from secondguess.arrays import Array
from secondguess.errors import UserError

Precision = Literal["bf16", "fp32"]

ESTIMATORS_VARIABLE = "SECONDGUESS_ESTIMATORS_ON"
"""For analyses that share a GPU: each of the estimators' many small steps would wait for the others' turns."""


def choose_device(name: str = "auto") -> torch.device:
    """CUDA if there is any, else Apple's MPS, else the CPU."""
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    chosen = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if chosen not in available:
        raise UserError(f"This machine has no device '{name}'. Give --device one of: auto, {', '.join(available)}.")
    return torch.device(chosen)


def choose_precision(name: str, device: torch.device) -> Precision:
    if name == "auto":
        return "bf16" if has_fast_bf16(device) else "fp32"
    return "bf16" if name == "bf16" else "fp32"


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return False


def return_free_memory() -> None:
    """glibc keeps the heap that a model has left, and the next model's large tensors would come on top of it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def numeric_backend(device: torch.device) -> tuple[str, Callable[[Array], Array]]:
    """Where the estimators and metrics run, and a function that moves an array there.

    They need float64, which MPS lacks.
    """
    if device.type == "cuda" and os.environ.get(ESTIMATORS_VARIABLE) != "cpu":
        return str(device), lambda array: torch.tensor(np.asarray(array), device=device)
    return "cpu", np.asarray
