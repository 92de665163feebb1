"""Apple's MPS on the CPU, with the restrictions that torch's source gives it. It says nothing of Metal's numbers."""

import threading
from concurrent.futures import Future

import torch
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._pytree import tree_leaves, tree_map

from secondguess.models.huggingface.hardware import MPS_LOCK

MPS, CPU, Tensor = torch.device("mps:0"), torch.device("cpu"), torch.Tensor
MAY_MIX = {"__getitem__", "__setitem__", "copy_", "_has_compatible_shallow_copy_type", "__set__"}


def on_mps(value):
    return isinstance(value, Tensor) and getattr(value.untyped_storage(), "on_mps", False)


def names_mps(value):
    return isinstance(value, str | torch.device) and str(value) in ("mps", "mps:0")


class SimulatedMps(TorchFunctionMode):
    """A tensor is on the device if its storage is marked. `unlocked` names the work that another thread could meet."""

    def __init__(self):
        super().__init__()
        self.unlocked, self.lacks = set(), set()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func == Tensor.device.__get__ and on_mps(args[0]):
            return MPS
        if func in (torch.device, torch._C._nn._parse_to, Tensor.__deepcopy__):
            return func(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        is_sent = any(map(names_mps, leaves))
        if not (is_sent or any(map(on_mps, tensors))):
            return func(*args, **kwargs)

        if name != "__get__" and threading.current_thread().name != "autograd" and not MPS_LOCK._is_owned():
            self.unlocked.add(name)
        self._check(func, name, args, kwargs, tensors)
        args, kwargs = tree_map(lambda leaf: CPU if names_mps(leaf) else leaf, (args, kwargs))
        result = self._backward(types, args, kwargs) if func is torch.autograd.grad else func(*args, **kwargs)
        is_fetched = name == "cpu" or (name == "to" and not is_sent and any(str(leaf) == "cpu" for leaf in leaves[1:]))
        if is_fetched or (is_sent and name == "to" and not on_mps(args[0])):
            result = result.clone()
        elif name == "__getitem__" and not on_mps(args[0]):
            raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor")
        for tensor in [] if is_fetched else [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]:
            if tensor.dtype == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
            tensor.untyped_storage().on_mps = True
        return result

    def _backward(self, types, args, kwargs):
        """A GPU's backward pass has a thread of its own, which would wait for ever for a lock that the caller holds."""
        done = Future()

        def run():
            try:
                with self:
                    done.set_result(redispatch_function(torch.autograd.grad, types, args, kwargs))
            except Exception as error:  # noqa: BLE001
                done.set_exception(error)

        threading.Thread(target=run, name="autograd", daemon=True).start()
        return done.result(timeout=60)

    def _check(self, func, name, args, kwargs, tensors):
        if name in self.lacks:
            raise NotImplementedError(f"The operator 'aten::{name}' is not currently implemented for the MPS device.")
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert mps:0 device type tensor to numpy")
        if name not in MAY_MIX and len({on_mps(tensor) for tensor in tensors if tensor.ndim}) > 1:
            raise RuntimeError(f"Expected all tensors of {name} to be on the same device")
        has_dropout = func is torch.nn.functional.scaled_dot_product_attention and kwargs.get("dropout_p")
        if has_dropout and not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in args[:3])):
            raise NotImplementedError("scaled_dot_product_attention for MPS does not support dropout.")
