"""Choosing the device and the precision."""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from torch.backends.cpu import get_cpu_capability

from secondguess.arrays import Array
from secondguess.errors import UserError
from secondguess.phrasing import shorten
from secondguess.progress import say_once

Precision = Literal["bf16", "fp32"]

ESTIMATORS_VARIABLE = "SECONDGUESS_ESTIMATORS_ON"
"""For analyses that share a GPU: each of the estimators' many small steps would wait for the others' turns."""

MPS_LOCK = threading.RLock()
"""All work on MPS goes through one Metal command buffer, and two threads in it at once end the process."""


def choose_device(name: str = "auto", *, first_gpu: int = 0) -> torch.device:
    """For `auto`, the first device that works: of CUDA from `first_gpu` on, then Apple's MPS, then the CPU."""
    if name == "cpu":
        return torch.device(name)
    if name == "auto":
        device, notice = first_working_device(first_gpu)
        if notice:
            say_once(notice)
        return device
    gpus = _gpus(first_gpu)
    chosen = gpus[0] if name == "cuda" and gpus and gpus[0] != "mps" else name
    if chosen not in gpus:
        names = ", ".join(["auto", *gpus, "cpu"])
        raise UserError(f"This machine has no device '{name}'.", "Give {device} one of: {}.", names)
    if problem := why_unusable(chosen):
        raise UserError(problem, "Pass {device:cpu} to do without it.")
    return torch.device(chosen)


def first_working_device(first_gpu: int = 0) -> tuple[torch.device, str]:
    """With what to tell the user if any was passed over."""
    problems, chosen = [], "cpu"
    for name in _gpus(first_gpu):
        if not (problem := why_unusable(name)):
            chosen = name
            break
        problems.append(problem)
    notice = f"{' '.join(problems)} Using {'the CPU' if chosen == 'cpu' else chosen} instead." if problems else ""
    return torch.device(chosen), notice


@cache
def why_unusable(name: str) -> str | None:
    """By trial. torch calls a GPU available whatever it was built for, and its list of architectures does not settle
    the matter either, since the driver can compile PTX for a later one.
    """
    device = torch.device(name)
    try:
        with exclusive_use(device), warnings.catch_warnings(action="ignore"):  # torch's own guess, in many lines.
            if device.type == "cuda" and _rocm_lacks_kernels(device):
                return _no_kernels(device)
            is_right = torch.allclose(_trial(device), _trial(torch.device("cpu")), atol=0.01)
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        if "no kernel image" in str(error) or "invalid device function" in str(error):
            return _no_kernels(device)
        reason = shorten(str(error).strip().partition("\n")[0], 200).rstrip(".")
        return f"The GPU {name} failed a trial computation: {reason}."
    return None if is_right else f"The GPU {name} gave a wrong result in a trial computation."


def exclusive_use(device: torch.device) -> AbstractContextManager[Any]:
    """To be held around all work on the device, wherever threads may share it."""
    return MPS_LOCK if device.type == "mps" else nullcontext()


def _gpus(first: int) -> list[str]:
    total = torch.cuda.device_count() if torch.cuda.is_available() else 0
    names = [f"cuda:{(first + step) % total}" for step in range(total)]
    return [*names, "mps"] if torch.backends.mps.is_available() else names


def _trial(device: torch.device) -> torch.Tensor:
    """A product alone would not do: that is cuBLAS's, which supports more GPUs than torch's own kernels."""
    values = torch.arange(16, dtype=torch.float32, device=device).view(4, 4).cos()
    with torch.autocast(device.type, enabled=False):
        return torch.layer_norm(values @ values.T, [4]).softmax(dim=-1).cpu()


def _rocm_lacks_kernels(device: torch.device) -> bool:
    """ROCm has nothing like PTX, and a trial can abort the process."""
    if not torch.version.hip:
        return False
    built = [target.partition(":")[0] for target in torch.cuda.get_arch_list()]
    is_exact = bool(built) and not any(target.endswith("generic") for target in built)
    return is_exact and _architecture(device) not in built


def _architecture(device: torch.device) -> str:
    properties = torch.cuda.get_device_properties(device)
    return properties.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{properties.major}{properties.minor}"


def _no_kernels(device: torch.device) -> str:
    gpu = f"{torch.cuda.get_device_properties(device).name}, {_architecture(device)}"
    return (
        f"The installed torch has no kernels for the GPU {device} ({gpu}), only for "
        f"{', '.join(torch.cuda.get_arch_list())}. pytorch.org lists other builds."
    )


def choose_precision(name: str, device: torch.device) -> Precision:
    if name == "auto":
        return "bf16" if has_fast_bf16(device) else "fp32"
    return "bf16" if name == "bf16" else "fp32"


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulating it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu" and torch.backends.mkldnn.is_available() and get_cpu_capability() == "AVX512":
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
